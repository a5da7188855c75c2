package system

import (
	"slices"
	"strconv"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

var sequenceRelations = []*relation{pgSequence, pgSequences, informationSequences}

var pgSequence = declare(2224, resolve.PgCatalog, "pg_sequence",
	"seqrelid oid, seqtypid oid, seqstart int8, seqincrement int8, seqmax int8, seqmin int8, seqcache int8, seqcycle bool",
	func(c *Context, emit emitter) {
		for _, r := range c.userRelations(catalog.Sequence) {
			emit(row{
				{"seqrelid", integer(r.ID)},
				{"seqtypid", integer(r.Counter.Type.OID())},
				{"seqstart", integer(r.Counter.Start)},
				{"seqincrement", integer(r.Counter.Steps.Increment)},
				{"seqmax", integer(r.Counter.Steps.Max)},
				{"seqmin", integer(r.Counter.Steps.Min)},
				{"seqcache", integer(r.Counter.Cache)},
				{"seqcycle", boolean(r.Counter.Steps.Cycle)},
			})
		}
	})

var pgSequences = &relation{
	id: 12048, schema: resolve.PgCatalog, name: "pg_sequences",
	columns: columnsOf(`schemaname name, sequencename name, sequenceowner name, data_type regtype, start_value int8,
		min_value int8, max_value int8, increment_by int8, cycle bool, cache_size int8, last_value int8`),
	rows: func(c *Context, emit emitter) error {
		for _, r := range c.userRelations(catalog.Sequence) {
			last, err := c.lastValue(r.ID)
			if err != nil && !sqlerr.Is(err, sqlerr.InsufficientPrivilege) && !sqlerr.Is(err, sqlerr.UndefinedTable) {
				return err
			}
			emit(row{
				{"schemaname", c.schemaOf(r)},
				{"sequencename", text(r.Name)},
				{"sequenceowner", c.ownerName(r.ID)},
				{"data_type", integer(r.Counter.Type.OID())},
				{"start_value", integer(r.Counter.Start)},
				{"min_value", integer(r.Counter.Steps.Min)},
				{"max_value", integer(r.Counter.Steps.Max)},
				{"increment_by", integer(r.Counter.Steps.Increment)},
				{"cycle", boolean(r.Counter.Steps.Cycle)},
				{"cache_size", integer(r.Counter.Cache)},
				{"last_value", last},
			})
		}
		return nil
	},
}

func digits(n int64) types.Datum { return text(strconv.FormatInt(n, 10)) }

// informationSequences leaves out the sequences of identity columns, as the standard says.
var informationSequences = declare(13112, resolve.InformationSchema, "sequences", `
	sequence_catalog name, sequence_schema name, sequence_name name, data_type varchar, numeric_precision int4,
	numeric_precision_radix int4 = 2, numeric_scale int4 = 0, start_value varchar, minimum_value varchar,
	maximum_value varchar, increment varchar, cycle_option varchar`,
	func(c *Context, emit emitter) {
		for _, r := range c.userRelations(catalog.Sequence) {
			if c.Catalog.IdentityOf(r) != nil || !c.Rights.Has(r.ID, catalog.OnSequence) {
				continue
			}
			emit(row{
				{"sequence_catalog", text(c.Database.Name)},
				{"sequence_schema", c.schemaOf(r)},
				{"sequence_name", text(r.Name)},
				{"data_type", dataType(r.Counter.Type)},
				{"numeric_precision", integer(8 * int(r.Counter.Type.Size()))},
				{"start_value", digits(r.Counter.Start)},
				{"minimum_value", digits(r.Counter.Steps.Min)},
				{"maximum_value", digits(r.Counter.Steps.Max)},
				{"increment", digits(r.Counter.Steps.Increment)},
				{"cycle_option", yesOrNo(r.Counter.Steps.Cycle)},
			})
		}
	})

// identityLetters are the values of pg_attribute.attidentity.
var identityLetters = map[catalog.Identity]string{catalog.IdentityByDefault: "d", catalog.IdentityAlways: "a"}

// identityOf gives the columns of information_schema.columns that describe an identity column.
func (c *Context) identityOf(column *catalog.Column) row {
	generation, start, increment, maximum, minimum, cycles := null, null, null, null, null, false
	if sequence := c.Catalog.Relation(column.IdentitySequence()); sequence != nil {
		steps := sequence.Counter.Steps
		generation = either(column.Identity == catalog.IdentityAlways, "ALWAYS", "BY DEFAULT")
		start, increment = digits(sequence.Counter.Start), digits(steps.Increment)
		maximum, minimum, cycles = digits(steps.Max), digits(steps.Min), steps.Cycle
	}
	return row{
		{"is_identity", yesOrNo(column.Identity != catalog.NoIdentity)},
		{"identity_generation", generation},
		{"identity_start", start},
		{"identity_increment", increment},
		{"identity_maximum", maximum},
		{"identity_minimum", minimum},
		{"identity_cycle", yesOrNo(cycles)},
	}
}

// sequenceRow returns what SELECT from a sequence reads.
func (c *Context) sequenceRow(sequence *catalog.Relation) (*types.Chunk, error) {
	at, logged, err := c.Sequences.PositionOf(sequence)
	rows := types.NewChunk(sequence.Types(), 1)
	rows.AppendRow(types.Insert, []types.Datum{integer(at.Last), integer(logged), boolean(at.Called)})
	return rows, err
}

// lastValue is NULL for a sequence that has given nothing since it was last started.
func (c *Context) lastValue(id catalog.ID) (types.Datum, error) {
	at, _, err := c.Sequences.Position(id)
	if !at.Called {
		return null, err
	}
	return integer(at.Last), nil
}

func sequenceLastValue(c *Context, _ *expr.Expr, args []types.Datum) (types.Datum, error) {
	return c.lastValue(catalog.ID(args[0].Int))
}

func currval(c *Context, _ *expr.Expr, args []types.Datum) (types.Datum, error) {
	value, err := c.Sequences.Current(catalog.ID(args[0].Int))
	return integer(value), err
}

func lastval(c *Context, _ *expr.Expr, _ []types.Datum) (types.Datum, error) {
	value, err := c.Sequences.Last()
	return integer(value), err
}

func setval(c *Context, _ *expr.Expr, args []types.Datum) (types.Datum, error) {
	to := catalog.Position{Last: args[1].Int, Called: len(args) < 3 || args[2].Int != 0}
	return args[1], c.Sequences.Set(catalog.ID(args[0].Int), to)
}

// serialSequence is pg_get_serial_sequence.
func serialSequence(c *Context, call *expr.Expr, args []types.Datum) (types.Datum, error) {
	table, err := c.relationArgument(call.Args[0].Type, args[0])
	if table == nil {
		return null, err
	}
	name := string(args[1].Bytes)
	position := slices.IndexFunc(table.Columns, func(column catalog.Column) bool { return column.Name == name && !column.Dropped })
	if position < 0 {
		return null, sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", name, table.Name)
	}
	for _, sequence := range c.Catalog.OwnedSequences(table.ID) {
		if sequence.Counter.OwnedBy.Column == position {
			return text(c.qualifiedName(sequence)), nil
		}
	}
	return null, nil
}
