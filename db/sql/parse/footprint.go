package parse

import "strings"

// What a statement takes in memory, measured on long lists of values, of rows and of conditions.
const (
	// parsingBytesPerToken covers the scanner, PostgreSQL's parser and its tree in C, and that tree in Go.
	parsingBytesPerToken = 512
	// keptBytesPerToken covers the tree in Go and the plan that is made of it.
	keptBytesPerToken   = 256
	parsingBytesPerByte = 8
	keptBytesPerByte    = 3
	// bytesPerElement is what it takes to read one element of an array or JSON literal.
	bytesPerElement = 96
)

// A Footprint is about how much memory a text's statements take.
type Footprint struct {
	// ParsingBytes is the peak while they are parsed and planned, and KeptBytes what remains afterwards.
	ParsingBytes, KeptBytes int64
}

// Measure returns the footprint of a text without parsing it. It fails for one that Parse would refuse as too long.
func Measure(text string) (Footprint, error) {
	if len(text) > maxTextBytes {
		return Footprint{}, tooLong(maxTextBytes, "bytes")
	}
	tokens, elements := 0, 0
	for rest := text; rest != ""; {
		size := lexemeBytes(rest)
		if rest[0] > ' ' {
			tokens++
		}
		if size > 2 {
			elements += strings.Count(rest[:size], ",")
		}
		rest = rest[size:]
	}
	if tokens > maxLexemes {
		return Footprint{}, tooLong(maxLexemes, "words and punctuation marks, those within literals included")
	}
	// Parse stops after the scanner, which takes a fraction of the memory, if there are more than maxTokens.
	parsed := int64(min(tokens, maxTokens))
	return Footprint{
		ParsingBytes: parsingBytesPerToken*parsed + parsingBytesPerByte*int64(len(text)) + bytesPerElement*int64(elements),
		KeptBytes:    keptBytesPerToken*parsed + keptBytesPerByte*int64(len(text)),
	}, nil
}

// lexemeBytes returns the length of the word, literal, comment or other single byte with which a text begins.
func lexemeBytes(text string) int {
	through := func(start int, end string) int {
		if i := strings.Index(text[start:], end); i >= 0 {
			return start + i + len(end)
		}
		return len(text)
	}
	switch first := text[0]; {
	case first == '\'' || first == '"':
		return through(1, text[:1])
	case first|0x20 == 'e' && strings.HasPrefix(text[1:], "'"):
		return escapedStringBytes(text)
	case strings.HasPrefix(text, "--"):
		return through(2, "\n")
	case strings.HasPrefix(text, "/*"):
		return commentBytes(text)
	case first == '$':
		end := 1
		for end < len(text) && isWordByte(text[end]) {
			end++
		}
		if strings.HasPrefix(text[end:], "$") && (text[1] < '0' || text[1] > '9') {
			return through(end+1, text[:end+1])
		}
		return end
	case isWordByte(first):
		end := 1
		for end < len(text) && (isWordByte(text[end]) || text[end] == '$') {
			end++
		}
		return end
	}
	return 1
}

func escapedStringBytes(text string) int {
	for i := len("e'"); i < len(text); i++ {
		if text[i] == '\\' || strings.HasPrefix(text[i:], "''") {
			i++
		} else if text[i] == '\'' {
			return i + 1
		}
	}
	return len(text)
}

// commentBytes measures a comment in /* and */, which may nest.
func commentBytes(text string) int {
	depth := 0
	for i := 0; i+1 < len(text); i++ {
		switch text[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			depth--
			i++
		}
		if depth == 0 {
			return i + 1
		}
	}
	return len(text)
}
