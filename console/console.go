// Package console shows and steers a cluster, real or simulated, in a terminal.
//
// The model is given time, keys and snapshots as messages, and does its I/O in commands. Each screen is a
// file. It lists its keys once, and that list drives input, hints, help and --read-only alike. The parts are
// below this package:
//
//	monitor  reads a cluster into snapshots, and diagnoses it
//	replay   does the same for a recorded run of the simulator
//	ui       draws lines, tables and charts
//	units    formats numbers
//	demo     keeps a small shop busy, to have something to look at
package console

import (
	"context"
	"errors"
	"fmt"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/console/replay"
)

// tickInterval is how often the model is told the time.
const tickInterval = 200 * time.Millisecond

// Run shows a server until the user quits or the context ends. It fails if the first reading does.
func Run(ctx context.Context, server *monitor.Server, readOnly bool) error {
	m, err := newServerModel(ctx, server, monitor.Want{})
	if err != nil {
		return err
	}
	if !readOnly {
		m.execute = server.Execute
	}
	return run(ctx, m)
}

func newServerModel(ctx context.Context, server *monitor.Server, want monitor.Want) (m *model, err error) {
	m = newModel(server, server.String(), time.Local)
	m.snapshot, err = server.Read(ctx, want)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", server, err)
	}
	m.refresh()
	return m, nil
}

// Play shows a simulated run, with keys to move through it, until the user quits or the context ends.
func Play(ctx context.Context, r *replay.Replay) error { return run(ctx, newSimulationModel(r)) }

func newSimulationModel(r *replay.Replay) *model {
	m := newModel(r, r.Title, time.UTC)
	m.player = &player{m: m, replay: r, playing: true, speed: 1}
	m.addTab("Faults", newFaults(m))
	return m
}

func run(ctx context.Context, m *model) error {
	var stop context.CancelFunc
	m.ctx, stop = context.WithCancel(ctx)
	defer m.close()
	defer stop()
	program := tea.NewProgram(m, tea.WithContext(m.ctx))
	go func() {
		ticker := time.NewTicker(tickInterval)
		defer ticker.Stop()
		for now := time.Now(); m.ctx.Err() == nil; now = <-ticker.C {
			program.Send(tickMsg(now))
		}
	}()
	if _, err := program.Run(); err != nil && ctx.Err() == nil && !errors.Is(err, tea.ErrInterrupted) {
		return err
	}
	return nil
}
