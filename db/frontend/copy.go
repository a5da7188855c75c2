package frontend

import (
	"errors"
	"io"
	"math"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/frontend/copyformat"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// copyChunkBytes ends a chunk of wide rows early.
const copyChunkBytes = 16 << 20

var errCopyOnServer = sqlerr.Unsupported("COPY with a file or program on the server").WithHint(`Use STDIN or STDOUT, as psql's \copy does.`)

var errChangedUnderCopy = sqlerr.New(sqlerr.SerializationFailure, "could not serialize access: the table was altered or dropped during COPY")

func (s *Session) copy(n *pg.CopyStmt, lone bool) (*result, error) {
	var rows int64
	var err error
	switch {
	case n.Filename != "" || n.IsProgram:
		err = errCopyOnServer
	case n.WhereClause != nil:
		err = sqlerr.Unsupported("COPY with WHERE")
	case n.IsFrom:
		rows, err = s.copyIn(n)
	default:
		rows, err = s.copyOut(n, lone)
	}
	return done(countedTag("COPY", rows), err)
}

func names(list []*pg.Node) (all []string) {
	for _, item := range list {
		all = append(all, literal(item))
	}
	return all
}

func copyFormat(n *pg.CopyStmt, columns []types.Field) (*copyformat.Format, error) {
	var options []copyformat.Option
	for _, item := range n.Options {
		o := item.GetDefElem()
		options = append(options, copyformat.Option{Name: o.Defname, Value: literal(o.Arg), Columns: names(o.Arg.GetList().GetItems())})
	}
	header := make([]string, len(columns))
	for i, column := range columns {
		header[i] = column.Name
	}
	return copyformat.New(options, header, n.IsFrom)
}

// copyIn buffers the rows in the transaction, since they cannot be read again for a retry.
func (s *Session) copyIn(n *pg.CopyStmt) (int64, error) {
	if err := s.checkWritable("COPY FROM"); err != nil {
		return 0, err
	}
	var load *loader
	err := s.inScope(func(sc *scope) (err error) {
		load, err = sc.newLoader(n)
		return err
	})
	if err != nil {
		return 0, err
	}
	if err := load.readAll(n.Attlist != nil); err != nil {
		return 0, err
	}
	return load.rows, s.write(false, load.finish)
}

// finish holds the rows to the table's keys.
func (l *loader) finish(sc *scope) (_ []client.Write, _ *snapshot, err error) {
	if table := sc.Catalog.Relation(l.Table.ID); table == nil || table.Version != l.Table.Version {
		return nil, nil, errChangedUnderCopy
	}
	l.NewKeysOnly = sc.mayNotOverwrite(l.Table)
	if !l.NewKeysOnly && !sc.checksUniqueness(l.Write) {
		return l.writes(), nil, nil
	}
	p := &queryPlan{bound: &bind.Bound{Write: l.Write}, reads: []*catalog.Relation{l.Table}}
	l.read, err = sc.read(p, nil, false)
	if err != nil {
		return nil, nil, err
	}
	err = sc.withoutRows(l.Table, l.checkKeys())
	return l.writes(), l.read.from, err
}

// loader turns COPY data into inserts.
type loader struct {
	*mutation
	format  *copyformat.Format
	columns []types.Field
	// wholeRow computes the table's columns from those supplied.
	wholeRow projection
}

func (sc *scope) newLoader(n *pg.CopyStmt) (*loader, error) {
	table, err := sc.findAs(parse.Table, nameOf(n.Relation))
	if err == nil {
		err = sc.check(table.ID, catalog.Insert)
	}
	if err != nil {
		return nil, err
	}
	supplied, row, err := bind.CopyColumns(table, names(n.Attlist))
	if err != nil {
		return nil, err
	}
	l := &loader{}
	for _, i := range supplied {
		l.columns = append(l.columns, types.Field{Name: table.Columns[i].Name, Type: table.Columns[i].Type})
	}
	l.format, err = copyFormat(n, l.columns)
	if err != nil {
		return nil, err
	}
	l.wholeRow, err = compile(row)
	if err != nil {
		return nil, err
	}
	l.mutation, err = newMutation(sc.session, sc.evaluation(nil), &bind.Write{Kind: bind.Insert, Table: table})
	return l, err
}

func (l *loader) readAll(listed bool) error {
	s := l.session
	data := l.format.NewReader(s.client.CopyIn(s.cancel, len(l.columns), l.format.Kind == copyformat.Binary))
	data.Listed = listed
	for {
		c, err := l.readChunk(data)
		ended := errors.Is(err, io.EOF)
		if err != nil && !ended {
			return err
		}
		if c.Rows > 0 {
			c, err = l.wholeRow.eval(l.ctx, c)
			if err == nil {
				err = l.apply(c)
			}
			if err != nil {
				return err
			}
		}
		if ended {
			return nil
		}
	}
}

// readChunk returns io.EOF with the last rows.
func (l *loader) readChunk(data *copyformat.Reader) (*types.Chunk, error) {
	c := &types.Chunk{}
	for _, column := range l.columns {
		c.Columns = append(c.Columns, types.NewVector(column.Type, min(int(l.rows), l.session.options.ChunkRows)))
	}
	for size := 0; c.Rows < l.session.options.ChunkRows && size < copyChunkBytes; c.EndRow(types.Insert) {
		fields, err := data.Next()
		if errors.Is(err, io.EOF) {
			return c, err
		} else if err != nil {
			return nil, sqlerr.From(err).WithDetail("COPY %s, line %d.", l.Table.Name, data.Line)
		}
		for i, field := range fields {
			value, err := l.session.decode(l.columns[i].Type, field, l.format.Kind == copyformat.Binary)
			if err != nil {
				return nil, sqlerr.From(err).WithDetail("COPY %s, line %d, column %s.", l.Table.Name, data.Line, l.columns[i].Name)
			}
			c.Columns[i].Append(value)
			size += len(field)
		}
	}
	return c, nil
}

func (s *Session) copyOut(n *pg.CopyStmt, lone bool) (int64, error) {
	query, err := s.copyQuery(n)
	if err != nil {
		return 0, err
	}
	if query.GetSelectStmt() == nil {
		lone = false // its writes must not commit before the rows are out
	}
	r, err := s.run(unprepared(query), nil, lone)
	if err != nil {
		return 0, err
	}
	return s.unload(n, r)
}

// unload sends a result as COPY data, and closes it.
func (s *Session) unload(n *pg.CopyStmt, r *result) (int64, error) {
	defer r.close()
	if r.columns == nil {
		return 0, sqlerr.New(sqlerr.FeatureNotSupported, "COPY query must have a RETURNING clause")
	}
	format, err := copyFormat(n, r.columns)
	if err != nil {
		return 0, err
	}
	out := &unloader{session: s, format: format, result: r, fields: make([][]byte, len(r.columns)), values: make([]byte, 0, 256)}
	s.client.BeginCopyOut(len(r.columns), format.Kind == copyformat.Binary)
	if err := out.send(format.AppendHeader(nil)); err != nil {
		return 0, err
	}
	rows, err := r.drain(s.cancel, math.MaxInt64, out.sendRows)
	if err == nil {
		err = out.send(format.AppendTrailer(nil))
	}
	if err == nil {
		s.client.EndCopyOut()
	}
	return rows, err
}

// copyQuery returns the query of COPY TO. A table's generated columns are left out, as COPY FROM
// does not take them.
func (s *Session) copyQuery(n *pg.CopyStmt) (*pg.Node, error) {
	if n.Query != nil {
		if plannedNode(unprepared(n.Query).parsed) == nil {
			return nil, sqlerr.Unsupported("COPY of this statement")
		}
		return n.Query, nil
	}
	query := &pg.SelectStmt{
		FromClause: []*pg.Node{{Node: &pg.Node_RangeVar{RangeVar: n.Relation}}},
		Op:         pg.SetOperation_SETOP_NONE, LimitOption: pg.LimitOption_LIMIT_OPTION_DEFAULT,
	}
	columns := names(n.Attlist)
	err := s.inScope(func(sc *scope) error {
		r, err := sc.find(nameOf(n.Relation))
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
		query.TargetList = append(query.TargetList, pg.MakeResTargetNodeWithVal(pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode(name)}, -1), -1))
	}
	return &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: query}}, err
}

// unloader turns rows into COPY data, reusing its buffers.
type unloader struct {
	session      *Session
	format       *copyformat.Format
	result       *result
	fields       [][]byte
	values, line []byte
}

func (u *unloader) send(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	return u.session.client.CopyOut(data)
}

func (u *unloader) sendRows(c *types.Chunk) error {
	columns, c, err := u.result.display(Formats{u.format.Kind == copyformat.Binary}, c)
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
				u.values = types.AppendText(u.values, columns[i].Type, vector.Datum(row), u.session.settings.zone)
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
