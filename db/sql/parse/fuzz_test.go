package parse

import (
	"os"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Any text is refused with a SQLSTATE, or gives statements whose own text parses again.
func FuzzStatements(f *testing.F) {
	examples, err := os.ReadFile("testdata/statements")
	if err != nil {
		f.Fatal(err)
	}
	for section := range strings.SplitSeq(string(examples), "parse\n") {
		input, _, _ := strings.Cut(section, "----")
		for line := range strings.Lines(input) {
			f.Add(line)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		redacted := Redact(text)
		if types.CheckText([]byte(text)) != nil { // the frontend refuses it first
			return
		}
		statements, err := Parse(text)
		if err != nil {
			if e := sqlerr.From(err); e.Code == sqlerr.InternalError || e.Position > len(text)+1 {
				t.Fatalf("unfit error %s at %d: %v", e.Code, e.Position, err)
			}
			return
		}
		if _, err := Parse(redacted); err != nil {
			t.Fatalf("redacted as %q: %v", redacted, err)
		}
		for _, s := range statements {
			forms := []string{s.Text()}
			if _, ok := s.(*CreateTable); ok {
				forms = append(forms, Normalize(s.Text()))
			}
			for _, form := range forms {
				if again, err := Parse(form); err != nil || len(again) != 1 {
					t.Fatalf("%q gives %d statements: %v", form, len(again), err)
				}
			}
			for _, mention := range Mentions(s.Text()) {
				if mention.End <= 0 || int(mention.End) > len(s.Text()) {
					t.Fatalf("%v lies outside %q", mention, s.Text())
				}
			}
		}
	})
}
