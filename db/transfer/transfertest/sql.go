package transfertest

import (
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// execute runs statements as one transaction, and adds their rows, warnings and error to the results.
func (c *cluster) execute(text string) {
	out := &output{}
	if err := c.run(text, out); err != nil {
		out.text.WriteString(describeError("ERROR", err))
	}
	c.results.Put(out.text.String())
}

func (c *cluster) run(text string, out *output) error {
	session, err := c.frontend.Connect(&c.stop, frontend.Startup{
		User:     "root",
		Database: catalog.DefaultDatabase,
		Prove:    func(*catalog.Verifier) (bool, error) { return true, nil },
	}, out)
	if err != nil {
		return err
	}
	defer session.Close()
	portals, err := session.Script(&c.stop, text)
	if err != nil {
		return err
	}
	for i, portal := range portals {
		if _, _, err := session.Execute(&c.stop, portal, frontend.Run{Last: i == len(portals)-1}); err != nil {
			return err
		}
	}
	return nil
}

// output is as much of a frontend.Client as statements other than COPY need.
type output struct {
	frontend.Client
	text strings.Builder
}

func (o *output) Describe([]types.Field, result.Formats) {}
func (o *output) Flush()                                 {}

func (o *output) Notice(severity string, notice *sqlerr.Error) {
	if severity == "WARNING" {
		o.text.WriteString(describeError(severity, notice))
	}
}

func (o *output) Rows(_ []types.Field, _ result.Formats, _ *time.Location, chunk *types.Chunk) error {
	for row := range chunk.Rows {
		o.text.WriteString(describeRow(chunk, row) + "\n")
	}
	return nil
}

func describeRow(c *types.Chunk, row int) string {
	values := make([]string, len(c.Columns))
	for i, v := range c.Columns {
		values[i] = "null"
		if !v.IsNull(row) {
			values[i] = string(types.AppendText(nil, v.Type, v.Datum(row), time.UTC))
		}
	}
	return "(" + strings.Join(values, " ") + ")"
}
