package parse

// Word is an identifier or a keyword in a text.
type Word struct {
	Name     string
	Location int32
	// BareCall says that it has no qualifier, and that a parenthesis follows it.
	BareCall bool
	// AfterAS says that it follows AS, and so is an alias or a type.
	AfterAS bool
}

// Words lists the words of a text that has been parsed before.
func Words(text string) (words []Word) {
	tokens, _ := scan(text)
	for i, t := range tokens {
		if !t.isName() {
			continue
		}
		around := parser{tokens: tokens, next: i}
		before := around.lookAhead(-1).text
		words = append(words, Word{
			Name:     t.name(),
			Location: t.start,
			BareCall: before != "." && around.lookAhead(1).text == "(",
			AfterAS:  before == "as",
		})
	}
	return words
}
