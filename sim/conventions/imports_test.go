package conventions

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

// layers orders the folders from the lowest up. A package belongs to the longest folder that it lies
// in, and may import only from that folder and from lower lines. Tests may import anything.
var layers = [][]string{
	{"storage"},
	{"db/env", "db/invariant", "db/sqlerr"},
	{"db/codec", "db/memory", "db/rpc", "db/types"},
	{"db/changes", "db/expr", "db/spill", "db/sql/plan", "db/catalog"},
	{"db/access", "db/constraint", "db/eventtime", "db/rowstore", "db/settings"},
	{"db/connector", "db/sql"},
	{"db/batch", "db/cluster", "db/stream"},
	{"db/follow", "db/transfer"},
	{"db/backup", "db/cdc", "db/compactor", "db/compute", "db/deliver", "db/discovery", "db/frontend", "db/meta"},
	{"db/node"},
	{"db/verify", "db/testkit", "db/transfer/transfertest"},
	{"pgserver"},
	{"slt"},
	{"fuzz"},
	{"sim"},
	{"console"},
	{"cmd"},
}

// peers are the imports within a line of layers. A plan holds expressions, and so does the catalog.
// The window functions read their frames from the plan.
var peers = map[string][]string{
	"db/catalog":  {"db/expr"},
	"db/sql/plan": {"db/expr", "db/catalog"},
	"db/expr":     {"db/sql/plan"},
}

// A ban keeps the packages in one folder from others that the layers would allow.
type ban struct {
	from   string
	to     []string
	except []string
	why    string
}

var connectors = []string{
	"db/connector/blackhole", "db/connector/datagen", "db/connector/files", "db/connector/kafka",
	"db/connector/postgres", "db/connector/pubnub", "db/connector/table",
}

var bans = []ban{
	{"db", connectors, append([]string{"db/connector/registry"}, connectors...), "only the registry knows which connectors there are"},
	{"db/meta", []string{"db/connector"}, nil, "the leader reaches no outside system"},
	{"db/meta", []string{"db/sql/bind", "db/sql/define", "db/sql/optimize", "db/sql/parse", "db/cluster/client"}, nil, "the leader runs no SQL"},
	{"db", []string{"db/sql/refusal", "db/sql/pgtree", "db/sql/columnlist"}, []string{"db/sql/bind", "db/sql/define", "db/sql/pgtree", "db/sql/columnlist"}, "only bind and define catch a refusal"},
	{"db/cluster/client", []string{"db/changes", "db/rowstore"}, nil, "reading rows belongs to db/cluster/snapshot"},
	{"db/frontend/resolve", []string{"db/frontend/system"}, nil, "names are resolved below the system relations"},
	{"db/frontend/overview", []string{"db/frontend"}, nil, "it knows jobs, and nothing of sessions or SQL"},
	{"db/node", []string{"db/frontend"}, nil, "pgserver/process joins the frontend to a node"},
	{"pgserver", []string{"db/node", "db/connector"}, []string{"pgserver/process"}, "the protocol holds no process wiring"},
	{"sim", []string{"db/cluster/client", "db/cluster/snapshot", "db/frontend/system"}, []string{"sim/record"}, "the simulator asks as a client would"},
	{"console", []string{"sim"}, []string{"console/replay"}, "only a replay needs the simulator"},
	{"console/monitor", []string{"console/ui"}, nil, "the data layer draws nothing"},
	{"", []string{"db/testkit", "db/cluster/statetest", "db/meta/term/termtest", "db/transfer/transfertest", "sim/drill"}, []string{"db/meta/term/termtest"}, "it is for tests"},
}

func withinAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return within(path, folder) })
}

// layerOf returns the folder that a package belongs to, and the number of its line.
func layerOf(path string) (home string, line int) {
	for i, folders := range layers {
		for _, folder := range folders {
			if within(path, folder) && len(folder) > len(home) {
				home, line = folder, i
			}
		}
	}
	return home, line
}

// objection says why one package may not import another, or "".
func objection(from, to string) string {
	for _, b := range bans {
		if (b.from == "" || within(from, b.from)) && withinAny(to, b.to) && !withinAny(from, b.except) {
			return b.why
		}
	}
	fromHome, fromLine := layerOf(from)
	toHome, toLine := layerOf(to)
	if fromHome != toHome && toLine >= fromLine && !slices.Contains(peers[fromHome], toHome) {
		return toHome + " is not below " + fromHome
	}
	return ""
}

func TestImportsPointDownwards(t *testing.T) {
	for _, p := range load(t) {
		from := folder(p)
		if home, _ := layerOf(from); home == "" {
			t.Errorf("%s is in no layer: add it to the list", from)
			continue
		}
		for _, path := range slices.Sorted(maps.Keys(p.Imports)) {
			if to, ours := strings.CutPrefix(path, module); ours && objection(from, to) != "" {
				t.Errorf("%s imports %s, but %s", from, to, objection(from, to))
			}
		}
	}
}

func TestWrongImportsAreFound(t *testing.T) {
	for _, wrong := range [][2]string{
		{"storage", "db/env"},
		{"db/backup", "db/meta"},
		{"db/cluster/client", "db/batch/distributed"},
		{"db/meta/schedule", "db/connector/registry"},
		{"db/cdc", "db/connector/postgres"},
		{"db/node/httpserver", "db/frontend/webhook"},
		{"pgserver", "db/node"},
		{"console/monitor", "sim"},
		{"db/sql/plan", "db/sql/optimize"},
	} {
		if objection(wrong[0], wrong[1]) == "" {
			t.Errorf("%s may import %s", wrong[0], wrong[1])
		}
	}
}
