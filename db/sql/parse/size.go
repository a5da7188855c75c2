package parse

import "github.com/freshet-db/freshet/db/sqlerr"

// These bound the memory that scanning and parsing a text take.
const (
	maxTextBytes = 16 << 20
	maxTokens    = 1_000_000
	// maxLexemes bounds the scanner's work before it runs. It limits a cheap overestimate of the tokens, which
	// also counts the words and punctuation inside literals.
	maxLexemes = 4_000_000
)

func tooLong(limit int, unit string) error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "query is too long").WithDetail("It may have %d %s.", limit, unit).
		WithHint("Split it, pass large values as parameters, or load rows with COPY.")
}

// scanWithinLimits is scan for a text of any size.
func scanWithinLimits(text string) ([]token, error) {
	switch {
	case len(text) > maxTextBytes:
		return nil, tooLong(maxTextBytes, "bytes")
	case len(text) > maxLexemes && countLexemes(text) > maxLexemes:
		return nil, tooLong(maxLexemes, "words and punctuation marks, those within literals included")
	}
	tokens, err := scan(text)
	if len(tokens) > maxTokens {
		return nil, tooLong(maxTokens, "words, values and punctuation marks")
	}
	return tokens, err
}

func countLexemes(text string) (marks int) {
	inWord := false
	for _, b := range []byte(text) {
		word := isWordByte(b)
		if b > ' ' && (!word || !inWord) {
			marks++
		}
		inWord = word
	}
	return marks
}

func isWordByte(b byte) bool {
	return b >= 0x80 || b == '_' || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}
