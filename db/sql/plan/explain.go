package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// Relations returns the stored and system relations that the tree scans, each once.
func (n *Node) Relations() []catalog.ID {
	var ids []catalog.ID
	n.Walk(func(n *Node) {
		if n.Scan != nil && !slices.Contains(ids, n.Scan.Relation) {
			ids = append(ids, n.Scan.Relation)
		}
	})
	return ids
}

// Explain describes a tree, a line for each node with its inputs indented below it.
// What note returns for a node ends its line; note may be nil.
func Explain(root *Node, relation func(catalog.ID) *catalog.Relation, note func(*Node) string) []string {
	line := root.describe(relation)
	if note != nil {
		line = phrase(line, note(root))
	}
	lines := []string{line}
	for _, input := range root.Inputs {
		lines = append(lines, indented(Explain(input, relation, note))...)
	}
	return lines
}

// ExplainJob describes a job's fragments, the last one first.
func ExplainJob(j *Job, relation func(catalog.ID) *catalog.Relation) []string {
	var lines []string
	for i, fragment := range slices.Backward(j.Fragments) {
		lines = append(lines, phrase(fmt.Sprint("Fragment ", i), when(fragment.Single, "(single)")))
		lines = append(lines, indented(Explain(fragment.Root, relation, func(n *Node) string {
			expiring := list(n.Expiries, func(e Expiry) string { return n.Inputs[e.Input].Names[e.Column] })
			return phrase(
				when(n.AppendOnly && !n.FromSource, "[append-only]"),
				when(n.FromSource, "[from source]"),
				when(expiring != "", "[state expires by "+expiring+"]"),
			)
		}))...)
	}
	return lines
}

func indented(lines []string) []string {
	for i := range lines {
		lines[i] = "  " + lines[i]
	}
	return lines
}

// describe returns the node's own line of EXPLAIN.
func (n *Node) describe(relation func(catalog.ID) *catalog.Relation) string {
	var in names
	for _, input := range n.Inputs {
		in = append(in, input.Names...)
	}
	name := func(id catalog.ID) string {
		if r := relation(id); r != nil {
			return r.Name
		}
		return fmt.Sprint(id)
	}
	out := names(n.Names)
	switch {
	case n.Scan != nil:
		return phrase("Scan", name(n.Scan.Relation), out.all(), labelled("ranges", describeRanges(n.Scan.Ranges)))
	case n.Source != nil:
		return phrase("Source", name(n.Source.Relation), out.all())
	case n.Writes != nil:
		return phrase("Writes", out.all())
	case n.Values != nil:
		return phrase("Values", out.all(), fmt.Sprint("rows: ", len(n.Values.Rows)))
	case n.Exchange != nil:
		return phrase(fmt.Sprint("Exchange from fragment ", n.Exchange.Fragment), labelled("by", out.columns(n.Exchange.Keys)))
	case n.Filter != nil:
		return phrase("Filter", in.expr(n.Filter.Condition))
	case n.Project != nil:
		return phrase("Project", list(n.Project.Exprs, in.expr))
	case n.ProjectSet != nil:
		return phrase("ProjectSet", list(n.ProjectSet.Calls, in.expr))
	case n.Union != nil, n.Negate != nil:
		return n.Operator()
	case n.Aggregate != nil:
		return phrase("Aggregate", list(n.Aggregate.Calls, in.call), labelled("group by", in.columns(n.Aggregate.GroupBy)))
	case n.Join != nil:
		return in.join(n.Join, len(n.Inputs[0].Names))
	case n.TopN != nil:
		return phrase("TopN", labelled("limit", in.expr(n.TopN.Limit)), labelled("offset", in.expr(n.TopN.Offset)),
			when(n.TopN.WithTies, "with ties"), when(n.TopN.Ranked, "ranked"), in.window(n.TopN.PartitionBy, n.TopN.OrderBy))
	case n.Window != nil:
		return phrase("Window", list(n.Window.Calls, func(c WindowCall) string { return in.call(c.AggregateCall) }),
			in.window(n.Window.PartitionBy, n.Window.OrderBy))
	case n.Latest != nil:
		return phrase("Latest of each", in.columns(n.Latest.Key))
	case n.Hold != nil:
		return phrase("Hold until the watermark passes", in[n.Hold.Time])
	case n.Sessions != nil:
		return phrase("Sessions of", in[n.Sessions.Time], labelled("partition by", in.columns(n.Sessions.PartitionBy)))
	case n.ClockFilter != nil:
		return in.clockFilter(n.ClockFilter)
	case n.Series != nil:
		return out.series(n.Series)
	case n.Sort != nil:
		return phrase("Sort", in.order(n.Sort.OrderBy))
	case n.Recursive != nil:
		return phrase("Recursive", when(n.Recursive.All, "all"), out.all())
	case n.WorkTable != nil:
		return phrase("WorkTable", out.all())
	case n.Materialize != nil:
		layout := n.Materialize.Layout
		return phrase("Materialize", out.all(), when(layout.Unique, "unique"), labelled("key", out.order(layout.Key)))
	case n.Sink != nil:
		return phrase("Sink", out.all())
	default:
		panic("plan: EXPLAIN cannot describe the operator " + n.Operator())
	}
}

// names is the column names of a node's input or output.
type names []string

func (in names) column(i int) string { return in[i] }

func (in names) columns(at []int) string { return list(at, in.column) }

func (in names) all() string { return "(" + strings.Join(in, ", ") + ")" }

func (in names) expr(e *expr.Expr) string {
	if e == nil {
		return ""
	}
	return e.Format(in.column)
}

func (in names) order(keys []types.SortKey) string {
	return list(keys, func(key types.SortKey) string {
		return phrase(in[key.Column], when(key.Descending, "DESC"),
			when(key.NullsFirst && !key.Descending, "NULLS FIRST"), when(!key.NullsFirst && key.Descending, "NULLS LAST"))
	})
}

func (in names) window(partitionBy []int, orderBy []types.SortKey) string {
	return phrase(labelled("partition by", in.columns(partitionBy)), labelled("order by", in.order(orderBy)))
}

func (in names) call(c AggregateCall) string {
	args := phrase(
		when(c.Distinct, "DISTINCT"),
		in.columns(c.Args),
		when(c.Name == "count" && len(c.Args) == 0, "*"),
		when(len(c.OrderBy) > 0, "ORDER BY"),
		in.order(c.OrderBy),
	)
	text := c.Name + "(" + args + ")"
	if c.Filter != nil {
		text += " FILTER (" + in[*c.Filter] + ")"
	}
	return text
}

func (in names) join(j *Join, leftWidth int) string {
	kinds := [...]string{Inner: "inner", Left: "left", Right: "right", Full: "full", Semi: "semi", Anti: "anti"}
	keys := list(j.Keys, func(key JoinKey) string {
		return phrase(in[key.Left], when(!key.NullSafe, "="), when(key.NullSafe, "IS NOT DISTINCT FROM"), in[leftWidth+key.Right])
	})
	return phrase(when(j.Range != nil, "Range")+"Join", when(j.Temporal, "temporal"), kinds[j.Kind], "("+in.columns(j.Output)+")",
		labelled("keys", keys), labelled("condition", in.expr(j.Condition)), in.joinRange(j.Range))
}

func describeRanges(ranges []KeyRange) string {
	const maxShown = 5
	var none names
	text := list(ranges[:min(len(ranges), maxShown)], func(r KeyRange) string {
		bounds := phrase(when(r.Lower != nil, ">"+when(r.LowerIncluded, "=")), none.expr(r.Lower),
			when(r.Upper != nil, "<"+when(r.UpperIncluded, "=")), none.expr(r.Upper))
		return "[" + list(r.Prefix, none.expr) + when(len(r.Prefix) > 0 && bounds != "", ", ") + bounds + "]"
	})
	return phrase(text, when(len(ranges) > maxShown, fmt.Sprintf("and %d more", len(ranges)-maxShown)))
}

// phrase joins the parts that are not empty.
func phrase(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}

// labelled returns "label: text", or "" if the text is empty.
func labelled(label, text string) string { return when(text != "", label+": "+text) }

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func list[T any](items []T, format func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = format(item)
	}
	return strings.Join(parts, ", ")
}
