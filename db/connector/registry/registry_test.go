package registry

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
)

func TestOptionsWorkOrAreRefused(t *testing.T) {
	root := t.TempDir()
	files := func(name, value string) *catalog.Connector {
		options := map[string]string{rootOption: root}
		options[name] = value
		return &catalog.Connector{Name: "posix_fs", Options: options, Format: "plain", Encode: "json"}
	}
	for _, c := range []struct {
		connector *catalog.Connector
		want      string
	}{
		{files(refreshOption, "0.5"), "accepted"},
		{files(refreshOption, "0"), "22023"},
		{files(rootOption, ""), "42P17"},
		{files(rootOption, root+"/absent"), "58P01"},
		{files("match_patern", "*"), `22023 Perhaps you meant "match_pattern".`},
		{files(patternOption, "[z-a]"), "22023"},
		{files("compression_format", "gzip"), "0A000"},
		{&catalog.Connector{Name: "posixfs"}, `0A000 Perhaps you meant "posix_fs".`},
		{&catalog.Connector{Name: "posix_fs", Options: map[string]string{rootOption: root}, Format: "plain", Encode: "parquet"}, "0A000"},
	} {
		got := "accepted"
		if err := ValidateSource(env.Real(slog.Default()), &catalog.Relation{Connector: c.connector}); err != nil {
			got = string(sqlerr.From(err).Code) + " " + sqlerr.From(err).Hint
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: got %s, want %s", c.connector, got, c.want)
		}
	}
}
