package optimize

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// connectorFragment reads a table's connector. No fragment reads it: its rows are logged as writes.
func connectorFragment(table *catalog.Relation) *plan.Fragment {
	read := &plan.Node{Source: &plan.Source{Relation: table.ID}, AppendOnly: table.AppendOnly}
	for position, c := range table.Columns {
		if !c.Hidden {
			read.Source.Columns = append(read.Source.Columns, position)
			read.Types = append(read.Types, c.Type)
			read.Names = append(read.Names, c.Name)
		}
	}
	return &plan.Fragment{Root: read}
}
