package frontend

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const connectorOption = "connector"

// declareConnector gives a new relation its connector, and takes all credentials out of sight.
func (sc *scope) declareConnector(r *catalog.Relation, with parse.Options, format parse.Format) error {
	name, ok := with[connectorOption]
	if !ok {
		return sqlerr.New(sqlerr.InvalidObjectDefinition, "no connector is named").WithHint("Add WITH (connector = '...').")
	}
	options := maps.Clone(with)
	delete(options, connectorOption)
	r.Definition = parse.Redact(r.Definition)
	r.Connector = &catalog.Connector{Name: strings.ToLower(name), Format: format.Format, Encode: format.Encode}
	return sc.setConnectorOptions(r, options, format.Options)
}

// setConnectorOptions adds to the options of a relation that the draft owns, or replaces them.
func (sc *scope) setConnectorOptions(r *catalog.Relation, options, encodeOptions parse.Options) (err error) {
	c := *r.Connector
	c.Options, c.Secrets, err = sc.withSecrets(c.Options, c.Secrets, options)
	if err != nil {
		return err
	}
	c.EncodeOptions, c.EncodeSecrets, err = sc.withSecrets(c.EncodeOptions, c.EncodeSecrets, encodeOptions)
	if err != nil {
		return err
	}
	setConnector(r, &c)
	return nil
}

// setConnector replaces a relation's connector, which may be nil, and its dependence on secrets.
func setConnector(r *catalog.Relation, c *catalog.Connector) {
	old := secretsOf(r.Connector)
	r.DependsOn = slices.DeleteFunc(slices.Clone(r.DependsOn), func(id catalog.ID) bool { return slices.Contains(old, id) })
	r.Connector, r.DependsOn = c, append(r.DependsOn, secretsOf(c)...)
}

func secretsOf(c *catalog.Connector) (ids []catalog.ID) {
	if c == nil {
		return nil
	}
	for _, uses := range []map[string]catalog.SecretUse{c.Secrets, c.EncodeSecrets} {
		for _, name := range slices.Sorted(maps.Keys(uses)) {
			if id := uses[name].Secret; id != 0 && !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// connectorClauses writes the clauses from INCLUDE to ENCODE.
func connectorClauses(r *catalog.Relation) (text string) {
	c := r.Connector
	for _, include := range c.Includes {
		column := r.Columns[include.Column]
		if column.Dropped {
			continue
		}
		text += " INCLUDE " + include.Field
		if include.Header != nil {
			text += " " + quoteText(*include.Header) + " " + strings.Replace(column.Type.String(), "character varying", "varchar", 1)
		}
		text += " AS " + parse.QuoteIdent(column.Name)
	}
	options := map[string]string{connectorOption: c.Name}
	maps.Copy(options, c.Options)
	if r.RetentionSeconds > 0 {
		options[retentionOption] = strconv.FormatInt(r.RetentionSeconds, 10)
	}
	text += " WITH" + optionList(options, c.Secrets)
	if c.Format != "" {
		text += " FORMAT " + strings.ToUpper(c.Format) + " ENCODE " + strings.ToUpper(c.Encode) + optionList(c.EncodeOptions, c.EncodeSecrets)
	}
	return text
}

func quoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func optionList(options map[string]string, secrets map[string]catalog.SecretUse) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(options)) {
		value := quoteText(options[name])
		if use := secrets[name]; use.AsFile {
			value = "SECRET " + options[name] + " AS FILE"
		} else if use.Secret != 0 {
			value = "SECRET " + options[name]
		}
		pairs = append(pairs, name+" = "+value)
	}
	if pairs == nil {
		return ""
	}
	return " (" + strings.Join(pairs, ", ") + ")"
}
