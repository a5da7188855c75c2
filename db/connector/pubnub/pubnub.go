// Package pubnub subscribes to a PubNub channel by long polling. The channel is the one split, and
// an offset is a timetoken. The service keeps only a short backlog, so wherever messages may have
// been missed, the reader says so with a rejected row.
package pubnub

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/format"
	"github.com/freshet-db/freshet/db/connector/format/jsonl"
	"github.com/freshet-db/freshet/db/connector/option"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const (
	keyOption     = "subscribe_key"
	channelOption = "channel"
	originOption  = "origin"
	publicOrigin  = "https://ps.pndsn.com"
	// payloadColumn is the only column. It has a message's payload, as JSON text.
	payloadColumn = "text"

	handshakeTimeout = 10 * time.Second
	pollTimeout      = 310 * time.Second
)

// Definition describes the PubNub connector. A source that names no origin uses the one that
// defaultOrigin returns, or if that is empty, the public service.
func Definition(defaultOrigin func() string) connector.Definition {
	return connector.Definition{
		Name:  "pubnub",
		Reach: connector.Network,
		Source: &connector.SourceDefinition{
			Options: option.Table{
				{Name: keyOption, Required: true},
				{Name: channelOption, Required: true},
				{Name: originOption},
			},
			FixedOptions:  []string{keyOption},
			Formats:       []connector.FormatClause{{}},
			NonReplayable: true,
			Columns:       []types.Field{{Name: payloadColumn, Type: types.Text}},
			Open:          func(c connector.Config) (connector.Source, error) { return open(c, defaultOrigin()) },
		},
	}
}

// source implements connector.Source.
type source struct {
	env           env.Env
	cancel        *env.Cancel
	get           connector.Get
	format        *format.Format
	host, channel string
	// address is a poll's URL, less its cursor.
	address string
	// present is the timetoken of the first listing.
	present int64
}

func open(c connector.Config, defaultOrigin string) (connector.Source, error) {
	f, err := format.OfJSON(c)
	if err != nil {
		return nil, err
	}
	v := c.Options
	origin, err := connector.ParseOrigin(cmp.Or(v.Text(originOption), defaultOrigin, publicOrigin))
	if err != nil {
		v.Refuse(originOption, err.Error()+", here or in FRESHET_PUBNUB_ORIGIN")
		return nil, v.Err()
	}
	s := &source{env: c.Env, cancel: c.Cancel, get: c.Get, format: f, host: origin.Host, channel: v.Text(channelOption)}
	key := url.PathEscape(v.Text(keyOption))
	channels := strings.ReplaceAll(url.PathEscape(s.channel), "%2C", ",")
	s.address = fmt.Sprintf("%s/v2/subscribe/%s/%s/0?uuid=freshet-%x&pnsdk=Freshet", origin, key, channels, c.Env.Random())
	return s, v.Err()
}

// A cursor is a place in the channel: a timetoken, and the region of the service that gave it.
type cursor struct {
	Time   int64 `json:"t,string"`
	Region *int  `json:"r"`
}

// A page is the answer to a poll: some messages, and the cursor to poll from next.
type page struct {
	Cursor   cursor `json:"t"`
	Messages []struct {
		Payload jsontext.Value `json:"d"`
		// Kind is 0 for a published message.
		Kind      int    `json:"e"`
		Published cursor `json:"p"`
	} `json:"m"`
}

// poll waits for the messages after a cursor. Its error is a connector.Outage, unless the service
// refuses the key or the channel.
func (s *source) poll(cancel *env.Cancel, from cursor, timeout time.Duration) (p page, err error) {
	address := s.address + "&tt=" + strconv.FormatInt(from.Time, 10)
	if from.Region != nil {
		address += "&tr=" + strconv.Itoa(*from.Region)
	}
	status, body, err := s.get(s.env, cancel, connector.Request{URL: address, Timeout: timeout})
	switch {
	case err != nil:
	case status == http.StatusBadRequest || status == http.StatusForbidden:
		return p, sqlerr.New(sqlerr.InvalidAuthorization, "PubNub at %s refused the subscribe key or the channel, with status %d", s.host, status)
	case status != http.StatusOK:
		err = fmt.Errorf("status %d", status)
	case json.Unmarshal(body, &p, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) != nil || p.Cursor.Time <= 0:
		err = errors.New("the reply is not of its protocol")
	default:
		return p, nil
	}
	return p, connector.Outage{Cause: sqlerr.New(sqlerr.ConnectionFailure, "cannot subscribe to PubNub at %s: %v", s.host, err)}
}

// Splits returns the channel, which starts at the time of the first call.
func (s *source) Splits() ([]connector.Split, error) {
	if s.present == 0 {
		p, err := s.poll(s.cancel, cursor{}, handshakeTimeout)
		if err != nil {
			return nil, err
		}
		s.present = p.Cursor.Time
	}
	return []connector.Split{{ID: s.channel, First: s.present, Start: s.present, Live: true}}, nil
}

func (s *source) Open(split string, offset int64, r connector.Reading) (connector.SplitReader, error) {
	opened := &reader{source: s, stop: s.cancel.Child(), offset: offset, decoder: s.newDecoder(split, r)}
	opened.room.Release(maxQueuedPages)
	opened.task.Go(s.env, "pubnub subscriber", func() { opened.subscribe(offset, func() { r.Wake(split) }) })
	return opened, nil
}

func (s *source) Decoder(split string, r connector.Reading) (connector.Decoder, error) {
	return s.newDecoder(split, r), nil
}

func (s *source) newDecoder(split string, r connector.Reading) decoder {
	return decoder{s.format.NewDecoder(split, r)}
}

func (s *source) Close() {}

// A decoder puts each payload in the text column.
type decoder struct{ connector.Decoder }

func (d decoder) Add(m *connector.Message) error {
	object := jsonl.AppendString(jsonl.AppendKey([]byte("{"), payloadColumn), m.Value)
	return d.Decoder.Add(&connector.Message{Offset: m.Offset, Value: append(object, '}')})
}
