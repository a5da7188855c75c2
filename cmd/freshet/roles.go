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
	defaultSQLAddress  = "127.0.0.1:4566"
	defaultHTTPAddress = "127.0.0.1:5691"
	defaultMetaAddress = "127.0.0.1:5690"
	defaultStore       = "./freshet-data"
)

// serverFlags describe one server process: freshet start, or one role of a cluster.
type serverFlags struct {
	store       string
	sqlAddress  string // empty without the frontend role
	httpAddress string // empty for no HTTP server
	memory      string
	keyFile     string
	cacheDir    string
	cacheSize   string
	tlsCert     string
	tlsKey      string
	// config takes the flags that need no parsing. serve fills in the rest.
	config node.Config
}

// standalone reports whether the process is a whole cluster, as with freshet start.
func (f *serverFlags) standalone() bool { return len(f.config.Roles) > 1 }

// bind makes a command run the server, and gives it the flags that every server has.
// The defaults of --store and --http are the values that f already holds.
func (f *serverFlags) bind(command *cobra.Command) {
	command.Args = cobra.NoArgs
	command.RunE = func(command *cobra.Command, _ []string) error { return serve(f, command.OutOrStdout()) }
	flags := command.Flags()
	flags.StringVar(&f.store, "store", f.store, "where all data is kept: a directory, s3://bucket/prefix, gs://bucket/prefix or azblob://container/prefix")
	flags.StringVar(&f.httpAddress, "http", f.httpAddress, "address of /healthz and /metrics; empty for none")
	flags.StringVar(&f.tlsCert, "tls-cert", "", "PEM file with the certificate chain for SQL and HTTP clients")
	flags.StringVar(&f.tlsKey, "tls-key", "", "PEM file with the private key of --tls-cert")
	flags.StringVar(&f.memory, "memory", "2GiB", "memory budget")
	flags.StringVar(&f.keyFile, "key-file", "", "file with the key that encrypts secrets and the traffic between roles; start makes one, by default named like the store's directory with .key added")
	flags.StringVar(&f.cacheDir, "cache-dir", "", "local directory in which to cache the store; safe to delete (default for an object store: freshet in the user's cache directory)")
	flags.StringVar(&f.cacheSize, "cache-size", "10GiB", "most to keep in --cache-dir; 0 for no disk cache")
}

// bindCompute gives a command the flags of the compute role.
func (f *serverFlags) bindCompute(command *cobra.Command) {
	flags := command.Flags()
	flags.IntVar(&f.config.Cores, "parallelism", runtime.GOMAXPROCS(0), "actors of each adaptive fragment to run here")
	flags.StringVar(&f.config.ResourceGroup, "resource-group", "default", "group of compute nodes that this one belongs to")
}

func startCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "start",
		Short: "Run all four roles in one process",
		Example: example(
			"# Keep the data in ./freshet-data, and serve clients on this machine.",
			"freshet start",
			"# Keep it in S3, with the credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
			"freshet start --store s3://my-bucket/freshet",
			"# Serve other machines too. Set FRESHET_ROOT_PASSWORD first.",
			"freshet start --listen 0.0.0.0:4566 --tls-cert server.pem --tls-key server.key",
		),
	}
	f := &serverFlags{store: defaultStore, httpAddress: defaultHTTPAddress, config: node.Config{Roles: node.AllRoles}}
	f.bind(command)
	f.bindCompute(command)
	command.Flags().StringVar(&f.sqlAddress, "listen", defaultSQLAddress, "address for PostgreSQL clients")
	return command
}

func roleCommands() []*cobra.Command {
	return []*cobra.Command{
		roleCommand(node.Meta, defaultMetaAddress, "Run a meta node, which leads or stands by", example(
			"freshet meta --store s3://my-bucket/freshet",
			"# A second one on the same store stands by.",
			"freshet meta --store s3://my-bucket/freshet --listen 127.0.0.1:5790",
		)),
		roleCommand(node.Compute, "127.0.0.1:5688", "Run a compute node, which maintains tables and views", example(
			"freshet compute --store s3://my-bucket/freshet --meta 127.0.0.1:5690,127.0.0.1:5790",
			"# Across machines, every role needs the same key file.",
			"freshet compute --store s3://my-bucket/freshet --listen node1:5688 --meta meta1:5690 --key-file cluster.key",
		)),
		roleCommand(node.Frontend, defaultSQLAddress, "Run a frontend, which serves PostgreSQL clients", example(
			"freshet frontend --store s3://my-bucket/freshet --meta 127.0.0.1:5690,127.0.0.1:5790",
		)),
		roleCommand(node.Compactor, "127.0.0.1:6660", "Run a compactor, which merges stored data", example(
			"freshet compactor --store s3://my-bucket/freshet --meta 127.0.0.1:5690,127.0.0.1:5790",
		)),
	}
}

func roleCommand(role node.Role, defaultAddress, short, examples string) *cobra.Command {
	command := &cobra.Command{Use: string(role), Short: short, Example: examples}
	f := &serverFlags{config: node.Config{Roles: []node.Role{role}}}
	f.bind(command)
	if role == node.Compute {
		f.bindCompute(command)
	}
	flags := command.Flags()
	if role == node.Frontend {
		flags.StringVar(&f.sqlAddress, "listen", defaultAddress, "address for PostgreSQL clients")
	} else {
		flags.StringVar(&f.config.Address, "listen", defaultAddress, "address at which the other roles reach this one")
	}
	flags.StringSliceVar(&f.config.Metas, "meta", []string{defaultMetaAddress}, "addresses of the meta nodes")
	command.PreRunE = func(*cobra.Command, []string) error {
		if f.store == "" {
			return errors.New("--store is required, and must be the same for every role")
		}
		if role != node.Frontend && !isDialable(f.config.Address) {
			return fmt.Errorf("--listen %q must be a host and port that the other roles can dial", f.config.Address)
		}
		return nil
	}
	return command
}

// isDialable reports whether an address names one host. ":5688" and "0.0.0.0:5688" do not.
func isDialable(address string) bool {
	host, _, err := net.SplitHostPort(address)
	return err == nil && !isWildcard(host)
}

// isWildcard reports whether listening on a host means listening on every address of the machine.
func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }
