package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/charmbracelet/x/term"

	"github.com/freshet-db/freshet/db/env"
)

func hasTerminal() bool { return term.IsTerminal(os.Stdin.Fd()) && term.IsTerminal(os.Stdout.Fd()) }

// printLines writes lines that may hold users' text, such as the names of views.
func printLines(out io.Writer, lines []string) error {
	for _, line := range lines {
		if _, err := fmt.Fprintln(out, printable(line)); err != nil {
			return err
		}
	}
	return nil
}

// printable spells out control characters, as in \x1b, so that users' text cannot steer a terminal.
func printable(text string) string {
	quoted := strconv.QuoteToGraphic(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// quietEnv is the real environment, with a log of warnings and errors only.
func quietEnv() env.Env {
	return env.Real(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
}

// cancelOnSignal returns a token that the first SIGTERM or SIGINT fires. A second ends the process.
func cancelOnSignal() *env.Cancel {
	cancel := new(env.Cancel)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	go func() {
		<-signals
		signal.Reset()
		cancel.Fire(errors.New("interrupted"))
	}()
	return cancel
}
