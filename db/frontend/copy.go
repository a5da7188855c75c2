package frontend

import (
	"errors"
	"io"
	"math"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/copyformat"
	"github.com/freshet-db/freshet/db/frontend/dml"
	"github.com/freshet-db/freshet/db/frontend/query"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// copier exchanges the data of COPY with a session's client.
type copier struct {
	caller *scope.Caller
	client Client
	writer *dml.Writer
}

// copyChunkBytes ends a chunk of wide rows early.
const copyChunkBytes = 16 << 20

var errCopyOnServer = sqlerr.Unsupported("COPY with a file or program on the server").WithHint(`Use STDIN or STDOUT, as psql's \copy does.`)

func (s *Session) copy(n *pg.CopyStmt, lone bool) (*result.Result, error) {
	var rows int64
	var err error
	switch {
	case n.Filename != "" || n.IsProgram:
		err = errCopyOnServer
	case n.WhereClause != nil:
		err = sqlerr.Unsupported("COPY with WHERE")
	case n.IsFrom:
		rows, err = s.copier.load(n)
	default:
		rows, err = s.copyOut(n, lone)
	}
	return result.Done(result.CountedTag("COPY", rows), err)
}

func copyFormat(n *pg.CopyStmt, columns []types.Field) (*copyformat.Format, error) {
	var options []copyformat.Option
	for _, item := range n.Options {
		o := item.GetDefElem()
		options = append(options, copyformat.Option{Name: o.Defname, Value: syntax.Literal(o.Arg), Columns: syntax.Literals(o.Arg.GetList().GetItems())})
	}
	header := make([]string, len(columns))
	for i, column := range columns {
		header[i] = column.Name
	}
	return copyformat.New(options, header, n.IsFrom)
}

// load runs COPY FROM STDIN, and returns the number of rows.
func (cp *copier) load(n *pg.CopyStmt) (int64, error) {
	if err := cp.caller.CheckWritable("COPY FROM"); err != nil {
		return 0, err
	}
	var loader *dml.Loader
	err := cp.caller.InScope(func(sc *scope.Scope) (err error) {
		loader, err = dml.NewLoader(sc, syntax.NameOf(n.Relation), syntax.Literals(n.Attlist))
		return err
	})
	if err != nil {
		return 0, err
	}
	format, err := copyFormat(n, loader.Columns)
	if err != nil {
		return 0, err
	}
	binary := format.Kind == copyformat.Binary
	data := format.NewReader(cp.client.CopyIn(cp.caller.Cancel, len(loader.Columns), binary))
	data.Listed = n.Attlist != nil
	for ended := false; !ended; {
		c, err := cp.readChunk(data, binary, loader)
		ended = errors.Is(err, io.EOF)
		if err != nil && !ended {
			return 0, err
		}
		if c.Rows == 0 {
			continue
		}
		if err := loader.Add(c); err != nil {
			return 0, err
		}
	}
	return loader.Rows(), cp.writer.Load(loader)
}

// readChunk decodes the next rows for a loader. It returns io.EOF with the last ones.
func (cp *copier) readChunk(data *copyformat.Reader, binary bool, loader *dml.Loader) (*types.Chunk, error) {
	table, columns := loader.Table.Name, loader.Columns
	maxRows := cp.caller.Options.ChunkRows
	c := &types.Chunk{}
	for _, column := range columns {
		// The first chunk starts small, since most loads are.
		c.Columns = append(c.Columns, types.NewVector(column.Type, min(int(loader.Rows()), maxRows)))
	}
	size := 0
	for c.Rows < maxRows && size < copyChunkBytes {
		fields, err := data.Next()
		if errors.Is(err, io.EOF) {
			return c, err
		} else if err != nil {
			return nil, sqlerr.From(err).WithDetail("COPY %s, line %d.", table, data.Line)
		}
		for i, field := range fields {
			value, err := cp.caller.Decode(columns[i].Type, field, binary)
			if err != nil {
				return nil, sqlerr.From(err).WithDetail("COPY %s, line %d, column %s.", table, data.Line, columns[i].Name)
			}
			c.Columns[i].Append(value)
			size += len(field)
		}
		c.EndRow(types.Insert)
	}
	return c, nil
}

func (s *Session) copyOut(n *pg.CopyStmt, lone bool) (int64, error) {
	source, err := s.copier.queryOf(n)
	if err != nil {
		return 0, err
	}
	if source.GetSelectStmt() == nil {
		lone = false // its writes must not commit before the rows are out
	}
	r, err := s.run(query.Unprepared(source), nil, lone)
	if err != nil {
		return 0, err
	}
	return s.copier.unload(n, r)
}

// unload sends a result as COPY data, and closes it.
func (cp *copier) unload(n *pg.CopyStmt, r *result.Result) (int64, error) {
	defer r.Close()
	if r.Columns == nil {
		return 0, sqlerr.New(sqlerr.FeatureNotSupported, "COPY query must have a RETURNING clause")
	}
	format, err := copyFormat(n, r.Columns)
	if err != nil {
		return 0, err
	}
	out := &unloader{client: cp.client, caller: cp.caller, format: format, result: r, fields: make([][]byte, len(r.Columns)), values: make([]byte, 0, 256)}
	cp.client.BeginCopyOut(len(r.Columns), format.Kind == copyformat.Binary)
	if err := out.send(format.AppendHeader(nil)); err != nil {
		return 0, err
	}
	rows, err := r.Drain(cp.caller.Cancel, math.MaxInt64, out.sendRows)
	if err == nil {
		err = out.send(format.AppendTrailer(nil))
	}
	if err == nil {
		cp.client.EndCopyOut()
	}
	return rows, err
}

// queryOf returns the query of COPY TO. A table's generated columns are left out, as COPY FROM
// does not take them.
func (cp *copier) queryOf(n *pg.CopyStmt) (*pg.Node, error) {
	if n.Query != nil {
		if syntax.PlannedNode(&parse.Postgres{Node: n.Query}) == nil {
			return nil, sqlerr.Unsupported("COPY of this statement")
		}
		return n.Query, nil
	}
	selection := &pg.SelectStmt{
		FromClause: []*pg.Node{{Node: &pg.Node_RangeVar{RangeVar: n.Relation}}},
		Op:         pg.SetOperation_SETOP_NONE, LimitOption: pg.LimitOption_LIMIT_OPTION_DEFAULT,
	}
	columns := syntax.Literals(n.Attlist)
	err := cp.caller.InScope(func(sc *scope.Scope) error {
		r, err := sc.Names.Find(syntax.NameOf(n.Relation))
		if err != nil || columns != nil {
			return err
		}
		for _, column := range r.Columns {
			if !column.Hidden && !column.Dropped && (column.Generated == nil || r.Kind != catalog.Table) {
				columns = append(columns, column.Name)
			}
		}
		return nil
	})
	for _, name := range columns {
		selection.TargetList = append(selection.TargetList, pg.MakeResTargetNodeWithVal(pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode(name)}, -1), -1))
	}
	return &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: selection}}, err
}

// unloader turns rows into COPY data, reusing its buffers.
type unloader struct {
	client       Client
	caller       *scope.Caller
	format       *copyformat.Format
	result       *result.Result
	fields       [][]byte
	values, line []byte
}

func (u *unloader) send(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	return u.client.CopyOut(data)
}

func (u *unloader) sendRows(c *types.Chunk) error {
	columns, c, err := u.result.Display(result.Formats{u.format.Kind == copyformat.Binary}, c)
	if err != nil {
		return err
	}
	for row := range c.Rows {
		u.values = u.values[:0]
		for i, vector := range c.Columns {
			start := len(u.values)
			switch {
			case vector.IsNull(row):
				u.fields[i] = nil
				continue
			case u.format.Kind == copyformat.Binary:
				u.values = types.AppendBinary(u.values, columns[i].Type, vector.Datum(row))
			default:
				u.values = types.AppendText(u.values, columns[i].Type, vector.Datum(row), u.caller.Settings.Zone)
			}
			if len(u.values) > types.MaxValueBytes {
				return types.ErrRowTooLong
			}
			u.fields[i] = u.values[start:]
		}
		u.line = u.format.AppendRow(u.line[:0], u.fields)
		if err := u.send(u.line); err != nil {
			return err
		}
	}
	return nil
}
