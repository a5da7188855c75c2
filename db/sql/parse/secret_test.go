package parse

import (
	"strings"
	"testing"
)

func TestRedact(t *testing.T) {
	// What is between « and » must be hidden, and nothing else.
	for _, marked := range []string{
		`create secret s with (backend = 'meta') as «'a''b'»; select 'c'`,
		`ALTER SECRET s AS «$x$a$x$»`,
		`CREATE SOURCE s (password text) WITH (a.Password = «E'a\''», b = 'b', s3.credentials.secret = «word», c.password = SECRET s)`,
		`CREATE SOURCE s WITH (a = 'a') FORMAT PLAIN ENCODE AVRO (schema.registry = «'http://me:word@host'»)`,
		`CREATE SINK s AS SELECT (password = 'a') FROM t WHERE token = 'b' WITH (password = «1234»)`,
		`ALTER SOURCE s CONNECTOR WITH (password = «'unfinished)»`,
		`SELECT 'create ', password = 'a' FROM t`,
	} {
		text, want := strings.NewReplacer("«", "", "»", "").Replace(marked), marked
		for strings.Contains(want, "«") {
			before, rest, _ := strings.Cut(want, "«")
			_, after, _ := strings.Cut(rest, "»")
			want = before + "'[redacted]'" + after
		}
		if got := Redact(text); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
