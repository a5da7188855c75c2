package registry

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/files"
	"github.com/freshet-db/freshet/db/connector/kafka"
	"github.com/freshet-db/freshet/db/connector/option"
	"github.com/freshet-db/freshet/db/connector/postgres"
	"github.com/freshet-db/freshet/db/connector/secret"
	"github.com/freshet-db/freshet/db/connector/sink"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// Outside is a process's way to outside systems: the adapters of package live, or the simulator's models.
type Outside struct {
	Keys  secret.Keys
	Kafka kafka.Dial
	Get   connector.Get
	S3    files.OpenBucket
	// PubNubOrigin, if set, is the origin of the PubNub sources that name none.
	PubNubOrigin string
	Producer     sink.DialProducer
	Postgres     postgres.Connect
}

// Reveal returns a copy of a connector whose options have the values of its secrets.
// It must not be stored or shown.
func (o Outside) Reveal(in *catalog.Catalog, c *catalog.Connector) (_ *catalog.Connector, err error) {
	revealed := *c
	revealed.Options, err = o.reveal(in, c.Options, c.Secrets)
	if err == nil {
		revealed.EncodeOptions, err = o.reveal(in, c.EncodeOptions, c.EncodeSecrets)
	}
	return &revealed, err
}

func (o Outside) reveal(in *catalog.Catalog, options map[string]string, uses map[string]catalog.SecretUse) (map[string]string, error) {
	options = maps.Clone(options)
	for _, name := range slices.Sorted(maps.Keys(uses)) {
		use := uses[name]
		if named := in.Secret(use.Secret); named != nil {
			use.Sealed = named.Sealed
		}
		value, err := o.Keys.Open(use.Sealed)
		if err != nil {
			return nil, err
		}
		options[name] = value
		if use.AsFile {
			options[name] = option.Contents + value
		}
	}
	return options, nil
}

// Conceal takes a revealed connector's secrets out of an error. No message quotes a password, but
// one may quote an address or a topic, and a secret can stand for those too.
func Conceal(revealed *catalog.Connector, err error) error {
	known, ok := errors.AsType[*sqlerr.Error](err)
	if !ok {
		return err
	}
	var pairs []string
	hide := func(options map[string]string, uses map[string]catalog.SecretUse) {
		for _, name := range slices.Sorted(maps.Keys(uses)) {
			value := options[name]
			if !catalog.IsCredential(name, "") {
				for _, part := range append([]string{value}, strings.Split(value, ",")...) {
					part = strings.TrimSpace(part)
					if part != "" {
						pairs = append(pairs, strconv.Quote(part), catalog.Redacted, part, catalog.Redacted)
					}
				}
			}
		}
	}
	hide(revealed.Options, revealed.Secrets)
	hide(revealed.EncodeOptions, revealed.EncodeSecrets)
	concealed, replacer := *known, strings.NewReplacer(pairs...)
	concealed.Message, concealed.Detail = replacer.Replace(known.Message), replacer.Replace(known.Detail)
	if connector.IsOutage(err) {
		return connector.Outage{Cause: &concealed}
	}
	return &concealed
}
