package main

import (
	"errors"
	"fmt"
	"net"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/db/node"
)

const (
	defaultSQLAddress = "127.0.0.1:4566"
	defaultStore      = "./freshet-data"
)

// serverFlags describe one process.
type serverFlags struct {
	store, sqlAddress, httpAddress, memory string
	keyFile, cacheDir, cacheSize           string
	tlsCert, tlsKey                        string
	config                                 node.Config
}

func (f *serverFlags) command(use, short, store, httpAddress string) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	command.RunE = func(*cobra.Command, []string) error { return serve(f) }
	flags := command.Flags()
	flags.StringVar(&f.store, "store", store, "where all data is kept: a directory, s3://bucket/prefix, gs://bucket/prefix or azblob://container/prefix")
	flags.StringVar(&f.httpAddress, "http", httpAddress, "address of /healthz and /metrics; empty for none")
	flags.StringVar(&f.tlsCert, "tls-cert", "", "PEM file with the certificate chain for SQL and HTTP clients")
	flags.StringVar(&f.tlsKey, "tls-key", "", "PEM file with the private key of --tls-cert")
	flags.StringVar(&f.memory, "memory", "2GiB", "memory budget")
	flags.StringVar(&f.keyFile, "key-file", "", "file with the key that encrypts secrets and the traffic between roles; start makes one, by default named like the store's directory with .key added")
	flags.StringVar(&f.cacheDir, "cache-dir", "", "local directory in which to cache what is read from the store; safe to delete")
	flags.StringVar(&f.cacheSize, "cache-size", "10GiB", "how much to keep in --cache-dir")
	return command
}

func (f *serverFlags) addParallelism(command *cobra.Command) {
	command.Flags().IntVar(&f.config.Cores, "parallelism", runtime.GOMAXPROCS(0), "actors of each adaptive fragment to run here")
	command.Flags().StringVar(&f.config.ResourceGroup, "resource-group", "default", "group of compute nodes that this one belongs to")
}

func startCommand() *cobra.Command {
	f := &serverFlags{config: node.Config{Roles: node.AllRoles}}
	command := f.command("start", "Run all four roles in one process", defaultStore, defaultHTTPAddress)
	command.Flags().StringVar(&f.sqlAddress, "listen", defaultSQLAddress, "address for PostgreSQL clients")
	f.addParallelism(command)
	return command
}

func roleCommands() []*cobra.Command {
	return []*cobra.Command{
		roleCommand(node.Meta, "Run a meta node, which leads or stands by", "127.0.0.1:5690"),
		roleCommand(node.Compute, "Run a compute node, which maintains tables and views", "127.0.0.1:5688"),
		roleCommand(node.Frontend, "Run a frontend, which serves PostgreSQL clients", defaultSQLAddress),
		roleCommand(node.Compactor, "Run a compactor, which merges stored data", "127.0.0.1:6660"),
	}
}

func roleCommand(role node.Role, short, address string) *cobra.Command {
	f := &serverFlags{config: node.Config{Roles: []node.Role{role}}}
	command := f.command(string(role), short, "", "")
	flags := command.Flags()
	if role == node.Frontend {
		flags.StringVar(&f.sqlAddress, "listen", address, "address for PostgreSQL clients")
	} else {
		flags.StringVar(&f.config.Address, "listen", address, "address at which the other roles reach this one")
	}
	flags.StringSliceVar(&f.config.Metas, "meta", []string{"127.0.0.1:5690"}, "addresses of the meta nodes")
	if role == node.Compute {
		f.addParallelism(command)
	}
	command.PreRunE = func(*cobra.Command, []string) error {
		if f.store == "" {
			return errors.New("--store is required, and must be the same for every role")
		}
		if host, _, err := net.SplitHostPort(f.config.Address); role != node.Frontend && (err != nil || host == "" || net.ParseIP(host).IsUnspecified()) {
			return fmt.Errorf("--listen %q must be a host and port that the other roles can dial", f.config.Address)
		}
		return nil
	}
	return command
}
