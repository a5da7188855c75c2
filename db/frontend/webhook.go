package frontend

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	snapshots "github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/connector/jsonl"
	"github.com/freshet-db/freshet/db/connector/option"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const webhookConnector = "webhook"

var webhookOptions = option.Table{
	{Name: connectorOption, Required: true, Choices: []string{webhookConnector}},
	{Name: "is_batched"},
	{Name: "webhook.wait_for_persistence"},
	{Name: retentionOption},
}

func (d *draft) createWebhook(n *parse.CreateTable, schema *catalog.Schema) error {
	if n.Source || n.Star != nil || n.Includes != nil {
		return sqlerr.Unsupported("a webhook as a source, or with * or INCLUDE,").WithHint("Write CREATE TABLE name (data jsonb) WITH (connector = 'webhook').")
	}
	options := webhookOptions.Read("a webhook table", n.With)
	options.Bool("webhook.wait_for_persistence") // false only allows what never happens
	hook := &catalog.Webhook{Batched: options.Bool("is_batched"), Clauses: " WITH" + optionList(n.With, nil)}
	if err := options.Err(); err != nil {
		return err
	}
	table, _, err := bind.Table(d.binding(), n)
	if err != nil {
		return err
	}
	table.Webhook, hook.WholeBody = hook, len(n.Columns) == 1 && table.Columns[0].Type.Kind == types.KindJsonb
	if err := cmp.Or(checkWebhookColumns(table), setRetention(table, n.With)); err != nil {
		return err
	}
	if n.Validate != nil {
		if err := d.declareCheck(table, n.Validate); err != nil {
			return err
		}
	}
	return d.addTable(table, schema)
}

func checkWebhookColumns(table *catalog.Relation) error {
	for _, c := range table.Columns {
		if table.Webhook != nil && (c.Default != nil || c.Generated != nil || c.NotNull) {
			return sqlerr.Unsupported("a default, a generated column or NOT NULL in a webhook table, as column %q has,", c.Name)
		}
	}
	return nil
}

// declareCheck binds a VALIDATE clause. One that names no secret has its key written in it, and is itself kept as a secret.
func (d *draft) declareCheck(table *catalog.Relation, clause *parse.Validate) error {
	hook, body, secretName := table.Webhook, "payload", ""
	if hook.WholeBody {
		body = table.Columns[0].Name
	}
	if clause.Secret != nil {
		secret, err := d.findSecret(*clause.Secret)
		if err != nil {
			return err
		}
		hook.Secret, secretName, table.DependsOn = secret.ID, secret.Name, append(table.DependsOn, secret.ID)
	}
	check, err := bind.WebhookCheck(d.binding(), clause.Check, body, secretName)
	if err != nil {
		return err
	}
	shown := clause.Text
	if clause.Secret != nil || clause.Check.GetAConst() != nil {
		hook.Check = check
	} else {
		shown = "VALIDATE AS " + quoteText(catalog.Redacted)
		table.Definition = table.Definition[:strings.LastIndex(table.Definition, clause.Text)] + shown
		hook.SealedCheck, err = d.seal(string(codec.Encode(check)))
	}
	hook.Clauses += " " + shown
	return err
}

// WebhookRequest is a POST to a table. The names of its headers are in lower case.
type WebhookRequest struct {
	Database, Schema, Table string
	Headers                 map[string]string
	Body                    []byte
	// Remote senders are on another machine, and need a check to pass.
	Remote bool
}

// The refusals of a webhook request, none of which tells anything of the table's check.
var (
	ErrNoWebhook   = sqlerr.New(sqlerr.UndefinedTable, "there is no such webhook table")
	ErrUnsigned    = sqlerr.New(sqlerr.NullValueNotAllowed, "the request lacks what the table's check needs, such as a header")
	ErrNoCheck     = sqlerr.New(sqlerr.InvalidAuthorization, "a table without VALIDATE takes requests only from the server's own machine")
	ErrWrongSigned = sqlerr.New(sqlerr.InvalidAuthorization, "the request's signature does not match")
)

// Webhook makes all of a request's rows durable, or none. A body that cannot be decoded fails with 22P02.
func (f *Frontend) Webhook(cancel *env.Cancel, request *WebhookRequest) error {
	for {
		snapshot, err := snapshots.Take(cancel, f.cluster)
		if err != nil {
			return err
		}
		current := snapshot.Catalog()
		snapshot.Release()
		if err = f.takeWebhook(cancel, current, request); !sqlerr.Is(err, sqlerr.SerializationFailure) {
			return err
		}
	}
}

func (f *Frontend) takeWebhook(cancel *env.Cancel, current *catalog.Catalog, request *WebhookRequest) error {
	var table *catalog.Relation
	if database := current.FindDatabase(request.Database); database != nil {
		if schema := current.FindSchema(database.ID, request.Schema); schema != nil {
			table = current.FindRelation(schema.ID, request.Table)
		}
	}
	if table == nil || table.Webhook == nil {
		return ErrNoWebhook
	}
	if err := f.checkWebhook(cancel, current, table.Webhook, request); err != nil {
		return err
	}
	chunks, err := decodeWebhook(table, request.Body, f.options.ChunkRows)
	for _, rows := range chunks {
		if key := table.Layout.Key[0].Column; err == nil && isRowID(table.Columns[key]) {
			rows.Columns[key], err = f.cluster.RowIDVector(cancel, rows.Rows)
		}
	}
	if err != nil {
		return err
	}
	return f.cluster.Commit(cancel, 0, []client.Write{{Table: table, Chunks: chunks}})
}

func (f *Frontend) checkWebhook(cancel *env.Cancel, current *catalog.Catalog, hook *catalog.Webhook, request *WebhookRequest) error {
	check, secret, err := f.revealCheck(current, hook)
	if check == nil && err == nil && request.Remote {
		return ErrNoCheck
	}
	if check == nil || err != nil {
		return err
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
	row.AppendRow(types.Insert, []types.Datum{headers, {Bytes: request.Body}, types.TextDatum(secret)})
	switch verdict, failed, err := program.Eval(&expr.Context{Zone: time.UTC, Interrupted: cancel.Err}, row); {
	case firstError(failed, err) != nil || verdict.IsNull(0):
		return ErrUnsigned
	case verdict.Ints[0] == 0:
		return ErrWrongSigned
	}
	return nil
}

func (f *Frontend) revealCheck(current *catalog.Catalog, hook *catalog.Webhook) (check *expr.Expr, secret string, err error) {
	keys := f.options.Outside.Keys
	switch {
	case hook.Secret != 0:
		secret, err = keys.Open(current.Secret(hook.Secret).Sealed)
	case hook.SealedCheck != nil:
		encoded, err := keys.Open(hook.SealedCheck)
		if err != nil {
			return nil, "", err
		}
		check, err = codec.Decode[*expr.Expr]([]byte(encoded))
		return check, "", err
	}
	return hook.Check, secret, err
}

// decodeWebhook returns whole rows, but for their row ids.
func decodeWebhook(table *catalog.Relation, body []byte, chunkRows int) (chunks []*types.Chunk, err error) {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	values := slices.Values([][]byte{body})
	if table.Webhook.Batched {
		values = bytes.Lines(body)
	}
	decoder := newWebhookDecoder(table)
	line, gathered := 0, 0
	for value := range values {
		line++
		if table.Webhook.Batched && len(bytes.TrimSpace(value)) == 0 {
			continue
		}
		if err := decoder.add(value); err != nil {
			place := "the body"
			if table.Webhook.Batched {
				place = fmt.Sprint("line ", line)
			}
			return nil, sqlerr.New(sqlerr.InvalidTextRepresentation, "cannot decode %s: %v", place, err)
		}
		gathered++
		if gathered%chunkRows == 0 {
			chunks = append(chunks, decoder.take())
		}
	}
	return append(chunks, decoder.take()), nil
}

// A webhookDecoder gathers JSON values as the chosen columns of a table: whole, or by their keys.
type webhookDecoder struct {
	table  *catalog.Relation
	chosen []int
	whole  *types.Chunk
	keyed  *jsonl.Decoder
}

func newWebhookDecoder(table *catalog.Relation) *webhookDecoder {
	if table.Webhook.WholeBody {
		return &webhookDecoder{table: table, chosen: []int{0}, whole: types.NewChunk(table.Types()[:1], 0)}
	}
	d := &webhookDecoder{table: table}
	fields := make([]types.Field, len(table.Columns))
	for i, column := range table.Columns {
		fields[i] = (types.Field{Name: column.Name, Type: column.Type})
		if !column.Hidden {
			d.chosen = append(d.chosen, i)
		}
	}
	mode, _ := jsonl.ParseTimeMode("") // the default is valid
	d.keyed = jsonl.NewDecoder(fields, d.chosen, mode)
	return d
}

func (d *webhookDecoder) add(value []byte) error {
	if d.keyed != nil {
		return d.keyed.Add(value)
	}
	err := types.CheckText(value)
	if err != nil {
		return err
	}
	datum, err := types.ParseText(d.table.Columns[0].Type, value, nil)
	if err == nil {
		d.whole.AppendRow(types.Insert, []types.Datum{datum})
	}
	return err
}

func (d *webhookDecoder) take() *types.Chunk {
	decoded := d.whole
	if d.keyed != nil {
		decoded = d.keyed.Take()
	} else {
		d.whole = types.NewChunk(d.table.Types()[:1], 0)
	}
	return d.table.Widen(d.chosen, decoded)
}
