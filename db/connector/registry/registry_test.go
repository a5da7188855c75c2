package registry

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/format"
	"github.com/freshet-db/freshet/db/connector/option"
	"github.com/freshet-db/freshet/db/env"
)

const connectorPath = "github.com/freshet-db/freshet/db/connector/"

// sharedFolders are those beside the connectors that hold none.
var sharedFolders = []string{"format", "live", "option", "registry", "secret"}

func connectorFolders(t *testing.T) (folders []string) {
	entries, err := os.ReadDir("..")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if entry.IsDir() && !slices.Contains(sharedFolders, entry.Name()) {
			folders = append(folders, entry.Name())
		}
	}
	return folders
}

func TestEveryConnectorIsListed(t *testing.T) {
	list, err := os.ReadFile("registry.go")
	if err != nil {
		t.Fatal(err)
	}
	exported := regexp.MustCompile(`(?m)^func ([A-Z]\w*)\(.*\) connector\.Definition \{`)
	for _, folder := range connectorFolders(t) {
		paths, _ := filepath.Glob(filepath.Join("..", folder, "*.go")) // the pattern is well formed
		found := 0
		for _, path := range paths {
			source, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			for _, match := range exported.FindAllSubmatch(source, -1) {
				found++
				if call := fmt.Sprintf("\n\t%s.%s(", folder, match[1]); !strings.Contains(string(list), call) {
					t.Errorf("%s.%s has no line in the list", folder, match[1])
				}
			}
		}
		if found == 0 {
			t.Errorf("folder %s exports no Definition", folder)
		}
	}
}

func TestOnlyTheRegistryImportsAConnector(t *testing.T) {
	folders := connectorFolders(t)
	checked := 0
	for _, root := range []string{"db", "pgserver", "cmd"} {
		err := fs.WalkDir(os.DirFS("../../.."), root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.HasPrefix(path, "db/connector/registry/") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join("../../..", path), nil, parser.ImportsOnly)
			if err != nil {
				return err
			}
			checked++
			for _, imported := range file.Imports {
				below, ok := strings.CutPrefix(strings.Trim(imported.Path.Value, `"`), connectorPath)
				folder, _, _ := strings.Cut(below, "/")
				if ok && slices.Contains(folders, folder) && !strings.HasPrefix(path, "db/connector/"+folder+"/") {
					t.Errorf("%s imports the connector %s; ask registry.Lookup instead", path, folder)
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if checked == 0 {
		t.Error("found no source files")
	}
}

// Stores hold these names, and who may use a connector is a matter of security. So a connector may be
// added, but none of these may go or change.
func TestReleasedConnectorsStay(t *testing.T) {
	for name, want := range map[string]string{
		"blackhole":    "contained sink",
		"datagen":      "contained source",
		"jdbc":         "sink",
		"kafka":        "source sink",
		"nexmark":      "contained",
		"posix_fs":     "source",
		"postgres":     "sink",
		"postgres-cdc": "cdc",
		"pubnub":       "source",
		"s3":           "source",
		"table":        "contained sink",
		"webhook":      "contained webhook",
		"KAFKA":        "source sink",
		"unknown":      "",
	} {
		d := Lookup(name)
		var got []string
		note := func(holds bool, word string) {
			if holds {
				got = append(got, word)
			}
		}
		note(d.Reach == connector.Contained, "contained")
		note(d.Source != nil, "source")
		note(d.Sink != nil, "sink")
		note(d.CDC != nil, "cdc")
		note(d.Webhook, "webhook")
		if strings.Join(got, " ") != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	if IntoTableName() != "table" || WebhookName() != "webhook" {
		t.Errorf("INTO implies %q, and a webhook is %q", IntoTableName(), WebhookName())
	}
}

func TestDefinitionsAreConsistent(t *testing.T) {
	for _, d := range definitions {
		t.Run(d.Name, func(t *testing.T) {
			require(t, d.Name != "" && d.Name == strings.ToLower(d.Name), "the name must be in lower case")
			require(t, len(namesOf(func(other connector.Definition) bool { return other.Name == d.Name })) == 1, "the name is listed twice")
			require(t, count(d.Source != nil, d.CDC != nil, d.Webhook) <= 1, "CREATE SOURCE or TABLE could mean several roles")
			if d.Source != nil {
				checkSource(t, d.Source)
			}
			if d.Sink != nil {
				checkSink(t, d.Sink)
			}
			if c := d.CDC; c != nil {
				require(t, c.Product != "" && c.FormatPosition != nil && c.Open != nil, "CDC needs Product, FormatPosition and Open")
				checkOptions(t, c.Options)
				checkFixedOptions(t, c.Options, c.FixedOptions)
			}
		})
	}
}

func checkSource(t *testing.T, s *connector.SourceDefinition) {
	require(t, s.Open != nil && len(s.Formats) > 0, "a source needs Open and Formats")
	require(t, (s.Resets == connector.NoResets) == (s.SplitNoun == ""), "Resets and SplitNoun go together")
	require(t, s.NonReplayable || s.Columns == nil, "only a non-replayable source has Columns")
	checkOptions(t, s.Options)
	checkFixedOptions(t, s.Options, s.FixedOptions)
	for _, field := range s.Includes {
		format.IncludeType(field) // panics at a field that package format cannot fill
	}
	if s.NonReplayable {
		return
	}
	for _, clause := range s.Formats {
		require(t, slices.Contains([]string{format.Plain, format.Upsert, format.Debezium}, clause.Format), "there is no FORMAT "+clause.Format)
		// This panics at an unknown encoding. Its error is only that options are missing.
		r := &catalog.Relation{Connector: &catalog.Connector{Format: clause.Format, Encode: clause.Encode}}
		_, _ = format.New(connector.Config{Env: env.Real(slog.Default()), Relation: r})
	}
}

func checkSink(t *testing.T, s *connector.SinkDefinition) {
	require(t, s.Declare != nil && s.UpsertHint != "", "a sink needs Declare and UpsertHint")
	require(t, count(s.Open != nil, s.IntoTable, s.Discards) == 1, "a sink needs exactly one of Open, IntoTable and Discards")
	checkOptions(t, slices.Concat(commonSinkOptions, s.Options))
	checkOptions(t, slices.Concat(commonEncodeOptions, s.EncodeOptions))
}

func checkOptions(t *testing.T, options option.Table) {
	seen := map[string]bool{}
	for _, spec := range options {
		require(t, !seen[spec.Name], spec.Name+" is listed twice")
		seen[spec.Name] = true
		require(t, !spec.Required || spec.Default == "", spec.Name+" is required, so its default is never used")
		require(t, spec.Choices == nil || spec.Default == "" || slices.Contains(spec.Choices, spec.Default), spec.Name+" has a default that is no choice")
		for _, choice := range spec.Choices {
			require(t, choice == strings.ToLower(choice), spec.Name+" has a choice that is not in lower case")
		}
	}
}

func checkFixedOptions(t *testing.T, options option.Table, fixed []string) {
	for _, name := range fixed {
		require(t, slices.ContainsFunc(options, func(spec option.Spec) bool { return spec.Name == name }), name+" is fixed, but is no option")
	}
	for _, spec := range options {
		require(t, slices.Contains(fixed, spec.Name) == slices.Contains(FixedOptions(), spec.Name), spec.Name+" is fixed for another connector, and so for this one")
	}
}

func require(t *testing.T, holds bool, problem string) {
	t.Helper()
	if !holds {
		t.Error(problem)
	}
}

func count(conditions ...bool) int {
	return len(slices.DeleteFunc(conditions, func(holds bool) bool { return !holds }))
}

// The simulator relies on this: a connector that it has no model of must not use its live adapter.
func TestWithoutANetworkOnlyModelsAndLocalConnectorsOpen(t *testing.T) {
	for _, d := range definitions {
		_, err := ExternalClients{}.reachable(d.Name)
		if refused := err != nil; refused != (d.Reach == connector.Network) {
			t.Errorf("%s without a network: %v", d.Name, err)
		}
		model := connector.Definition{Name: d.Name, CDC: &connector.CDCDefinition{}}
		for _, network := range []bool{false, true} {
			got, err := ExternalClients{Network: network, Models: []connector.Definition{model}}.reachable(d.Name)
			if err != nil || got.CDC != model.CDC {
				t.Errorf("%s is not replaced by its model: %v", d.Name, err)
			}
		}
	}
}
