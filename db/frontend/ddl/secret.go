package ddl

import (
	"maps"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/connector/option"
	"github.com/freshet-db/freshet/db/frontend/ddl/catalogtxn"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const maxSecretBytes = 64 << 10

var secretOptions = option.Table{{Name: "backend", Choices: []string{"meta"}}}

// setSecret creates a secret or gives it a new value, with which the jobs that use it restart.
func setSecret(tx *catalogtxn.Txn, n *parse.SetSecret) error {
	if err := secretOptions.Read("a secret", n.With).Err(); err != nil {
		return err
	}
	secret, err := secretToSet(tx, n)
	if secret == nil {
		return err
	}
	secret.Sealed, err = seal(tx.Scope, n.Value)
	tx.PutSecret(secret)
	return err
}

// secretToSet returns a new secret or a copy of the old one. It returns nil if IF NOT EXISTS skips the
// statement.
func secretToSet(tx *catalogtxn.Txn, n *parse.SetSecret) (*catalog.Secret, error) {
	sc := tx.Scope
	if n.Alter {
		secret, err := sc.Names.FindSecret(n.Name)
		if err != nil {
			return nil, err
		}
		return new(*secret), nil
	}
	if err := sc.Names.CheckDatabase(n.Name); err != nil {
		return nil, err
	}
	schema, err := sc.Names.UserSchema(n.Name.Schema)
	if err != nil {
		return nil, err
	}
	if sc.Catalog.FindSecret(schema.ID, n.Name.Name) != nil {
		exists := sqlerr.New(sqlerr.DuplicateObject, "secret %q already exists", n.Name.Name)
		return nil, tx.Skip(n.IfNotExists, exists, sqlerr.DuplicateObject)
	}
	return &catalog.Secret{ID: tx.NewID(), Schema: schema.ID, Name: n.Name.Name}, nil
}

// seal encrypts a value for the catalog.
func seal(sc *scope.Scope, value string) ([]byte, error) {
	if len(value) > maxSecretBytes {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a secret can have at most %d bytes", maxSecretBytes)
	}
	return sc.Caller.Options.External.Keys.Seal(sc.Caller.Env, value)
}

// withSecrets adds options, as they were written, to those that a connector has. It returns the options as
// they may be shown, and the secret or the sealed value behind each that is hidden.
func withSecrets(
	sc *scope.Scope, options map[string]string, uses map[string]catalog.SecretUse, written parse.Options,
) (map[string]string, map[string]catalog.SecretUse, error) {
	shown := map[string]string{}
	hidden := map[string]catalog.SecretUse{}
	maps.Copy(shown, options)
	maps.Copy(hidden, uses)
	for _, name := range slices.Sorted(maps.Keys(written)) {
		value := written[name]
		reference, isReference := parse.AsSecretReference(value)
		switch {
		case isReference:
			secret, err := sc.Names.FindSecret(reference.Name)
			if err == nil {
				err = sc.Check(secret.ID, catalog.Usage) // before the option's own checks, whose errors could tell of the value
			}
			if err != nil {
				return nil, nil, err
			}
			shown[name] = parse.QuoteIdent(secret.Name)
			hidden[name] = catalog.SecretUse{Secret: secret.ID, AsFile: reference.AsFile}
			if reference.Name.Schema != "" {
				shown[name] = parse.QuoteIdent(reference.Name.Schema) + "." + shown[name]
			}
		case value == catalog.Redacted:
			return nil, nil, sqlerr.New(sqlerr.InvalidParameterValue, "the value of %s has been redacted", name).
				WithHint("Write the real one, or use a secret.")
		case catalog.IsCredential(name, value):
			sealed, err := seal(sc, value)
			if err != nil {
				return nil, nil, err
			}
			shown[name] = catalog.Redacted
			hidden[name] = catalog.SecretUse{Sealed: sealed}
		default:
			shown[name] = value
			delete(hidden, name)
		}
	}
	return shown, hidden, nil
}
