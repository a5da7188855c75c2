// Package settings describes the parameters of SET, SHOW and ALTER SYSTEM, and parses their values.
package settings

import (
	"math"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// Scope says what can change a setting.
type Scope uint8

// The scopes. ALTER SYSTEM on a SessionScope setting gives new sessions their default.
const (
	SessionScope Scope = iota
	SystemScope
	FixedScope
)

// Setting describes one parameter of SET, SHOW and ALTER SYSTEM.
type Setting struct {
	Name        string
	Aliases     []string
	Default     string
	Description string
	Scope       Scope
	// NoEffect settings are accepted for the sake of other systems' clients and scripts.
	NoEffect bool
	// Reported settings are sent to the client whenever they change.
	Reported bool
	// List settings take several values, which are quoted like identifiers if Quoted.
	List, Quoted bool

	form form
}

// The settings that code reads.
const (
	ApplicationName         = "application_name"
	BackfillRateLimit       = "backfill_rate_limit"
	BackgroundDDL           = "background_ddl"
	ClientMinMessages       = "client_min_messages"
	CurrentDatabase         = "database"
	CheckFunctionBodies     = "check_function_bodies"
	DefaultConflictAction   = "default_conflict_action"
	DefaultDeferrable       = "default_transaction_deferrable"
	DefaultIsolation        = "default_transaction_isolation"
	DefaultReadOnly         = "default_transaction_read_only"
	EnableIndexSelection    = "enable_index_selection"
	FormatDefaults          = "format_defaults"
	IdleInTransaction       = "idle_in_transaction_session_timeout"
	ImplicitFlush           = "implicit_flush"
	IsSuperuser             = "is_superuser"
	Role                    = "role"
	SessionAuthorization    = "session_authorization"
	SearchPath              = "search_path"
	ServerVersion           = "server_version"
	SourceRateLimit         = "source_rate_limit"
	StatementTimeout        = "statement_timeout"
	StreamingMaxParallelism = "streaming_max_parallelism"
	StreamingParallelism    = "streaming_parallelism"
	TimeZone                = "TimeZone"
	LockTimeout             = "lock_timeout"
	TransactionIsolation    = "transaction_isolation"
	TransactionIsDeferrable = "transaction_deferrable"
	TransactionIsReadOnly   = "transaction_read_only"
	QueryMode               = "query_mode"
	VisibilityMode          = "visibility_mode"
)

// TransactionModes are the settings that last for one transaction.
var TransactionModes = []string{TransactionIsolation, TransactionIsReadOnly, TransactionIsDeferrable}

// FormatRevisions has the value of format_defaults for each catalog.Revision.
var FormatRevisions = []string{catalog.FirstRelease: "first_release", catalog.NamedUnits: "named_units"}

// MessageLevels are the values of client_min_messages, least severe first.
var MessageLevels = []string{"debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "notice", "warning", "error"}

// All lists every setting, sorted by name.
var All = sortSettings(append(postgresTuning(), []*Setting{
	{Name: ImplicitFlush, Aliases: []string{"rw_implicit_flush"}, Default: "false", form: trueFalse, Description: "Whether a write returns only once every view shows it."},
	{Name: CheckFunctionBodies, Default: "on", form: onOff, Description: "Whether all that a new function's body names must exist already."},
	{Name: DefaultConflictAction, Default: "error", form: oneOf("error", "overwrite"), Description: "What a new table with no ON CONFLICT clause does with a key that is taken."},
	{Name: FormatDefaults, Default: FormatRevisions[catalog.NamedUnits], form: oneOf(FormatRevisions...), Description: "Whose defaults the formats of new sources, sinks and webhooks have."},
	{Name: QueryMode, Default: "auto", form: oneOf("auto", "local", "distributed"), Description: "Where batch queries run: on the frontend, on the compute nodes, or with auto by how much they scan."},
	{Name: VisibilityMode, Default: "default", form: oneOf("default", "all", "checkpoint"), Description: "With checkpoint, a query outside a transaction reads the last committed epoch without waiting."},
	{Name: EnableIndexSelection, Default: "true", form: trueFalse, Description: "Whether the planner reads indexes in place of their relations."},
	{Name: CurrentDatabase, Default: catalog.DefaultDatabase, form: anyText, Description: "The session's database."},
	{Name: StreamingParallelism, Default: "default", form: parallelism, Description: "The actors of each fragment of a new job: n, adaptive, bounded(n) or ratio(r)."},
	parallelismFor("table"), parallelismFor("materialized_view"), parallelismFor("index"), parallelismFor("sink"), parallelismFor("source"),
	{Name: StreamingParallelism + "_for_backfill", Default: "default", form: parallelism, Description: "Overrides a new job's parallelism until its backfill ends."},
	{Name: "max_concurrent_creating_streaming_jobs", Default: "0", Scope: SystemScope, form: integer(0, math.MaxInt32), Description: "The most backfills that run at once; 0 is no limit."},
	{Name: "create_compaction_group_for_mv", Default: "false", form: trueFalse, Description: "Whatever its value, each state table of a view is compacted apart from all others; freshet.state_tables lists them."},
	{Name: StreamingMaxParallelism, Default: "256", form: integer(1, 32768), Description: "The most actors that a fragment of a new job may ever have."},
	{Name: BackgroundDDL, Default: "false", form: trueFalse, Description: "Whether CREATE of a view, index or sink returns before its backfill ends."},
	{Name: BackfillRateLimit, Default: "-1", form: integer(-1, math.MaxInt32), Description: "Rows per second for a new job's backfill; -1 is no limit and 0 pauses."},
	{Name: SourceRateLimit, Default: "-1", form: integer(-1, math.MaxInt32), Description: "Rows per second from a new source; -1 is no limit and 0 pauses."},
	{Name: "sink_rate_limit", Default: "-1", form: only(integer(-1, math.MaxInt32), "-1"), Description: "A sink delivers as fast as its target allows."},
	{Name: "dml_rate_limit", Default: "-1", form: only(integer(-1, math.MaxInt32), "-1"), Description: "Writes are slowed only by a table that falls behind."},
	{Name: "barrier_interval_ms", Default: "1000", Scope: SystemScope, form: integer(1, 3_600_000), Description: "The longest time between checkpoints, in milliseconds."},
	{Name: "commit_interval_ms", Default: "0", Scope: SystemScope, form: integer(0, 1000), Description: "The least time between entries of the commit log, in milliseconds. More saves requests, and makes writes wait."},
	{Name: "batch_expr_strict_mode", Default: "true", form: only(trueFalse, "true"), Description: "A failing expression fails its query."},

	{Name: ApplicationName, Reported: true, form: anyText, Description: "The name that the client gave itself."},
	{Name: ClientMinMessages, Default: "notice", form: oneOf(MessageLevels...), Description: "The least severe message that is sent to the client."},
	{Name: SearchPath, Default: `"$user", public`, List: true, Quoted: true, Reported: true, form: nameList, Description: "The schemas in which unqualified names are looked up."},
	{Name: StatementTimeout, Default: "0", form: duration, Description: "How long a statement may run; 0 is no limit."},
	{Name: IdleInTransaction, Default: "0", form: duration, Description: "How long a session may idle in a transaction before it is ended; 0 is no limit."},
	{Name: TimeZone, Default: "UTC", Reported: true, form: zone, Description: "The time zone in which timestamps are read and shown."},
	{Name: DefaultIsolation, Default: "read committed", form: isolation, Description: "The isolation level of new transactions."},
	{Name: DefaultReadOnly, Default: "off", Reported: true, form: onOff, Description: "Whether new transactions are read-only."},
	{Name: LockTimeout, Default: "0", form: duration, Description: "How long a statement may wait for a lock. 0 is no limit."},
	{Name: TransactionIsolation, Default: "read committed", form: isolation, Description: "The isolation level of this transaction."},
	{Name: TransactionIsReadOnly, Default: "off", form: onOff, Description: "Whether this transaction is read-only."},
	{Name: "bytea_output", Default: "hex", form: only(oneOf("hex", "escape"), "hex"), Description: "The text form of bytea."},
	{Name: "client_encoding", Default: "UTF8", Reported: true, form: encoding, Description: "The client's character set."},
	{Name: "DateStyle", Default: "ISO, MDY", List: true, Reported: true, form: dateStyle, Description: "The text form of dates and times."},
	{Name: "extra_float_digits", Default: "1", form: only(integer(-15, 3), "1", "2", "3"), Description: "Floats are shown in their shortest exact form."},
	{Name: "IntervalStyle", Default: "postgres", Reported: true, form: only(oneOf("postgres", "postgres_verbose", "sql_standard", "iso_8601"), "postgres"), Description: "The text form of intervals."},
	{Name: Role, Default: "none", form: anyText, Description: "The current role."},
	{Name: SessionAuthorization, Default: catalog.RootUser, Reported: true, form: anyText, Description: "The session's user."},
	{Name: "standard_conforming_strings", Default: "on", Reported: true, form: only(onOff, "on"), Description: "Backslashes in ordinary strings are literal."},

	{Name: ServerVersion, Default: "16.0", Scope: FixedScope, Reported: true, Description: "The version of PostgreSQL whose answers are given."},
	{Name: "server_version_num", Default: "160000", Scope: FixedScope, Description: "server_version as an integer."},
	{Name: "server_encoding", Default: "UTF8", Scope: FixedScope, Reported: true, Description: "The character set of stored text."},
	{Name: "integer_datetimes", Default: "on", Scope: FixedScope, Reported: true, Description: "Times are held as integers."},
	{Name: "in_hot_standby", Default: "off", Scope: FixedScope, Reported: true, Description: "Every frontend takes writes."},
	{Name: IsSuperuser, Default: "on", Scope: FixedScope, Reported: true, Description: "Whether the user is a superuser."},
	{Name: "lc_collate", Default: "C", Scope: FixedScope, Description: "Text sorts by its bytes."},
	{Name: "lc_ctype", Default: "C.UTF-8", Scope: FixedScope, Description: "The rules of letter case."},
	{Name: "max_identifier_length", Default: "63", Scope: FixedScope, Description: "The longest name, in bytes."},
	{Name: "max_index_keys", Default: "32", Scope: FixedScope, Description: "The number of index keys that clients should expect at most."},

	postgres("transaction_timeout", "0", oneOf("0")), // pg_dump 17 and later turn it off
	postgres("default_table_access_method", "heap", anyText),
	postgres("default_tablespace", "", anyText),
	postgres(DefaultDeferrable, "off", onOff),
	postgres("default_with_oids", "off", only(onOff, "off")),
	postgres("escape_string_warning", "on", onOff),
	postgres("lc_messages", "C", anyText),
	postgres("row_security", "on", onOff),
	postgres("synchronous_commit", "on", oneOf("on", "off", "local", "remote_write", "remote_apply")),
	postgres(TransactionIsDeferrable, "off", onOff),
	postgres("xmloption", "content", oneOf("content", "document")),

	risingWave("batch_parallelism", "0", integer(0, math.MaxInt32)),
	risingWave("dml_wait_persistence", "false", trueFalse),
	risingWave("enable_locality_backfill", "false", trueFalse),
	risingWave("enable_two_phase_agg", "true", trueFalse),
	risingWave("force_two_phase_agg", "false", trueFalse),
	risingWave("locality_backfill_mode", "auto", anyText),
	risingWave("sink_decouple", "default", anyText),
	risingWave("streaming_enable_delta_join", "false", trueFalse),
	risingWave("streaming_enable_unaligned_join", "false", trueFalse),
	risingWave("streaming_use_snapshot_backfill", "true", trueFalse),
	risingWave("unsafe_enable_storage_retention_for_non_append_only_tables", "false", trueFalse),
	risingWave("upsert_dml", "false", trueFalse),
	{Name: "checkpoint_frequency", Default: "1", Scope: SystemScope, NoEffect: true, form: integer(1, math.MaxInt32), Description: "Every barrier is a checkpoint."},
}...))

func parallelismFor(kind string) *Setting {
	return &Setting{
		Name: StreamingParallelism + "_for_" + kind, Default: "default", form: parallelism,
		Description: "Overrides streaming_parallelism for a new " + strings.ReplaceAll(kind, "_", " ") + ".",
	}
}

func postgres(name, value string, f form) *Setting {
	return &Setting{Name: name, Default: value, form: f, NoEffect: true, Description: "A PostgreSQL setting."}
}

func risingWave(name, value string, f form) *Setting {
	return &Setting{Name: name, Aliases: []string{"rw_" + name}, Default: value, form: f, NoEffect: true, Description: "A RisingWave setting."}
}

func sortSettings(all []*Setting) []*Setting {
	slices.SortFunc(all, func(a, b *Setting) int { return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) })
	return all
}

var settingsByName = func() map[string]*Setting {
	byName := map[string]*Setting{}
	for _, s := range All {
		byName[s.Name], byName[strings.ToLower(s.Name)] = s, s
		for _, alias := range s.Aliases {
			byName[alias] = s
		}
	}
	return byName
}()

// Find returns the setting with a name or alias, in any letter case.
func Find(name string) (*Setting, error) {
	if s := settingsByName[name]; s != nil {
		return s, nil
	}
	if s := settingsByName[strings.ToLower(name)]; s != nil {
		return s, nil
	}
	names := make([]string, len(All))
	for i, s := range All {
		names[i] = s.Name
	}
	err := sqlerr.New(sqlerr.UndefinedObject, "unrecognized configuration parameter %q", name)
	if near := Closest(name, names); near != "" {
		return nil, err.WithHint("Perhaps you meant %q.", near)
	}
	return nil, err.WithHint("SHOW ALL lists the settings.")
}

// Custom returns an application's own setting, which is any name with a dot; or nil.
func Custom(name string) *Setting {
	if !strings.Contains(name, ".") {
		return nil
	}
	return &Setting{Name: strings.ToLower(name), form: anyText}
}

// Parse checks a value and returns it in the form that SHOW gives.
func (s *Setting) Parse(value string) (string, error) {
	if s.Scope == FixedScope {
		return "", sqlerr.New(sqlerr.CannotChangeParameter, "parameter %q cannot be changed", s.Name)
	}
	shown, outcome := s.form.parse(value)
	switch outcome {
	case invalid:
		return "", sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for parameter %q: %q", s.Name, value).
			WithHint("Accepted: %s.", s.form.accepted)
	case unsupported:
		return "", sqlerr.Unsupported("%s = %q", s.Name, value).WithHint("Accepted: %s.", s.form.accepted)
	}
	return shown, nil
}

// Summary is the description that SHOW ALL gives.
func (s *Setting) Summary() string {
	if s.NoEffect {
		return s.Description + " It has no effect."
	}
	return s.Description
}
