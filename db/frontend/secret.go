package frontend

import (
	"maps"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/connector/option"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const maxSecretBytes = 64 << 10

var secretOptions = option.Table{{Name: "backend", Choices: []string{"meta"}}}

func (sc *scope) findSecret(name parse.Name) (*catalog.Secret, error) {
	if err := sc.checkDatabase(name); err != nil {
		return nil, err
	}
	schemas := sc.Path()
	if name.Schema != "" {
		schemas = []*catalog.Schema{sc.Schema(name.Schema)}
		if schemas[0] == nil {
			return nil, errNoSchema(name.Schema)
		}
	}
	for _, schema := range schemas {
		if secret := sc.Catalog.FindSecret(schema.ID, name.Name); secret != nil {
			return secret, nil
		}
	}
	return nil, sqlerr.New(sqlerr.UndefinedObject, "secret %q does not exist", qualified(name)).At(name.Location)
}

// setSecret creates a secret or gives it a new value, with which the jobs that use it restart.
func (d *draft) setSecret(n *parse.SetSecret) error {
	if err := secretOptions.Read("a secret", n.With).Err(); err != nil {
		return err
	}
	secret, err := d.secretToSet(n)
	if secret == nil {
		return err
	}
	secret.Sealed, err = d.seal(n.Value)
	d.change.Secrets = append(d.change.Secrets, secret)
	return err
}

// secretToSet returns a secret that the draft owns, or nil if IF NOT EXISTS skips it.
func (d *draft) secretToSet(n *parse.SetSecret) (*catalog.Secret, error) {
	if n.Alter {
		secret, err := d.findSecret(n.Name)
		if err != nil {
			return nil, err
		}
		return new(*secret), nil
	}
	if err := d.checkDatabase(n.Name); err != nil {
		return nil, err
	}
	schema, err := d.userSchema(n.Name.Schema)
	if err != nil {
		return nil, err
	}
	if d.Catalog.FindSecret(schema.ID, n.Name.Name) != nil {
		return nil, d.skip(n.IfNotExists, sqlerr.New(sqlerr.DuplicateObject, "secret %q already exists", n.Name.Name), sqlerr.DuplicateObject)
	}
	return &catalog.Secret{ID: d.newID(), Schema: schema.ID, Name: n.Name.Name}, nil
}

func (sc *scope) seal(value string) ([]byte, error) {
	if len(value) > maxSecretBytes {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a secret can have at most %d bytes", maxSecretBytes)
	}
	return sc.session.options.Outside.Keys.Seal(sc.session.env, value)
}

// withSecrets returns a connector's options and their secrets after adding some as they were written.
func (sc *scope) withSecrets(options map[string]string, uses map[string]catalog.SecretUse, written parse.Options) (map[string]string, map[string]catalog.SecretUse, error) {
	shown, hidden := map[string]string{}, map[string]catalog.SecretUse{}
	maps.Copy(shown, options)
	maps.Copy(hidden, uses)
	for _, name := range slices.Sorted(maps.Keys(written)) {
		value := written[name]
		reference, isReference := parse.AsSecretReference(value)
		switch {
		case isReference:
			secret, err := sc.findSecret(reference.Name)
			if err == nil {
				err = sc.check(secret.ID, catalog.Usage) // now, or the checks of the option would tell of its value
			}
			if err != nil {
				return nil, nil, err
			}
			shown[name], hidden[name] = parse.QuoteIdent(secret.Name), catalog.SecretUse{Secret: secret.ID, AsFile: reference.AsFile}
			if reference.Name.Schema != "" {
				shown[name] = parse.QuoteIdent(reference.Name.Schema) + "." + shown[name]
			}
		case value == catalog.Redacted:
			return nil, nil, sqlerr.New(sqlerr.InvalidParameterValue, "the value of %s has been redacted", name).WithHint("Write the real one, or use a secret.")
		case catalog.IsCredential(name, value):
			sealed, err := sc.seal(value)
			if err != nil {
				return nil, nil, err
			}
			shown[name], hidden[name] = catalog.Redacted, catalog.SecretUse{Sealed: sealed}
		default:
			shown[name] = value
			delete(hidden, name)
		}
	}
	return shown, hidden, nil
}
