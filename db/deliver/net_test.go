package deliver

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/testkit"
	"github.com/freshet-db/freshet/db/types"
)

// The command is net [key] [ignore-deletes] [chunk-rows=N]. Each line of input is one chunk of changes
// to (k text, v text), such as +k:v -k:v. Each line of output is one chunk for the target.
func TestNet(t *testing.T) {
	datadriven.RunTest(t, "testdata/net", func(t *testing.T, d *datadriven.TestData) string {
		sink := &catalog.Relation{
			Columns:  []catalog.Column{{Name: "k", Type: types.Text}, {Name: "v", Type: types.Text}},
			Delivery: &catalog.Delivery{IgnoreDeletes: d.HasArg("ignore-deletes")},
		}
		if d.HasArg("key") {
			sink.Delivery.Key = []int{0}
		}
		chunkRows := 100
		d.MaybeScanArgs(t, "chunk-rows", &chunkRows)

		chunks := netOf(t, sink, d.Input, 0, chunkRows)
		// Netting in parts must give the same changes, in any order that has the deletes first.
		want := slices.Sorted(slices.Values(slices.Concat(chunks...)))
		for _, maxBytes := range []int64{1, 50, 1000} {
			got := slices.Concat(netOf(t, sink, d.Input, maxBytes, chunkRows)...)
			for i := 1; i < len(got); i++ {
				if strings.HasPrefix(got[i], "delete") && !strings.HasPrefix(got[i-1], "delete") {
					d.Fatalf(t, "parts of %d bytes give a late delete: %q", maxBytes, got)
				}
			}
			slices.Sort(got)
			if !slices.Equal(got, want) {
				d.Fatalf(t, "parts of %d bytes give %q, and the whole gives %q", maxBytes, got, want)
			}
		}
		var out strings.Builder
		for _, chunk := range chunks {
			out.WriteString(strings.Join(chunk, ", ") + "\n")
		}
		return cmp.Or(out.String(), "nothing")
	})
}

// netOf describes each change of each chunk that is written. Unless maxBytes is 0, it nets in parts.
func netOf(t *testing.T, sink *catalog.Relation, input string, maxBytes int64, chunkRows int) (written [][]string) {
	read := func(visit func(*types.Chunk) error) error {
		for line := range strings.Lines(input) {
			chunk := types.NewChunk(sink.Types(), 0)
			for change := range strings.FieldsSeq(line) {
				k, v, _ := strings.Cut(change[1:], ":")
				op := map[byte]types.Op{'+': types.Insert, '-': types.Delete}[change[0]]
				chunk.AppendRow(op, []types.Datum{types.TextDatum(k), types.TextDatum(v)})
			}
			if err := visit(chunk); err != nil {
				return err
			}
		}
		return nil
	}
	write := func(c *types.Chunk) error {
		show := func(row int) string { return fmt.Sprintf("%s:%s", c.Columns[0].Bytes(row), c.Columns[1].Bytes(row)) }
		var described []string
		for row := range c.Rows {
			switch c.Op(row) {
			case types.Insert:
				described = append(described, "insert "+show(row))
			case types.Delete:
				described = append(described, "delete "+show(row))
			case types.UpdateInsert:
				described = append(described, "update "+show(row-1)+" to "+show(row))
			}
		}
		written = append(written, described)
		return nil
	}
	var err error
	if maxBytes == 0 {
		err = net(sink, chunkRows, read, write)
	} else {
		file := testkit.Must(spill.Create(env.Real(nil), func(err error) error { return err }))
		defer file.Close()
		err = netInParts(file, maxBytes, sink, chunkRows, read, write)
	}
	if err != nil {
		t.Fatal(err)
	}
	return written
}
