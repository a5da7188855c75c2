package parse

import "github.com/freshet-db/freshet/db/sqlerr"

// These bound the memory that scanning and parsing a text take.
const (
	maxTextBytes = 16 << 20
	maxTokens    = 1_000_000
	// maxMarks bounds the tokens before they are known, by counting within literals too.
	maxMarks = 4_000_000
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
	case len(text) > maxMarks && countMarks(text) > maxMarks:
		return nil, tooLong(maxMarks, "words and punctuation marks, those within literals included")
	}
	tokens, err := scan(text)
	if len(tokens) > maxTokens {
		return nil, tooLong(maxTokens, "words, values and punctuation marks")
	}
	return tokens, err
}

func countMarks(text string) (marks int) {
	inWord := false
	for _, b := range []byte(text) {
		word := b >= 0x80 || b == '_' || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
		if b > ' ' && (!word || !inWord) {
			marks++
		}
		inWord = word
	}
	return marks
}
