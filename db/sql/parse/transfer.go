package parse

import pg "github.com/pganalyze/pg_query_go/v5"

// Upstream is the FROM source TABLE 'schema.table' clause of a table that CDC fills.
type Upstream struct {
	Source Name
	Table  string
}

// Validate is the VALIDATE clause of a webhook table.
type Validate struct {
	Secret *Name
	Check  *pg.Node
	// Text is the clause as written, which ends the statement.
	Text string
}

func (p *parser) upstream() *Upstream {
	u := &Upstream{Source: p.qualifiedName()}
	p.expect("table")
	u.Table = p.stringLiteral()
	return u
}

func (p *parser) validate() *Validate {
	v := &Validate{Text: p.text[p.advance().start:p.endOffset()]}
	if p.accept("secret") {
		v.Secret = new(p.qualifiedName())
	}
	p.expect("as")
	v.Check = p.expression(p.untilAny())
	return v
}

func (p *parser) createSink() Statement {
	s := &CreateSink{IfNotExists: p.ifNotExists(), Name: p.qualifiedName()}
	if p.accept("into") {
		s.Into = new(p.qualifiedName())
		if p.sees("(") {
			s.Columns = list(p, p.simpleName)
		}
	}
	if p.accept("from") {
		from := p.qualifiedName()
		s.Query = SelectAll(from)
		s.From = &from
	} else {
		p.expect("as")
		s.Query = p.query(p.until(func() bool { return p.sees("with", "(") || p.sees("emit", "on") }))
	}
	s.EmitOnWindowClose = p.emitOnWindowClose()
	if s.Into == nil && !p.sees("with", "(") {
		p.syntaxError()
	}
	s.With = p.withOptions()
	s.Format = p.format()
	if s.Format.Format != "" && p.accept("key", "encode") {
		s.KeyEncode = p.label()
	}
	s.EmitOnWindowClose = s.EmitOnWindowClose || p.emitOnWindowClose()
	return s
}
