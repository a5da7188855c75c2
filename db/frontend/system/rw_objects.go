package system

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/types"
)

// objectRelations are the relations of rw_catalog that describe what users have declared.
var objectRelations = []*relation{
	rwDatabases, rwSchemas, rwRelations, rwSystemTables, rwTables, rwMaterializedViews, rwViews, rwIndexes, rwSources, rwSinks, rwSecrets,
	rwFunctions, rwColumns, rwDepend, rwTableStats, rwSubscriptions,
}

// Lists of columns that recur.
const (
	aclColumn    = ", acl varchar[] = @grants"
	ownedColumns = ", schema_id int4, owner int4 = @owner, definition varchar"
	stampColumns = `, initialized_at timestamptz, created_at timestamptz, initialized_at_cluster_version varchar,
		created_at_cluster_version varchar`
)

// stamps returns the values of stampColumns. Both times are when the statement began.
func (c *Context) stamps(r *catalog.Relation, more ...types.Datum) []types.Datum {
	at, version := integer(r.CreatedMicros), text(r.CreatedVersion)
	if c.Snapshot.Creating(r.ID) {
		return append([]types.Datum{at, null, version, null}, more...)
	}
	return append([]types.Datum{at, at, version, version}, more...)
}

func row(values ...types.Datum) []types.Datum { return values }

var rwDatabases = declare(13200, resolve.RwCatalog, "rw_databases", "id int4, name varchar, owner int4 = @owner"+aclColumn+
	", resource_group varchar, barrier_interval_ms int4 = null, checkpoint_frequency int8 = null",
	func(c *Context, emit emitter) {
		for _, d := range c.Catalog.Databases {
			emit(integer(d.ID), text(d.Name), text(catalog.DefaultResourceGroup))
		}
	})

var rwSchemas = declare(13201, resolve.RwCatalog, "rw_schemas", "id int4, name varchar, owner int4 = @owner"+aclColumn,
	func(c *Context, emit emitter) {
		for _, s := range c.Names.Schemas() {
			emit(integer(s.ID), text(s.Name))
		}
	})

var rwRelations = declare(13203, resolve.RwCatalog, "rw_relations", "id int4, name varchar, relation_type varchar"+ownedColumns+aclColumn,
	func(c *Context, emit emitter) {
		for _, r := range c.Names.Relations() {
			emit(integer(r.ID), text(r.Name), text(relationTypes[r.Kind]), integer(r.Schema), textOrNull(r.Definition))
		}
	})

var relationTypes = map[catalog.Kind]string{
	catalog.Table: "table", catalog.Source: "source", catalog.View: "view", catalog.MaterializedView: "materialized view",
	catalog.Index: "index", catalog.Sink: "sink", catalog.Subscription: "subscription", catalog.System: "system table",
}

var rwSystemTables = declare(13204, resolve.RwCatalog, "rw_system_tables", "id int4, name varchar"+ownedColumns+" = null"+aclColumn,
	func(_ *Context, emit emitter) {
		for _, r := range Relations {
			emit(integer(r.ID), text(r.Name), integer(r.Schema))
		}
	})

var rwTables = declare(13205, resolve.RwCatalog, "rw_tables",
	"id int4, name varchar"+ownedColumns+", append_only bool, refreshable bool = f"+aclColumn+stampColumns,
	func(c *Context, emit emitter) {
		for _, r := range c.userRelations(catalog.Table) {
			emit(append(row(integer(r.ID), text(r.Name), integer(r.Schema), text(r.Definition), boolean(r.AppendOnly)), c.stamps(r)...)...)
		}
	})

var rwMaterializedViews = declare(13206, resolve.RwCatalog, "rw_materialized_views",
	"id int4, name varchar, schema_id int4, schema_name varchar, owner int4 = @owner, definition varchar, append_only bool"+
		aclColumn+stampColumns+", background_ddl bool, status varchar",
	func(c *Context, emit emitter) {
		for _, r := range c.userRelations(catalog.MaterializedView) {
			emit(append(row(integer(r.ID), text(r.Name), integer(r.Schema), c.schemaOf(r), text(r.Definition), boolean(r.AppendOnly)),
				c.stamps(r, boolean(r.Job.Background), either(c.Snapshot.Creating(r.ID), "Creating", "Created"))...)...)
		}
	})

var rwViews = declare(13207, resolve.RwCatalog, "rw_views",
	"id int4, name varchar"+ownedColumns+aclColumn+", created_at timestamptz, created_at_cluster_version varchar",
	func(c *Context, emit emitter) {
		for _, r := range c.userRelations(catalog.View) {
			emit(integer(r.ID), text(r.Name), integer(r.Schema), text(r.Definition), integer(r.CreatedMicros), text(r.CreatedVersion))
		}
	})

var rwIndexes = declare(13208, resolve.RwCatalog, "rw_indexes",
	"id int4, name varchar, primary_table_id int4, key_columns int2[], include_columns int2[]"+ownedColumns+aclColumn+stampColumns+", background_ddl bool",
	func(c *Context, emit emitter) {
		for _, r := range c.userRelations(catalog.Index) {
			x, _ := c.index(r.ID)
			keys, included := x.parts()
			emit(append(row(integer(r.ID), text(r.Name), integer(x.on.ID), integerArray(x.numbers(keys)), integerArray(x.numbers(included)),
				integer(r.Schema), text(r.Definition)), c.stamps(r, boolean(r.Job.Background))...)...)
		}
	})

// rwSources also lists the tables that have a connector, each as its own associated table.
var rwSources = declare(13209, resolve.RwCatalog, "rw_sources", `id int4, name varchar, schema_id int4, owner int4 = @owner, connector varchar,
	columns varchar[], format varchar, row_encode varchar, append_only bool, associated_table_id int4, connection_id int4 = null,
	definition varchar`+aclColumn+stampColumns+", is_shared bool = f, connector_props jsonb, format_encode_options jsonb",
	func(c *Context, emit emitter) {
		for _, r := range c.userRelations(catalog.Source, catalog.Table) {
			from := r.Connector
			if from == nil {
				continue
			}
			var names []string
			for _, column := range attributes(r) {
				names = append(names, column.Name)
			}
			table := null
			if r.Kind == catalog.Table {
				table = integer(r.ID)
			}
			emit(append(row(integer(r.ID), text(r.Name), integer(r.Schema), upper(from.Name), textList(names), upper(from.Format), upper(from.Encode),
				boolean(r.AppendOnly), table, text(r.Definition)), c.stamps(r, optionsJSON(from.Options), optionsJSON(from.EncodeOptions))...)...)
		}
	})

var rwSinks = declare(13210, resolve.RwCatalog, "rw_sinks", `id int4, name varchar, schema_id int4, owner int4 = @owner, connector varchar,
	sink_type varchar, connection_id int4 = null, definition varchar, target_table_name varchar`+aclColumn+stampColumns+
	", background_ddl bool, connector_props jsonb, format_encode_options jsonb",
	func(c *Context, emit emitter) {
		for _, r := range c.userRelations(catalog.Sink) {
			to, table, appends := r.Connector, null, r.AppendOnly
			if delivery := r.Delivery; delivery != nil {
				appends = delivery.Key == nil
				if delivery.Table != 0 {
					table = text(c.Catalog.Relation(delivery.Table).Name)
				}
			}
			emit(append(row(integer(r.ID), text(r.Name), integer(r.Schema), upper(to.Name), either(appends, "SINK_TYPE_APPEND_ONLY", "SINK_TYPE_UPSERT"),
				text(r.Definition), table), c.stamps(r, boolean(r.Job.Background), optionsJSON(to.Options), optionsJSON(to.EncodeOptions))...)...)
		}
	})

func upper(s string) types.Datum { return textOrNull(strings.ToUpper(s)) }

// optionsJSON gives each option in RisingWave's form, {"name": {"type": "plaintext", "value": "..."}}.
func optionsJSON(options map[string]string) types.Datum {
	object := map[string]map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		object[name] = map[string]string{"type": "plaintext", "value": options[name]}
	}
	encoded, err := json.Marshal(object)
	if err == nil {
		encoded, err = types.ParseJSON(nil, encoded)
	}
	if err != nil {
		panic("system: options do not make JSON: " + err.Error())
	}
	return types.Datum{Bytes: encoded}
}

var rwFunctions = declare(13211, resolve.RwCatalog, "rw_functions", `id int4, name varchar, schema_id int4, owner int4 = @owner, type varchar = Scalar,
	arg_type_ids int4[], return_type_id int4, language varchar = sql, link varchar = null`+aclColumn,
	func(c *Context, emit emitter) {
		for _, f := range c.userFunctions() {
			emit(integer(f.ID), text(f.Name), integer(f.Schema), argumentOIDs(f), integer(f.Returns.OID()))
		}
	})

var rwColumns = declare(13212, resolve.RwCatalog, "rw_columns", `relation_id int4, name varchar, position int4, is_hidden bool, is_primary_key bool,
	is_distribution_key bool, is_generated bool, is_nullable bool, generation_expression varchar, data_type varchar, type_oid int4,
	type_len int2, udt_type varchar`,
	func(c *Context, emit emitter) {
		for _, r := range c.Names.Relations() {
			position := 0
			for i, column := range r.Columns {
				if column.Dropped {
					continue
				}
				position++
				t, key := column.Type, slices.IndexFunc(r.Layout.Key, func(k types.SortKey) bool { return k.Column == i })
				emit(integer(r.ID), text(column.Name), integer(position), boolean(column.Hidden), boolean(key >= 0 && r.Layout.Unique),
					boolean(key >= 0 && key < r.Layout.Distribution), boolean(column.Generated != nil), boolean(!column.NotNull),
					generationSQL(r, &column), text(t.String()), integer(t.OID()), integer(int(t.Size())), text(typeName(t)))
			}
		}
	})

var rwDepend = declare(13213, resolve.RwCatalog, "rw_depend", "objid int4, refobjid int4",
	func(c *Context, emit emitter) {
		c.dependencies(func(dependant, on catalog.ID) {
			if sink := c.Catalog.Relation(dependant); sink != nil && sink.Delivery != nil && sink.Delivery.Table == on {
				dependant, on = on, dependant // here the arrows follow the rows
			}
			emit(integer(dependant), integer(on))
		})
	})

// rwTableStats has no separate figure for keys, so all the stored bytes count as values.
var rwTableStats = declare(13214, resolve.RwCatalog, "rw_table_stats", "id int4, total_key_count int8, total_key_size int8 = 0, total_value_size int8",
	func(c *Context, emit emitter) {
		for _, r := range c.userRelations(catalog.Table, catalog.MaterializedView, catalog.Index) {
			emit(integer(r.ID), integer(int64(c.Snapshot.EstimateRows(r.ID))), integer(c.storedBytes(r.ID)))
		}
	})
