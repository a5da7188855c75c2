// Package webhook takes the requests that are posted to webhook tables.
//
// A Receiver checks a request and stores its rows. It is deterministic, and the simulator calls it
// directly. Handler is the adapter that serves it over HTTP.
package webhook

import (
	"encoding/json"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/connector/secret"
	"github.com/freshet-db/freshet/db/constraint"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Receiver writes requests to their tables. It is safe for concurrent use.
type Receiver struct {
	Env     env.Env
	Cluster *client.Cluster
	// Keys open the secrets that requests are checked with.
	Keys secret.Keys
	// ChunkRows is the most rows in a chunk that is written.
	ChunkRows int
}

// Request is a POST to a table. The names of its headers are in lower case.
type Request struct {
	Database, Schema, Table string
	Headers                 map[string]string
	Body                    []byte
	// Remote senders are on another machine, and need a check to pass.
	Remote bool
}

// fromWebPage reports whether a browser sent the request. Any page that is open on the server's machine can post
// to loopback, but it can neither leave out nor set these headers.
func (r *Request) fromWebPage() bool {
	_, hasOrigin := r.Headers["origin"]
	_, hasSite := r.Headers["sec-fetch-site"]
	return hasOrigin || hasSite
}

// The refusals of a webhook request, none of which tells anything of the table's check.
var (
	ErrNoWebhook = sqlerr.New(sqlerr.UndefinedTable, "there is no such webhook table")
	ErrUnsigned  = sqlerr.New(sqlerr.NullValueNotAllowed, "the request lacks what the table's check needs, such as a header")
	ErrNoCheck   = sqlerr.New(sqlerr.InvalidAuthorization,
		"a table without VALIDATE takes requests only from the server's own machine")
	ErrFromWebPage = sqlerr.New(sqlerr.InvalidAuthorization, "a table without VALIDATE takes no requests from web pages")
	ErrWrongSigned = sqlerr.New(sqlerr.InvalidAuthorization, "the request's signature does not match")
)

// Receive makes all of a request's rows durable, or none. A body that cannot be decoded, or has a row that
// breaks a constraint, fails with 22P02.
func (rc *Receiver) Receive(cancel *env.Cancel, request *Request) error {
	for {
		current, err := scope.LatestCatalog(rc.Cluster, cancel)
		if err != nil {
			return err
		}
		// The write is refused if the table has been altered meanwhile, and is then decoded again.
		if err = rc.store(cancel, current, request); !sqlerr.Is(err, sqlerr.SerializationFailure) {
			return err
		}
	}
}

func (rc *Receiver) store(cancel *env.Cancel, current *catalog.Catalog, request *Request) error {
	var table *catalog.Relation
	if database := current.FindDatabase(request.Database); database != nil {
		if schema := current.FindSchema(database.ID, request.Schema); schema != nil {
			table = current.FindRelation(schema.ID, request.Table)
		}
	}
	if table == nil || table.Webhook == nil {
		return ErrNoWebhook
	}
	if err := rc.validate(cancel, current, table.Webhook, request); err != nil {
		return err
	}
	chunks, err := decodeBody(table, request.Body, rc.ChunkRows)
	checker := constraint.NewChecker(table)
	for _, rows := range chunks {
		if err == nil {
			err = checker.EachViolation(&expr.Context{Zone: time.UTC, Interrupted: cancel.Err}, rows, refuseRow)
		}
		if key := table.Layout.Key[0].Column; err == nil && txn.IsRowID(table.Columns[key]) {
			rows.Columns[key], err = rc.Cluster.RowIDVector(cancel, rows.Rows)
		}
	}
	if err != nil {
		return err
	}
	return rc.Cluster.Commit(cancel, state.Position{}, []client.Write{{Table: table, Chunks: chunks}})
}

func refuseRow(_ int, violation *sqlerr.Error) error {
	return sqlerr.New(sqlerr.InvalidTextRepresentation, "cannot store the body: %v", violation)
}

// validate evaluates a table's VALIDATE clause on a request.
func (rc *Receiver) validate(cancel *env.Cancel, current *catalog.Catalog, hook *catalog.Webhook, request *Request) error {
	check, secretValue, err := rc.resolveCheck(current, hook)
	switch {
	case err != nil:
		return err
	case check == nil && request.Remote:
		return ErrNoCheck
	case check == nil && request.fromWebPage():
		return ErrFromWebPage
	case check == nil:
		return nil
	}
	program, err := expr.Compile(check)
	if err != nil {
		return err
	}
	encoded, _ := json.Marshal(request.Headers) // strings always encode
	headers, err := types.ParseText(types.Jsonb, encoded, nil)
	if err != nil {
		return ErrUnsigned
	}
	row := types.NewChunk([]types.Type{types.Jsonb, types.Bytea, types.Varchar}, 1)
	row.AppendRow(types.Insert, []types.Datum{headers, {Bytes: request.Body}, types.TextDatum(secretValue)})
	evaluation := &expr.Context{Zone: time.UTC, NowMicros: rc.Env.Now().UnixMicro(), Interrupted: cancel.Err}
	switch verdict, failed, err := program.Eval(evaluation, row); {
	case result.FirstError(failed, err) != nil || verdict.IsNull(0):
		return ErrUnsigned
	case verdict.Ints[0] == 0:
		return ErrWrongSigned
	}
	return nil
}

// resolveCheck returns a table's VALIDATE expression, or nil, and the value of the secret that it names.
func (rc *Receiver) resolveCheck(current *catalog.Catalog, hook *catalog.Webhook) (check *expr.Expr, value string, err error) {
	keys := rc.Keys
	switch {
	case hook.Secret != 0:
		value, err = keys.Open(current.Secret(hook.Secret).Sealed)
	case hook.SealedCheck != nil:
		encoded, err := keys.Open(hook.SealedCheck)
		if err != nil {
			return nil, "", err
		}
		check, err = codec.Decode[*expr.Expr]([]byte(encoded))
		return check, "", err
	}
	return hook.Check, value, err
}
