package frontend_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// brokenClient panics when it is sent rows.
type brokenClient struct{ frontend.Client }

func (brokenClient) Rows([]types.Field, result.Formats, *time.Location, *types.Chunk) error {
	panic("broken")
}

func TestPanicFailsOnlyItsTransaction(t *testing.T) {
	e := env.Real(slog.New(slog.DiscardHandler))
	cancel := new(env.Cancel)
	n, err := node.Start(e, node.Config{Roles: node.AllRoles, Bucket: storage.NewMemoryBucket()})
	if err != nil {
		t.Fatal(err)
	}
	defer n.Stop()
	s, err := frontend.New(e, n.Cluster, frontend.Options{}).Connect(cancel, frontend.Startup{User: "root", Database: "dev"}, brokenClient{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for _, step := range []struct {
		sql    string
		panics bool
		after  frontend.Status
	}{
		{"CREATE TABLE t AS SELECT 1 AS n", false, frontend.Idle},
		{"BEGIN", false, frontend.InTransaction},
		{"SELECT * FROM t", true, frontend.Failed},
		{"ROLLBACK", false, frontend.Idle},
		{"DELETE FROM t", false, frontend.Idle},
	} {
		portals, err := s.Script(cancel, step.sql)
		if err == nil {
			_, _, err = s.Execute(cancel, portals[0], frontend.Run{Last: true})
		}
		if (err != nil) != step.panics || sqlerr.Is(err, sqlerr.InternalError) != step.panics || s.Status() != step.after {
			t.Fatalf("%s: error %v, status %c", step.sql, err, s.Status())
		}
	}
}
