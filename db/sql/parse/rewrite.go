package parse

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// PostgreSQL's parser does not know RisingWave's syntax inside queries, so that is first rewritten into
// calls and types with these names, which the binder recognises. For example, SELECT * EXCEPT (a)
// becomes SELECT "* except"(a).
const (
	// StructType is STRUCT<a INT, ...>, as a type with the modifiers ('a', NULL::INT, ...).
	StructType = "struct"
	// StarExcept is * EXCEPT (a, ...), as a function of those columns.
	StarExcept = "* except"
	// IgnoreNulls is IGNORE NULLS, as a function called in a window function's last argument.
	IgnoreNulls = "ignore nulls"
	// AsAggregate is the prefix of AGGREGATE:f(x), as the schema of f.
	AsAggregate = "aggregate:"
	// Corresponding is CORRESPONDING BY (a, ...), as an extra operand between the two of a set
	// operation, which selects a function of those columns.
	Corresponding = "corresponding by"
)

// replacer is called, in the order of the text, with each token to replace and its replacement.
type replacer func(t token, replacement string)

// rewrite consumes all tokens, replacing what only RisingWave accepts with PostgreSQL's syntax.
func (p *parser) rewrite(replace replacer) {
	var subscripted []int // the closing brackets of each ARRAY[...][i] in progress, which must become (ARRAY[...])[i]
	for !p.done() {
		switch p.peek().text {
		case "array":
			if end := p.closingBracket(p.next + 1); end+1 < len(p.tokens) && p.tokens[end+1].text == "[" && end > p.next+1 {
				replace(p.peek(), "(ARRAY")
				subscripted = append(subscripted, end)
			}
		case "]":
			if last := len(subscripted) - 1; last >= 0 && subscripted[last] == p.next {
				replace(p.peek(), "])")
				subscripted = subscripted[:last]
			}
		case "union", "intersect", "except":
			p.setOperator(replace)
			continue
		case "struct":
			if p.seesStruct() {
				p.structType(replace)
				continue
			}
		case "*":
			if p.seesStarExcept() {
				replace(p.advance(), ` "`+StarExcept+`"`)
				replace(p.peek(), "")
			}
		case "aggregate":
			if p.sees("aggregate", ":") && p.lookAhead(3).text == "(" {
				replace(p.advance(), `"`+AsAggregate+`"`)
				replace(p.peek(), ".")
			}
		case "ignore":
			if p.sees("ignore", "nulls", ")") {
				replace(p.advance(), `, "`+IgnoreNulls+`"()`)
				replace(p.peek(), "")
			}
		case "respect":
			if p.sees("respect", "nulls", ")") {
				replace(p.advance(), "")
				replace(p.peek(), "")
			}
		case "return":
			if p.seesFunctionBody() {
				body := token{start: p.advance().start, end: p.endOffset()}
				replace(body, " AS "+quoteLiteral("SELECT "+p.text[p.peek().start:body.end]))
				return
			}
		case ",":
			if p.seesLambda() {
				p.next++
				replace(p.advance(), " ")
				p.next++
				replace(p.peek(), " => ")
			}
		default:
			if p.rewriteTime(replace) {
				continue
			}
			p.refuseUnsupportedSyntax()
		}
		p.next++
	}
}

func (p *parser) refuseUnsupportedSyntax() {
	switch p.peek().text {
	case "emit", "for", "begin":
		p.refuseAny(unsupportedClauses)
	case "changelog":
		if p.lookAhead(-1).text == "as" && p.lookAhead(-3).text == "with" {
			p.unsupported("WITH ... AS CHANGELOG")
		}
	case "map":
		if p.lookAhead(1).text == "{" {
			p.unsupported("the MAP type")
		}
	}
}

var unsupportedClauses = phrases("emit on window close", "for system_time as of", "begin atomic")

// seesLambda reports whether an argument |x| body comes next. It reaches the binder as x => body.
func (p *parser) seesLambda() bool {
	return p.sees(",", "|") && p.lookAhead(2).isName() && p.lookAhead(3).text == "|"
}

// closingBracket returns the index of the ] that matches a [ at open, or else open.
func (p *parser) closingBracket(open int) int {
	for i, depth := open, 0; i < len(p.tokens); i++ {
		switch p.tokens[i].text {
		case "[":
			depth++
		case "]":
			depth--
		}
		if depth <= 0 {
			return i
		}
	}
	return open
}

// setOperator consumes a set operator and its CORRESPONDING clause.
func (p *parser) setOperator(replace replacer) {
	operator := p.advance().text
	if p.sees("all") || p.sees("distinct") {
		operator += " " + p.advance().text
	}
	const opening = ` SELECT "` + Corresponding + `"`
	switch {
	case p.sees("corresponding", "by"):
		replace(p.advance(), opening)
		replace(p.advance(), "")
		list(p, p.identifier)
		replace(p.lookAhead(-1), ") "+operator+" ")
	case p.sees("corresponding"):
		replace(p.advance(), opening+"() "+operator+" ")
	}
}

func (p *parser) seesStarExcept() bool {
	if !p.sees("*", "except", "(") || p.lookAhead(-1).text == "." {
		return false
	}
	switch p.lookAhead(3).text {
	case "select", "values", "with", "table", "(":
		return false
	}
	return true
}

// seesFunctionBody reports whether the next token is the RETURN of CREATE FUNCTION.
func (p *parser) seesFunctionBody() bool {
	opening := parser{tokens: p.tokens}
	if !opening.accept("create", "function") && !opening.accept("create", "or", "replace", "function") {
		return false
	}
	depth, returns := 0, false
	for _, t := range p.tokens[:p.next] {
		switch t.text {
		case "(":
			depth++
		case ")":
			depth--
			returns = true
		}
	}
	return returns && depth == 0
}

// seesStruct tells STRUCT<name type from a comparison with a column named struct.
func (p *parser) seesStruct() bool {
	typeName := p.lookAhead(3)
	return p.sees("struct", "<") && p.lookAhead(2).isName() && typeName.isName() &&
		typeName.keyword <= pg.KeywordKind_COL_NAME_KEYWORD && typeName.text != "between"
}

// structType consumes STRUCT<...>, with the structs inside it.
func (p *parser) structType(replace replacer) {
	field := func(opening string) {
		replace(p.advance(), opening)
		name := p.peek()
		replace(name, quoteLiteral(p.label())+", NULL::")
	}
	for open, parentheses := 0, 0; ; {
		switch t := p.peek(); {
		case p.seesStruct():
			open++
			if open > maxStructDepth {
				panic(refusal{tooDeep(t)})
			}
			p.next++
			field("(")
		case t.text == "," && parentheses == 0:
			field(",")
		case t.text != "" && strings.Trim(t.text, ">") == "":
			open -= len(t.text)
			if open < 0 {
				p.syntaxError()
			}
			replace(p.advance(), strings.Repeat(")", len(t.text)))
			if open == 0 {
				return
			}
		case t.text == "(":
			parentheses++
			p.next++
		case t.text == ")":
			parentheses--
			p.next++
		default:
			p.advance()
		}
	}
}

// maxStructDepth bounds the nesting of STRUCT<...>, which checkDepth takes for a flat list.
const maxStructDepth = 32
