// Package process starts a whole Freshet process: the roles of a node.Node and, if the frontend is among them,
// a SQL listener. The command line, the simulator and the tests all start processes here.
package process

import (
	"errors"
	"log/slog"
	"net"
	"os"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/connector/live"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/connector/secret"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend"
	"github.com/freshet-db/freshet/db/frontend/webhook"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/pgserver"
	"github.com/freshet-db/freshet/storage"
)

// Process is a running process.
type Process struct {
	Node *node.Node
	// SQLAddress is where clients connect, or empty.
	SQLAddress string
	// Frontend and Webhooks are nil without that role.
	Frontend *frontend.Frontend
	Webhooks *webhook.Receiver

	env     env.Env
	stop    env.Cancel
	serving env.Group
}

// Start runs the configured roles. A frontend listens on sqlAddress.
func Start(e env.Env, config node.Config, sqlAddress string) (*Process, error) {
	p := &Process{env: e}
	var listener net.Listener
	var err error
	// Listen before starting the roles. Otherwise a process whose port is taken could depose the leader
	// of a running cluster, and then exit.
	if slices.Contains(config.Roles, node.Frontend) {
		listener, err = e.Listen(sqlAddress)
		if err != nil {
			return nil, err
		}
		p.SQLAddress = listener.Addr().String()
		config.Listen = p.SQLAddress
	}
	p.Node, err = node.Start(e, config)
	if err != nil {
		if listener != nil {
			err = errors.Join(err, listener.Close())
		}
		return nil, err
	}
	if listener != nil {
		p.Frontend = frontend.New(e, p.Node.Cluster, frontend.Options{
			Version:      config.Version,
			RootPassword: config.RootPassword,
			External:     config.External,
			ChunkRows:    config.ChunkRows,
			PieceBytes:   config.WritePieceBytes,
			Memory:       p.Node.Memory,
		})
		p.Webhooks = p.Frontend.Webhooks()
		p.serving.Go(e, "pgserver", func() {
			pgserver.Serve(e, &p.stop, listener, p.Frontend, pgserver.Options{TLS: config.TLS})
		})
	}
	return p, nil
}

// Stop ends the sessions and then the roles.
func (p *Process) Stop() {
	p.stop.Fire(rpc.ErrClosed)
	p.serving.Wait(p.env)
	p.Node.Stop()
}

// scratchCores is enough for rows to cross exchanges, and gives the same plans on every machine.
const scratchCores = 2

// StartScratch runs a whole cluster on a free loopback port, with its bucket in memory.
func StartScratch(version string) (url string, stop func(), err error) {
	e := env.Real(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
	config := node.Config{Roles: node.AllRoles, Bucket: storage.NewMemoryBucket(), Cores: scratchCores, Version: version}
	config.External = registry.RealClients(secret.Fixed(live.NewKey()))
	p, err := Start(e, config, "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	return "postgres://root@" + p.SQLAddress + "/" + catalog.DefaultDatabase + "?sslmode=disable", p.Stop, nil
}
