package parse

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
)

// Secret is the kind of object that holds a credential.
const Secret Object = "SECRET"

// SetSecret is CREATE SECRET, or ALTER SECRET if Alter is set.
type SetSecret struct {
	written
	Alter, IfNotExists bool
	Name               Name
	With               Options
	Value              string
}

// SecretReference is an option's value of the form SECRET name [AS FILE].
type SecretReference struct {
	Name   Name
	AsFile bool
}

// referenceMark encodes a SecretReference as a string among Options: it comes before each part of the name,
// and once more at the end for AS FILE. No SQL text can hold it, so no literal is mistaken for a reference.
const referenceMark = "\x00"

// AsSecretReference reports whether a value of Options names a secret.
func AsSecretReference(value string) (SecretReference, bool) {
	parts := strings.Split(value, referenceMark)
	if len(parts) == 1 {
		return SecretReference{}, false
	}
	return SecretReference{Name: Name{Database: parts[1], Schema: parts[2], Name: parts[3], Location: -1}, AsFile: len(parts) > 4}, true
}

func (p *parser) secretReference() string {
	p.expect("secret")
	name := p.qualifiedName()
	value := strings.Join([]string{"", name.Database, name.Schema, name.Name}, referenceMark)
	if p.accept("as", "file") {
		value += referenceMark
	}
	return value
}

// secretStatement returns nil unless CREATE SECRET or ALTER SECRET comes next.
func (p *parser) secretStatement() Statement {
	s := &SetSecret{Alter: p.accept("alter", "secret")}
	if !s.Alter && !p.accept("create", "secret") {
		return nil
	}
	s.IfNotExists = !s.Alter && p.ifNotExists()
	s.Name = p.qualifiedName()
	s.With = p.withOptions()
	p.expect("as")
	s.Value = p.stringLiteral()
	return s
}

// mayHoldCredentials reports whether the text has the word CREATE or ALTER. Only such statements hold
// credentials, and this is much cheaper than scanning.
func mayHoldCredentials(text string) bool {
	for i := range len(text) {
		if first := text[i] | 0x20; first == 'c' && hasWord(text[i:], "create") || first == 'a' && hasWord(text[i:], "alter") {
			return true
		}
	}
	return false
}

func hasWord(text, word string) bool {
	return len(text) > len(word) && strings.EqualFold(text[:len(word)], word) && text[len(word)] < '0'
}

// Redact returns SQL text fit to store, log or show: the values of secrets and of options such as
// passwords are replaced. The text need not be valid.
func Redact(text string) string {
	if !mayHoldCredentials(text) {
		return text
	}
	const hidden = "'" + catalog.Redacted + "'"
	tokens, err := scan(text)
	if quote := strings.IndexAny(text, `'"$`); err != nil && quote >= 0 {
		return text[:quote] + hidden
	}
	var redacted strings.Builder
	copied, first := int32(0), 0
	for i, t := range tokens {
		if t.text == ";" {
			first = i + 1
		} else if isCredential(tokens[first : i+1]) {
			redacted.WriteString(text[copied:t.start] + hidden)
			copied = t.end
		}
	}
	return redacted.String() + text[copied:]
}

// isCredential is given a statement's tokens up to some point, and reports whether the last is a credential.
func isCredential(tokens []token) bool {
	if len(tokens) < 3 || tokens[0].text != "create" && tokens[0].text != "alter" && tokens[0].text != "explain" {
		return false
	}
	last := len(tokens) - 1
	value, before := tokens[last], tokens[last-1]
	isString := value.kind == pg.Token_SCONST || value.kind == pg.Token_USCONST
	if before.text != "=" {
		ofSecret := tokens[1].text == "secret" || tokens[0].text == "explain" && tokens[2].text == "secret"
		return ofSecret && (isString || before.text == "as") || isString && before.isName() && strings.Contains(before.text, "password")
	}
	start := last - 2
	for start >= 2 && tokens[start-1].text == "." {
		start -= 2
	}
	var name string
	for _, part := range tokens[start : last-1] {
		name += part.text
	}
	// Outside a WITH list, as in a view's WHERE, the same tokens are a comparison.
	return value.text != "secret" && (isString || value.isName() || value.isNumber()) && inOptionList(tokens[:start]) && catalog.IsCredential(name, value.text)
}

// inOptionList reports whether the innermost bracket that the tokens leave open starts a list of options.
func inOptionList(tokens []token) bool {
	for i, depth := len(tokens)-1, 0; i >= 2; i-- {
		switch tokens[i].text {
		case ")":
			depth++
		case "(":
			depth--
			if depth < 0 {
				return tokens[i-1].text == "with" || tokens[i-1].text == "set" || tokens[i-2].text == "encode"
			}
		}
	}
	return false
}
