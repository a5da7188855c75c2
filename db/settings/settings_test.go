package settings

import (
	"testing"

	"github.com/freshet-db/freshet/db/sqlerr"
)

func TestDefaultsAreShownAsTheyParse(t *testing.T) {
	for _, s := range All {
		if s.Scope == FixedScope {
			continue
		}
		if shown, err := s.Parse(s.Default); err != nil || shown != s.Default {
			t.Errorf("%s: default %q parses as %q, %v", s.Name, s.Default, shown, err)
		}
	}
}

func TestSettingValues(t *testing.T) {
	for _, c := range [][3]string{
		{"RW_IMPLICIT_FLUSH", "on", "true"},
		{"implicit_flush", "maybe", "22023"},
		{"statement_timeout", "120000", "2min"},
		{"statement_timeout", "1.5 s", "1500ms"},
		{"statement_timeout", "-1", "22023"},
		{"statement_timeout", "5 fortnights", "22023"},
		{"streaming_parallelism", "0", "adaptive"},
		{"streaming_parallelism", "-1", "22023"},
		{"timezone", "europe/london", "Europe/London"},
		{"timezone", "-7", "<-07>+07"},
		{"timezone", "5.5", "<+05:30>-05:30"},
		{"timezone", "Mars/Olympus", "22023"},
		{"datestyle", "iso", "ISO, MDY"},
		{"datestyle", "german", "0A000"},
		{"client_encoding", "'utf-8'", "UTF8"},
		{"transaction_isolation", "serializable", "0A000"},
		{"search_path", `a,,b`, "22023"},
		{"server_version", "9", "55P02"},
	} {
		s, err := Find(c[0])
		if err != nil {
			t.Fatal(err)
		}
		got, err := s.Parse(c[1])
		if err != nil {
			got = string(sqlerr.From(err).Code)
		}
		if got != c[2] {
			t.Errorf("%s = %s: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestMisspeltSetting(t *testing.T) {
	_, err := Find("statment_timout")
	if hint := sqlerr.From(err).Hint; hint != `Perhaps you meant "statement_timeout".` {
		t.Errorf("hint is %q", hint)
	}
	if near := Closest("banana", []string{"search_path", "role"}); near != "" {
		t.Errorf("suggested %q for an unrelated name", near)
	}
}
