// Command check runs the determinism analyzer: go run ./sim/determinism/check ./...
package main

import (
	"golang.org/x/tools/go/analysis/singlechecker"

	"github.com/freshet-db/freshet/sim/determinism"
)

func main() { singlechecker.Main(determinism.Analyzer) }
