package parse

import (
	"errors"
	"strings"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v5"
	pgparser "github.com/pganalyze/pg_query_go/v5/parser"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// token is a word, literal or punctuation mark. The zero token stands for the end of input.
type token struct {
	kind       pg.Token
	keyword    pg.KeywordKind
	start, end int32
	// text is in lower case for a bare word, and otherwise as written.
	text string
}

// isName reports whether the token is an identifier or any keyword.
func (t token) isName() bool {
	return t.kind == pg.Token_IDENT || t.keyword != pg.KeywordKind_NO_KEYWORD
}

func (t token) isNumber() bool { return t.kind == pg.Token_ICONST || t.kind == pg.Token_FCONST }

// maxNameBytes is where PostgreSQL cuts an identifier short.
const maxNameBytes = 63

// name returns the identifier that the token spells.
func (t token) name() string {
	name := t.text
	if name[0] == '"' {
		name = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
	}
	if len(name) > maxNameBytes {
		name = strings.ToValidUTF8(name[:maxNameBytes], "")
	}
	return name
}

// scan returns the tokens of a text, without its comments.
func scan(text string) ([]token, error) {
	if !utf8.ValidString(text) || strings.IndexByte(text, 0) >= 0 {
		return nil, sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)
	}
	result, err := pg.Scan(text)
	if err != nil {
		return nil, translate(err, text, func(offset int32) int32 { return offset })
	}
	tokens := make([]token, 0, len(result.Tokens))
	for i, scanned := range result.Tokens {
		t := token{kind: scanned.Token, keyword: scanned.KeywordKind, start: scanned.Start, end: scanned.End}
		switch t.kind {
		case pg.Token_SQL_COMMENT, pg.Token_C_COMMENT:
			continue
		case pg.Token_UIDENT, pg.Token_USCONST: // the scanner does not report where these end
			t.end = int32(len(text))
			if i+1 < len(result.Tokens) {
				t.end = result.Tokens[i+1].Start
			}
		}
		t.text = text[t.start:t.end]
		if t.isName() && t.text[0] != '"' {
			t.text = lowerASCII(t.text)
		}
		tokens = append(tokens, t)
	}
	return tokens, nil
}

func lowerASCII(s string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, s)
}

// translate turns an error that PostgreSQL's parser found in text into one for the user.
func translate(err error, text string, origin func(offset int32) int32) *sqlerr.Error {
	found, ok := errors.AsType[*pgparser.Error](err)
	if !ok {
		return sqlerr.New(sqlerr.StatementTooComplex, "statement cannot be represented: %v", err)
	}
	e := sqlerr.New(sqlerr.SyntaxError, "%s", strings.ToValidUTF8(found.Message, "?"))
	if found.Funcname == "report_invalid_encoding" {
		e.Code = sqlerr.CharacterNotInRepertoire
	}
	if found.Cursorpos <= 0 {
		return e
	}
	offset := 0
	for characters := 1; characters < found.Cursorpos && offset < len(text); characters++ {
		_, size := utf8.DecodeRuneInString(text[offset:])
		offset += size
	}
	return e.At(origin(int32(offset)))
}

// QuoteIdent returns a name as it must be written in SQL.
func QuoteIdent(name string) string { return types.QuoteIdentifier(name) }

func quoteLiteral(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }
