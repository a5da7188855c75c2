package slt

import (
	"context"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
)

// serveScript answers "select a b" with a row for each word, "fail CODE" with that error and
// "hang" with nothing. Its one view has lost the first row of its query.
func serveScript(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	backend := pgproto3.NewBackend(conn, conn)
	message, err := backend.ReceiveStartupMessage()
	if _, ok := message.(*pgproto3.StartupMessage); !ok || err != nil {
		return
	}
	backend.Send(&pgproto3.AuthenticationOk{})
	var view []string
	for words := []string{""}; ; {
		if words[0] != "hang" {
			backend.Send(&pgproto3.ReadyForQuery{TxStatus: 'I'})
		}
		if backend.Flush() != nil {
			return
		}
		message, _ := backend.Receive()
		query, ok := message.(*pgproto3.Query)
		if !ok {
			return
		}
		words = strings.Fields(query.String)
		switch _, body, isView := strings.Cut(query.String, " AS select "); {
		case words[0] == "hang":
		case words[0] == "fail":
			backend.Send(&pgproto3.ErrorResponse{Severity: "ERROR", Code: words[1]})
		case words[0] == "select":
			sendRows(backend, words[1:])
		case words[0] == "SELECT":
			sendRows(backend, view)
		case isView:
			view = strings.Fields(body)[1:]
			fallthrough
		default:
			backend.Send(&pgproto3.CommandComplete{CommandTag: []byte("UPDATE 2")})
		}
	}
}

func sendRows(backend *pgproto3.Backend, values []string) {
	backend.Send(&pgproto3.RowDescription{Fields: []pgproto3.FieldDescription{{DataTypeOID: pgtype.TextOID}}})
	for _, v := range values {
		backend.Send(&pgproto3.DataRow{Values: [][]byte{[]byte(v)}})
	}
	backend.Send(&pgproto3.CommandComplete{CommandTag: []byte("SELECT")})
}

func TestRun(t *testing.T) {
	const wrongTwice = "query T\nselect a\n----\nb\n\nstatement ok\nfail 42601\n"
	for _, c := range []struct {
		name, text string
		options    Options
		want       string
	}{
		{name: "sorted.slt", text: "query T rowsort\nselect 2 10\n----\n10\n2\n\nstatement count 2\nupdate", want: "(2 records)\n1 passed, 0 failed\n"},
		{name: "hash.test", text: "query I nosort\nselect 1\n----\n1 values hashing to b026324c6904b2a9cb4b88d6d61c81d1", want: "1 passed"},
		{name: "guards.test", text: "onlyif postgres\nstatement ok\nfail 42601\n\nhalt\n\nstatement ok\nfail 42601", want: "(0 records)"},
		{name: "substitute.slt", text: "control substitution on\n\nquery T\nselect \\$x $__NOW__\n----\n$x\n7", want: "1 passed"},
		{name: "errors.slt", text: "statement error\nfail 42601\n\nquery error not implemented\nfail 0A000\n\nstatement error\nfail 0A000", want: "errors.slt:7: "},
		{name: "first.slt", text: wrongTwice, want: "  expected:\n    b\n  got:\n    a\n0 passed, 1 failed\n"},
		{name: "every.slt", text: wrongTwice, options: Options{KeepGoing: true}, want: "every.slt:6: "},
		{name: "view.slt", text: "query T\nselect a b\n----\na\nb", options: Options{Views: true}, want: "the view differs"},
		{name: "timeout.slt", text: "statement error\nhang", options: Options{Timeout: 200 * time.Millisecond}, want: "0 passed, 1 failed"},
	} {
		o := scripted(c.options)
		var report strings.Builder
		path := filepath.Join(writeFiles(t, map[string]string{c.name: c.text}), c.name)
		if _, err := Run(o, []string{path}, 2, &report); err != nil || !strings.Contains(report.String(), c.want) {
			t.Errorf("%s: no %q in:\n%s%v", c.name, c.want, &report, err)
		}
	}
}

func TestRetriesWaitThroughTheHook(t *testing.T) {
	var slept time.Duration
	o := scripted(Options{Sleep: func(d time.Duration) { slept += d }})
	folder := writeFiles(t, map[string]string{"a.slt": "sleep 1h\n\nstatement ok retry 3 backoff 1m\nfail 42601"})
	if result := RunFile(o, filepath.Join(folder, "a.slt"), "db"); len(result.Failures) != 1 || slept != 62*time.Minute {
		t.Error(result, slept)
	}
}

func scripted(o Options) Options {
	o.URL = "postgres://root@script/dev?sslmode=disable"
	o.Now = func() time.Time { return time.Unix(0, 7) }
	o.Dial = func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go serveScript(server)
		return client, nil
	}
	return o
}
