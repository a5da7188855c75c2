package system

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/resolve"
)

// absent lists the catalogs of things that Freshet does not have. Clients join them all the same.
var absent = []*relation{
	empty(826, "pg_default_acl", "oid oid, defaclrole oid, defaclnamespace oid, defaclobjtype char, defaclacl text[]"),
	empty(2224, "pg_sequence", "seqrelid oid, seqtypid oid, seqstart int8, seqincrement int8, seqmax int8, seqmin int8, seqcache int8, seqcycle bool"),
	empty(2328, "pg_foreign_data_wrapper", "oid oid, fdwname name, fdwowner oid, fdwhandler oid, fdwvalidator oid, fdwacl text[], fdwoptions text[]"),
	empty(2607, "pg_conversion", `oid oid, conname name, connamespace oid, conowner oid, conforencoding int4, contoencoding int4,
		conproc regproc, condefault bool`),
	empty(2611, "pg_inherits", "inhrelid oid, inhparent oid, inhseqno int4, inhdetachpending bool"),
	empty(2616, "pg_opclass", `oid oid, opcmethod oid, opcname name, opcnamespace oid, opcowner oid, opcfamily oid, opcintype oid,
		opcdefault bool, opckeytype oid`),
	empty(2617, "pg_operator", `oid oid, oprname name, oprnamespace oid, oprowner oid, oprkind char, oprcanmerge bool, oprcanhash bool,
		oprleft oid, oprright oid, oprresult oid, oprcom oid, oprnegate oid, oprcode regproc, oprrest regproc, oprjoin regproc`),
	empty(2618, "pg_rewrite", "oid oid, rulename name, ev_class oid, ev_type char, ev_enabled char, is_instead bool, ev_qual text, ev_action text"),
	empty(2620, "pg_trigger", `oid oid, tgrelid oid, tgparentid oid, tgname name, tgfoid oid, tgtype int2, tgenabled char, tgisinternal bool,
		tgconstrrelid oid, tgconstrindid oid, tgconstraint oid, tgdeferrable bool, tginitdeferred bool, tgnargs int2, tgattr int2vector,
		tgargs bytea, tgqual text, tgoldtable name, tgnewtable name`),
	empty(2964, "pg_db_role_setting", "setdatabase oid, setrole oid, setconfig text[]"),
	empty(3079, "pg_extension", `oid oid, extname name, extowner oid, extnamespace oid, extrelocatable bool, extversion text,
		extconfig oid[], extcondition text[]`),
	empty(3256, "pg_policy", "oid oid, polname name, polrelid oid, polcmd char, polpermissive bool, polroles oid[], polqual text, polwithcheck text"),
	empty(3350, "pg_partitioned_table", `partrelid oid, partstrat char, partnatts int2, partdefid oid, partattrs int2vector,
		partclass oidvector, partcollation oidvector, partexprs text`),
	empty(3381, "pg_statistic_ext", `oid oid, stxrelid oid, stxname name, stxnamespace oid, stxowner oid, stxstattarget int4,
		stxkeys int2vector, stxkind char[], stxexprs text`),
	empty(3456, "pg_collation", `oid oid, collname name, collnamespace oid, collowner oid, collprovider char, collisdeterministic bool,
		collencoding int4, collcollate text, collctype text, colliculocale text, collicurules text, collversion text`),
	empty(3466, "pg_event_trigger", "oid oid, evtname name, evtevent name, evtowner oid, evtfoid oid, evtenabled char, evttags text[]"),
	empty(3501, "pg_enum", "oid oid, enumtypid oid, enumsortorder float4, enumlabel name"),
	empty(3541, "pg_range", "rngtypid oid, rngsubtype oid, rngmultitypid oid, rngcollation oid, rngsubopc oid, rngcanonical regproc, rngsubdiff regproc"),
	empty(6104, "pg_publication", `oid oid, pubname name, pubowner oid, puballtables bool, pubinsert bool, pubupdate bool, pubdelete bool,
		pubtruncate bool, pubviaroot bool`),
	empty(6106, "pg_publication_rel", "oid oid, prpubid oid, prrelid oid, prqual text, prattrs int2vector"),
	empty(6237, "pg_publication_namespace", "oid oid, pnpubid oid, pnnspid oid"),
	empty(12048, "pg_sequences", `schemaname name, sequencename name, sequenceowner name, data_type regtype, start_value int8,
		min_value int8, max_value int8, increment_by int8, cycle bool, cache_size int8, last_value int8`),
	empty(12073, "pg_locks", `locktype text, database oid, relation oid, page int4, tuple int2, virtualxid text, transactionid oid,
		classid oid, objid oid, objsubid int2, virtualtransaction text, pid int4, mode text, granted bool, fastpath bool, waitstart timestamptz`),

	declare(13110, resolve.InformationSchema, "referential_constraints", `constraint_catalog name, constraint_schema name, constraint_name name,
		unique_constraint_catalog name, unique_constraint_schema name, unique_constraint_name name, match_option varchar,
		update_rule varchar, delete_rule varchar`, nil),
	declare(13111, resolve.InformationSchema, "check_constraints", "constraint_catalog name, constraint_schema name, constraint_name name, check_clause varchar", nil),
	declare(13112, resolve.InformationSchema, "sequences", `sequence_catalog name, sequence_schema name, sequence_name name, data_type varchar,
		numeric_precision int4, numeric_precision_radix int4, numeric_scale int4, start_value varchar, minimum_value varchar,
		maximum_value varchar, increment varchar, cycle_option varchar`, nil),
}

func empty(id catalog.ID, name, columns string) *relation {
	return declare(id, resolve.PgCatalog, name, columns, nil)
}
