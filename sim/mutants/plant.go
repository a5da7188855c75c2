package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// bugVariable is the environment variable that wakes one of a binary's bugs.
const bugVariable = "FRESHET_PLANTED_BUG"

// switchFile is added to each package that has a bug.
const switchFile = `package %s

import "os"

var plantedBug = os.Getenv("` + bugVariable + `")
`

// plantAll returns the files to build in place of the source's, by path. In them, each function that a
// bug edits starts by handing over to an edited copy of itself if that bug is awake:
//
//	func (l *leader) held(n int) bool {
//		if plantedBug == "off-by-one" { return func() bool { return n > 1 }() }
//		return n > 0
//	}
func plantAll(bugs []*bug, source fs.FS) (map[string]string, error) {
	files := map[string]string{}
	planted := map[string]*goFile{}
	for _, b := range bugs {
		if planted[b.file] == nil {
			text, err := fs.ReadFile(source, b.file)
			if err != nil {
				return nil, fmt.Errorf("bug %s: %w", b.name, err)
			}
			planted[b.file], err = parseGo(b.file, string(text))
			if err != nil {
				return nil, err
			}
		}
		file := planted[b.file]
		if err := file.plant(b); err != nil {
			return nil, fmt.Errorf("bug %s: %w", b.name, err)
		}
		files[b.file] = file.plantedText()
		files[path.Join(path.Dir(b.file), "planted_bug.go")] = fmt.Sprintf(switchFile, file.packageName)
	}
	return files, nil
}

// A goFile is a source file, cut into the bodies of its functions and the text between them.
type goFile struct {
	path        string
	text        string
	packageName string
	functions   []*function
	// tail is the text from the last function's closing brace on.
	tail string
}

type function struct {
	// head is the text since the last function's body, up to and with this one's opening brace.
	head string
	// results is the part of the signature after the parameters, and may be empty.
	results string
	// handOvers has a statement for each bug that edits the function.
	handOvers []string
	// body is the text between the braces.
	body string
}

func parseGo(path, text string) (*goFile, error) {
	positions := token.NewFileSet()
	syntax, err := parser.ParseFile(positions, path, text, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	offset := positions.File(syntax.Pos()).Offset
	file := &goFile{path: path, text: text, packageName: syntax.Name.Name}
	cut := 0
	for _, declaration := range syntax.Decls {
		f, ok := declaration.(*ast.FuncDecl)
		if !ok || f.Body == nil {
			continue
		}
		start := offset(f.Body.Lbrace) + 1
		end := offset(f.Body.Rbrace)
		file.functions = append(file.functions, &function{
			head:    text[cut:start],
			results: strings.TrimSpace(text[offset(f.Type.Params.End()) : start-1]),
			body:    text[start:end],
		})
		cut = end
	}
	file.tail = text[cut:]
	return file, nil
}

// plant adds a hand-over to each function that a bug edits.
func (file *goFile) plant(b *bug) error {
	text, err := b.apply(file.text)
	if err != nil {
		return err
	}
	edited, err := parseGo(file.path, text)
	if err != nil {
		return err
	}
	sameHead := func(a, b *function) bool { return a.head == b.head }
	if text == file.text || edited.tail != file.tail || !slices.EqualFunc(edited.functions, file.functions, sameHead) {
		return errors.New("its edits must change the bodies of declared functions, and nothing else")
	}
	for i, f := range file.functions {
		if body := edited.functions[i].body; body != f.body {
			f.handOvers = append(f.handOvers, handOver(b.name, f.results, body))
		}
	}
	return nil
}

// handOver returns the statement that runs an edited body in place of its function's own. The body is
// a function literal, and not a block, so that its labels, defers and named results stay its own.
func handOver(bugName, results, body string) string {
	if results == "" {
		return fmt.Sprintf("if plantedBug == %q { func() {%s}(); return }", bugName, body)
	}
	return fmt.Sprintf("if plantedBug == %q { return func() %s {%s}() }", bugName, results, body)
}

func (file *goFile) plantedText() string {
	var text strings.Builder
	for _, f := range file.functions {
		text.WriteString(f.head)
		for _, statement := range f.handOvers {
			text.WriteString("\n" + statement + "\n")
		}
		text.WriteString(f.body)
	}
	return text.String() + file.tail
}
