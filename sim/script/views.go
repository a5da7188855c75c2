package script

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/verify"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/promise"
)

// rowsShown bounds each half of a difference in a message.
const rowsShown = 10

// isUsersView passes over the hidden views that serve other statements, such as TAIL.
func isUsersView(r *catalog.Relation) bool {
	return r.Kind == catalog.MaterializedView && isDDL(r.Definition)
}

func definitionKey(view *catalog.Relation) string {
	return fmt.Sprint(view.ID, " ", parse.ViewQuery(view.Definition))
}

// noteSearchPaths remembers how the names in new views' queries were resolved.
func (p *Player) noteSearchPaths() error {
	for _, view := range p.sim.Audit.Durable.Catalog.Relations {
		if isUsersView(view) && p.searchPaths[definitionKey(view)] == "" {
			shown, err := p.session.run("SHOW search_path")
			if err != nil {
				return err
			}
			p.searchPaths[definitionKey(view)] = shown.Rows[0][0]
		}
	}
	return nil
}

// compareViews holds a share of the materialized views to their queries, unless a transaction is open.
// One that reads files can be compared only in the end, when it has had time to take all of them.
func (p *Player) compareViews(share float64, final bool) error {
	durable := p.sim.Audit.Durable
	relations := durable.Catalog.Relations
	if p.session.transaction != nil || slices.ContainsFunc(relations, func(r *catalog.Relation) bool {
		return r.Replacement != nil
	}) {
		return nil
	}
	for _, view := range relations {
		if !isUsersView(view) || !p.sim.World.Chance(share) {
			continue
		}
		obstacle, readsFiles := verify.Obstacle(durable, view)
		if obstacle != "" {
			p.sim.Note("%s is not compared with its query: %s", view.Name, obstacle)
		} else if final || !readsFiles {
			if err := p.compareView(durable, view, readsFiles); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Player) compareView(durable *state.State, view *catalog.Relation, mayLag bool) error {
	name := parse.QuoteIdent(durable.Catalog.Schema(view.Schema).Name) + "." + parse.QuoteIdent(view.Name)
	settings := fmt.Sprintf("SET LOCAL visibility_mode = DEFAULT; SET LOCAL timezone = '%s'; SET LOCAL search_path = %s; ",
		strings.ReplaceAll(durable.Job(view.ID).Plan.Zone, "'", "''"), cmp.Or(p.searchPaths[definitionKey(view)], "DEFAULT"))
	// The script is the only writer, so both statements see the same rows.
	want, queryErr := p.session.run(settings + parse.ViewQuery(view.Definition))
	got, viewErr := p.session.run(settings + "SELECT * FROM " + name)
	switch {
	case harness.HasCode(viewErr, sqlerr.ObjectNotInPrerequisiteState, sqlerr.InsufficientPrivilege):
		p.sim.Note("%s is not always compared with its query: %v", view.Name, sqlerr.From(viewErr))
	case queryErr != nil && viewErr == nil:
		p.sim.Note("%s is not compared with its query, which fails: %v", view.Name, sqlerr.From(queryErr))
	case viewErr != nil && queryErr == nil:
		return promise.ViewEqualsQuery.Violated("%s cannot be read, though its query runs: %v", view.Name, viewErr)
	case viewErr == nil:
		if lacks, extra := subtract(lines(want), lines(got)); len(lacks)+len(extra) > 0 {
			err := promise.ViewEqualsQuery.Violated("%s lacks %d rows %v and should not have %d rows %v",
				view.Name, len(lacks), lacks[:min(len(lacks), rowsShown)], len(extra), extra[:min(len(extra), rowsShown)])
			if mayLag {
				return fmt.Errorf("%w: it has %w", err, promise.ErrBehind)
			}
			return err
		}
		p.sim.Driver.Probe("checker: a script's view equalled its query")
	}
	return nil
}

// lines returns each row as one string, sorted.
func lines(a harness.Answer) (lines []string) {
	for _, row := range a.Cells() {
		texts := make([]string, len(row))
		for i, cell := range row {
			texts[i] = "NULL"
			if cell != nil {
				texts[i] = fmt.Sprintf("%q", cell)
			}
		}
		lines = append(lines, "("+strings.Join(texts, ", ")+")")
	}
	slices.Sort(lines)
	return lines
}

// subtract returns what each of two sorted lists has more of than the other.
func subtract(a, b []string) (onlyA, onlyB []string) {
	for len(a) > 0 && len(b) > 0 {
		switch strings.Compare(a[0], b[0]) {
		case -1:
			onlyA = append(onlyA, a[0])
			a = a[1:]
		case 1:
			onlyB = append(onlyB, b[0])
			b = b[1:]
		default:
			a, b = a[1:], b[1:]
		}
	}
	return append(onlyA, a...), append(onlyB, b...)
}
