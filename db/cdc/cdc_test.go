package cdc_test

import (
	"testing"

	"github.com/freshet-db/freshet/db/transfer/transfertest"
)

// Package transfertest explains the commands.
func TestTranscripts(t *testing.T) { transfertest.Run(t, "testdata") }
