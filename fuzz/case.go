package fuzz

import (
	"fmt"
	"slices"

	"pgregory.net/rapid"
)

// Case is a schema, a history of changes to it, and queries to check after each change.
type Case struct {
	Queries []*Query

	tables  []*table
	indexes []*node
	history [][]*node
	zone    string
	// distributed sends one-shot queries to the compute node.
	distributed bool
	sizes       sizes
}

// Query is a query with one right answer, but for the spelling of equal values.
type Query struct {
	// Name is that of its materialized view.
	Name        string
	Parallelism int

	body relation
	// upstream, if set, is a second view that the first reads, and a WITH query to the one-shot form.
	upstream *node
	// inner lists the queries within it, any of which may be all that a finding needs.
	inner []relation
	// from is how many changes precede the view, whose rows it must backfill.
	from int
	// viewless says that no view can hold it.
	viewless bool
	// template is set if it is one call on one row. No plan can then avoid an error, or choose another.
	template string
}

// Size says how large a case is.
type Size struct{ Queries, Changes int }

// Cases generates cases of a size: mostly Relational ones, and some that try single calls on many values.
func Cases(size Size) *rapid.Generator[*Case] {
	return rapid.Custom(func(t *rapid.T) *Case {
		g := &generator{t: t}
		if g.chance(15) {
			return g.configured(g.scalarCase(size))
		}
		return g.configured(g.relationalCase(size))
	})
}

// Relational generates cases of a few small tables, and queries of every shape over them.
func Relational(size Size) *rapid.Generator[*Case] {
	return rapid.Custom(func(t *rapid.T) *Case { return (&generator{t: t}).relationalCase(size) })
}

func (g *generator) configured(c *Case) *Case {
	c.zone, c.distributed, c.sizes = pick(g, "UTC", "America/New_York", "Asia/Kolkata"), g.chance(20), g.sizes()
	return c
}

func (g *generator) relationalCase(size Size) *Case {
	g.palette = []sqlType{int4, pick(g, text, numeric, float8, int8), pick(g, allTypes...), pick(g, allTypes...)}
	g.wildPercent = pick(g, 0, 3, 10, 30)
	g.ids = fewIDs
	if g.chance(12) {
		g.ids = manyIDs
	}
	c := &Case{}
	for range g.between(2, 3) {
		t := g.anyTable()
		g.tables = append(g.tables, t)
		if g.chance(35) {
			c.indexes = append(c.indexes, g.index(t))
		}
	}
	c.tables, c.history = g.tables, g.history(size.Changes)
	for range size.Queries {
		c.Queries = append(c.Queries, g.relationalQuery(size))
	}
	return c
}

func (g *generator) relationalQuery(size Size) *Query {
	q := &Query{Name: g.name("v"), Parallelism: pick(g, 1, 1, 2, 3), from: pick(g, 0, 1, 1, min(2, size.Changes))}
	g.reads, g.named, g.inner = g.between(2, 4), nil, nil
	if g.ids == manyIDs {
		g.reads = 2
	}
	switch n := g.below(100); {
	case n < 2:
		q.body, q.viewless = g.recursive(), true
	case n < 4:
		q.body = g.tied()
	case n < 12:
		g.reads--
		upstream := g.query(g.types(), nil, 0)
		q.upstream, g.named = upstream.sql, []relation{{word(q.upstreamName()), upstream.columns}}
		fallthrough
	default:
		q.body = g.query(g.types(), nil, g.between(1, 2))
	}
	for _, r := range g.inner {
		q.inner = append(q.inner, g.comparable(r))
	}
	q.body = g.comparable(q.body)
	return q
}

// comparable settles the spelling of loose intervals. That of numbers is settled as rows are compared.
func (g *generator) comparable(r relation) relation {
	if !slices.ContainsFunc(ofType(r.columns, interval), func(c column) bool { return c.loose }) {
		return r
	}
	rows := g.derived(r)
	for i, c := range rows.columns {
		if c.typ == interval {
			rows.columns[i] = column{sql: c.exact(), typ: interval}
		}
	}
	return selectFrom("", rows.columns, sql(" FROM %s", rows.sql))
}

// scalarCase has one row, with two columns of each type, which each change replaces.
func (g *generator) scalarCase(size Size) *Case {
	g.palette, g.wildPercent = allTypes, 60
	t := g.table(slices.Concat(allTypes, allTypes))
	c := &Case{tables: []*table{t}}
	for range size.Changes {
		replace := sql("DELETE FROM "+t.name+"; INSERT INTO "+t.name+" VALUES %s", g.row(t, 1))
		c.history = append(c.history, []*node{optional(replace)})
	}
	s := scope{columns: t.columnsAs(t.name)[1:]}
	for range size.Queries {
		result := pick(g, allTypes...)
		for g.below(len(loneTemplates[text])) >= len(loneTemplates[result]) {
			result = pick(g, allTypes...)
		}
		template := g.template(loneTemplates, result, s)
		call, _ := g.expand(template, result, s, func(t sqlType) *node {
			c, _ := g.columnOf(t, s)
			if g.chance(80) {
				return c.sql
			}
			return g.literal(t)
		})
		body := selectFrom("", []column{{sql: call, typ: result}}, word(" FROM "+t.name))
		c.Queries = append(c.Queries, &Query{Name: g.name("v"), Parallelism: 1, body: body, from: 1, template: template})
	}
	return c
}

func render(statements []*node) (texts []string) {
	for _, statement := range statements {
		if text := statement.String(); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// Schema returns the statements that create the tables and indexes in Freshet.
func (c *Case) Schema() (statements []string) {
	for _, t := range c.tables {
		statements = append(statements, t.create())
		if t.appendOnly {
			statements[len(statements)-1] += " APPEND ONLY"
		}
	}
	return append(statements, render(c.indexes)...)
}

// Changes returns the statements of each transaction. None fails, whichever of the others have run.
func (c *Case) Changes() [][]string {
	changes := make([][]string, len(c.history))
	for i, statements := range c.history {
		changes[i] = render(statements)
	}
	return changes
}

func (q *Query) upstreamName() string { return q.Name + "_input" }

// SQL returns the one-shot form.
func (q *Query) SQL() string {
	if q.upstream == nil {
		return q.body.sql.String()
	}
	return fmt.Sprintf("WITH %s AS (%s) SELECT * FROM (%s) AS q", q.upstreamName(), q.upstream, q.body.sql)
}

// CreateViews returns the statements that make its materialized view, or none if it can have none.
func (q *Query) CreateViews() (statements []string) {
	if q.viewless {
		return nil
	}
	if q.upstream != nil {
		statements = append(statements, createView(q.upstreamName(), q.upstream))
	}
	return append(statements, createView(q.Name, q.body.sql))
}

func createView(name string, query *node) string {
	return fmt.Sprintf("CREATE MATERIALIZED VIEW %s AS %s", name, query)
}
