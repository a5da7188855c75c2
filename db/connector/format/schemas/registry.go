// Package schemas is a client of a schema registry that speaks Confluent's protocol.
//
// A message that refers to one starts: 0 (1) | schema id (4, big-endian).
package schemas

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/option"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// AddressOption has the URLs of the registry.
const AddressOption = "schema.registry"

const (
	userOption     = "schema.registry.username"
	passwordOption = "schema.registry.password"
	timeout        = 3 * time.Second
	maxReferences  = 200
	maxUnknownIDs  = 1 << 16
	// unknownFor is how long the registry is not asked again for an id that it lacks.
	unknownFor = time.Minute
	// noSuchSchema is the registry's own code, which tells its 404 from that of a proxy or a wrong path.
	noSuchSchema = 40403
)

// Options name a registry.
var Options = option.Table{{Name: AddressOption}, {Name: userOption}, {Name: passwordOption}}

var errNoSuchSchema = errors.New("the schema registry does not have the message's schema")

// Registry is a client for one topic. It belongs to one task.
// When it cannot be asked, its error is a connector.Outage.
type Registry struct {
	env            env.Env
	cancel         *env.Cancel
	get            connector.Get
	addresses      []*url.URL
	user, password string
	topic          string
	// unknown has, for each id that the registry lacks, when to ask again.
	unknown map[uint32]time.Duration
}

// Schema is the text of a schema, and the name by which others refer to it.
type Schema struct{ Name, Text string }

// Read returns the registry that the options after ENCODE name, or nil. A registry files schemas
// under the name of a topic, which is taken from the connector's option of that name.
func Read(c connector.Config, v *option.Values) *Registry {
	if !v.Has(AddressOption) {
		return nil
	}
	r := &Registry{
		env:      c.Env,
		cancel:   c.Cancel,
		get:      c.Get,
		user:     v.Text(userOption),
		password: v.Text(passwordOption),
		topic:    c.Relation.Connector.Options["topic"],
		unknown:  map[uint32]time.Duration{},
	}
	for text := range strings.SplitSeq(v.Text(AddressOption), ",") {
		address, err := connector.ParseOrigin(text)
		if err != nil {
			v.Refuse(AddressOption, err.Error())
		}
		r.addresses = append(r.addresses, address)
	}
	return r
}

// Unwrap splits a message into its schema's id and its body.
func Unwrap(message []byte) (id uint32, body []byte, err error) {
	if len(message) < 5 || message[0] != 0 {
		return 0, nil, errors.New("the message does not start with a schema registry's header")
	}
	return binary.BigEndian.Uint32(message[1:]), message[5:], nil
}

// Latest returns the newest schema of the topic's values, after those that it refers to.
func (r *Registry) Latest() ([]Schema, error) {
	return r.resolve(nil, "", "/subjects/"+url.PathEscape(r.topic+"-value")+"/versions/latest", 0)
}

// ByID returns a schema, after those that it refers to.
func (r *Registry) ByID(id uint32) ([]Schema, error) {
	if until, ok := r.unknown[id]; ok && r.env.Monotonic() < until {
		return nil, errNoSuchSchema
	}
	found, err := r.resolve(nil, "", fmt.Sprint("/schemas/ids/", id), 0)
	if errors.Is(err, errNoSuchSchema) {
		if len(r.unknown) >= maxUnknownIDs {
			clear(r.unknown)
		}
		r.unknown[id] = r.env.Monotonic() + unknownFor
	}
	return found, err
}

type answer struct {
	Schema     string `json:"schema"`
	ErrorCode  int    `json:"error_code"`
	References []struct {
		Name    string `json:"name"`
		Subject string `json:"subject"`
		Version int    `json:"version"`
	} `json:"references"`
}

// resolve appends to known the schema at a path, after those that it refers to and that known lacks.
func (r *Registry) resolve(known []Schema, name, path string, depth int) ([]Schema, error) {
	if depth+len(known) > maxReferences {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "the schema refers to more than %d others", maxReferences)
	}
	a, err := r.ask(path)
	for _, reference := range a.References {
		if err == nil && !slices.ContainsFunc(known, func(s Schema) bool { return s.Name == reference.Name }) {
			path := fmt.Sprint("/subjects/", url.PathEscape(reference.Subject), "/versions/", reference.Version)
			known, err = r.resolve(known, reference.Name, path, depth+1)
		}
	}
	return append(known, Schema{Name: name, Text: a.Schema}), err
}

// ask tries each of the registry's addresses in turn.
func (r *Registry) ask(path string) (answer, error) {
	var failure *sqlerr.Error
	for _, address := range r.addresses {
		var a answer
		status, body, err := r.get(r.env, r.cancel, connector.Request{URL: address.String() + path, User: r.user, Password: r.password, Timeout: timeout})
		readable := json.Unmarshal(body, &a) == nil
		switch {
		case err != nil:
			failure = sqlerr.New(sqlerr.ConnectionFailure, "cannot reach the schema registry at %s: %v", address.Host, err)
		case status == http.StatusOK && readable && a.Schema != "":
			return a, nil
		case a.ErrorCode == noSuchSchema:
			return a, errNoSuchSchema
		case status == http.StatusUnauthorized || status == http.StatusForbidden:
			failure = sqlerr.New(sqlerr.InvalidAuthorization, "the schema registry at %s refused the user name or password", address.Host)
		case status == http.StatusNotFound:
			failure = sqlerr.New(sqlerr.UndefinedObject, "the schema registry at %s has nothing at %s", address.Host, path)
		default:
			failure = sqlerr.New(sqlerr.ConnectionFailure, "the schema registry at %s gave no schema, with status %d", address.Host, status)
		}
	}
	return answer{}, connector.Outage{Cause: failure}
}
