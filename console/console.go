// Package console shows and steers a cluster, real or simulated, in a terminal.
//
// The model is given time, keys and snapshots as messages, and does its I/O in commands. Each
// screen lists its keys once, and that list drives input, hints, help and --read-only alike.
package console

import (
	"context"
	"errors"
	"fmt"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/sim"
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

// RunSimulation runs a seed, and then plays it.
func RunSimulation(ctx context.Context, seed uint64, options sim.Options) error {
	recording := sim.Record(seed, options)
	defer recording.Close()
	return run(ctx, newSimulationModel(seed, recording))
}

func newSimulationModel(seed uint64, recording *sim.Recording) *model {
	replay := monitor.NewReplay(recording)
	m := newModel(replay, fmt.Sprintf("simulation of seed %d, trace %016x", seed, recording.Trace), time.UTC)
	m.player = &player{m: m, Replay: replay, playing: true, speed: 1}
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
