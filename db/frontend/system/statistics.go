package system

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/resolve"
)

// statisticsRelations have a row for each table or index. Freshet counts no scans or blocks, so those
// are 0, as in a PostgreSQL with track_counts off.
var statisticsRelations = []*relation{
	tableStatistics(12146, "pg_stat_all_tables"),
	tableStatistics(12161, "pg_stat_user_tables"),
	tableBlocks(12170, "pg_statio_all_tables"),
	tableBlocks(12179, "pg_statio_user_tables"),
	indexStatistics(12183, "pg_stat_all_indexes", indexScanColumns),
	indexStatistics(12192, "pg_stat_user_indexes", indexScanColumns),
	indexStatistics(12196, "pg_statio_all_indexes", indexBlockColumns),
	indexStatistics(12205, "pg_statio_user_indexes", indexBlockColumns),
}

const (
	indexScanColumns  = "idx_scan int8 = 0, last_idx_scan timestamptz = null, idx_tup_read int8 = 0, idx_tup_fetch int8 = 0"
	indexBlockColumns = "idx_blks_read int8 = 0, idx_blks_hit int8 = 0"
)

// asCounted gives the three columns that say which table the figures are about.
func (c *Context) asCounted(r *catalog.Relation) row {
	return row{{"relid", integer(r.ID)}, {"schemaname", c.schemaOf(r)}, {"relname", text(r.Name)}}
}

func tableStatistics(id catalog.ID, name string) *relation {
	return declare(id, resolve.PgCatalog, name, `relid oid, schemaname name, relname name, n_live_tup int8, n_dead_tup int8 = 0,
		seq_scan int8 = 0, seq_tup_read int8 = 0, idx_scan int8 = 0, idx_tup_fetch int8 = 0, n_tup_ins int8 = 0, n_tup_upd int8 = 0,
		n_tup_del int8 = 0, n_tup_hot_upd int8 = 0, n_mod_since_analyze int8 = 0, last_vacuum timestamptz = null,
		last_autovacuum timestamptz = null, last_analyze timestamptz = null, last_autoanalyze timestamptz = null,
		vacuum_count int8 = 0, autovacuum_count int8 = 0, analyze_count int8 = 0, autoanalyze_count int8 = 0`,
		func(c *Context, emit emitter) {
			for _, r := range c.userRelations(catalog.Table, catalog.MaterializedView) {
				emit(c.asCounted(r), row{{"n_live_tup", integer(int64(c.Snapshot.EstimateRows(r.ID)))}})
			}
		})
}

func tableBlocks(id catalog.ID, name string) *relation {
	return declare(id, resolve.PgCatalog, name, `relid oid, schemaname name, relname name, heap_blks_read int8 = 0, heap_blks_hit int8 = 0,
		idx_blks_read int8 = 0, idx_blks_hit int8 = 0, toast_blks_read int8 = null, toast_blks_hit int8 = null,
		tidx_blks_read int8 = null, tidx_blks_hit int8 = null`,
		func(c *Context, emit emitter) {
			for _, r := range c.userRelations(catalog.Table, catalog.MaterializedView) {
				emit(c.asCounted(r))
			}
		})
}

func indexStatistics(id catalog.ID, name, figures string) *relation {
	return declare(id, resolve.PgCatalog, name, "relid oid, indexrelid oid, schemaname name, relname name, indexrelname name, "+figures,
		func(c *Context, emit emitter) {
			for _, x := range c.indexes() {
				emit(c.asCounted(x.on), row{{"indexrelid", integer(x.ID)}, {"indexrelname", text(x.Name)}})
			}
		})
}
