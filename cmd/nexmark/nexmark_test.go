package main

import (
	"errors"
	"io"
	"strings"
	"testing"
)

func eventsOf(t *testing.T, seed uint64) (streams [len(kindNames)]string) {
	w, err := openWorkspace(options{events: 500, seed: seed}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	for k, name := range kindNames {
		if err := w.readStream(name, func(r io.Reader) error {
			text, err := io.ReadAll(r)
			streams[k] += string(text)
			return err
		}); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.close(); err != nil || w.events != 500 {
		t.Fatalf("counted %d events: %v", w.events, err)
	}
	return streams
}

func TestASeedFixesTheEvents(t *testing.T) {
	streams := eventsOf(t, 1)
	if streams != eventsOf(t, 1) || streams == eventsOf(t, 2) {
		t.Error("the events do not follow the seed")
	}
	for k, want := range [...]int{person: 10, auction: 30, bid: 460} {
		if got := strings.Count(streams[k], "\n"); got != want {
			t.Errorf("%d %s events, want %d", got, kindNames[k], want)
		}
	}
}

func TestADirectoryWithoutEventsIsRefused(t *testing.T) {
	if _, err := openWorkspace(options{events: 500, data: t.TempDir()}, io.Discard); err == nil {
		t.Error("no error")
	}
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	root := rootCommand()
	for _, command := range append(root.Commands(), root) {
		if !strings.HasPrefix(command.Example, "  "+command.CommandPath()+" ") {
			t.Fatalf("%s has the example %q", command.CommandPath(), command.Example)
		}
		found, arguments, err := rootCommand().Find(strings.Fields(command.Example)[1:])
		if err == nil {
			err = errors.Join(found.ParseFlags(arguments), found.ValidateArgs(found.Flags().Args()))
		}
		if err != nil {
			t.Errorf("%s: %v", command.Example, err)
		}
	}
}

func TestChooseQueries(t *testing.T) {
	if _, err := chooseQueries(defaultQueries); err != nil {
		t.Error(err)
	}
	if _, err := chooseQueries([]string{"q1", "sources"}); err == nil {
		t.Error("accepted a file that is no query")
	}
}

func TestDigestIgnoresOnlyTheOrderOfRows(t *testing.T) {
	of := func(rows ...[][]byte) (d digest) {
		for _, row := range rows {
			d.add(row)
		}
		return d
	}
	a, b := []byte("a"), []byte("b")
	want := of([][]byte{a, b}, [][]byte{b, nil})
	if of([][]byte{b, nil}, [][]byte{a, b}) != want {
		t.Error("the order of rows matters")
	}
	for i, other := range []digest{
		of([][]byte{b, a}, [][]byte{b, nil}),
		of([][]byte{a, b}, [][]byte{b, {}}),
		of([][]byte{a, nil}, [][]byte{b, b}),
	} {
		if other == want {
			t.Errorf("multiset %d has the same digest", i)
		}
	}
}

func TestLineShowsGeometricMeans(t *testing.T) {
	got := line("geomean", []measurement{{1000, 500, 10}, {250, 125, 1000}}, []measurement{{166.7, 50, 50}, {166.7, 50, 50}})
	if want := "geomean | 500 250 100 | 167 50 50 | 3.00x 5.00x"; strings.Join(strings.Fields(got), " ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
