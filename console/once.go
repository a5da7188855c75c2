package console

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/console/ui"
)

// Once writes one snapshot as plain text, with nothing cut short.
func Once(ctx context.Context, server *monitor.Server, to io.Writer) error {
	m, err := newServerModel(ctx, server, connectorWant)
	if err != nil {
		return err
	}
	_, err = io.WriteString(to, m.report().String())
	return err
}

func (m *model) report() ui.Block {
	s := m.snapshot
	return slices.Concat(
		ui.Block{ui.Plain.Textf("%s: %s", strings.ToUpper(s.Health.Severity.String()), s.Health.Summary)},
		printed(findingTable(), s.Health.Findings),
		printed(nodeTable(m), nodeRows(s)),
		printed(backfillTable(m), backfillRows(s, false)),
		printed(jobTable(m), s.Jobs),
		printed(newConnectors(m).table, s.Connectors))
}

func printed[T any](table *ui.Table[T], rows []T) ui.Block {
	if len(rows) == 0 {
		return nil
	}
	table.SetRows(rows, "")
	return append(ui.Block{nil}, table.Print()...)
}
