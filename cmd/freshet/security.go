package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"

	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/env"
)

const rootPasswordVariable = "FRESHET_ROOT_PASSWORD"

// secure fills in root's password, the certificate for clients and the key between roles.
func (f *serverFlags) secure(e env.Env) (err error) {
	if password := os.Getenv(rootPasswordVariable); password != "" {
		f.config.RootPassword, err = access.NewVerifier(password, e.Random)
		if err != nil {
			return fmt.Errorf("%s: %w", rootPasswordVariable, err)
		}
	}
	f.config.TLS, err = f.loadCertificate()
	if err != nil {
		return err
	}
	if f.config.TLS == nil && f.sqlAddress != "" && !isLoopback(f.sqlAddress) {
		e.Log().Warn("clients on other machines need a password, but their traffic is not encrypted; give --tls-cert and --tls-key")
	}
	f.config.ClusterKey, err = f.clusterKey()
	return err
}

// loadCertificate returns nil if the flags do not ask for TLS.
func (f *serverFlags) loadCertificate() (*tls.Config, error) {
	if f.tlsCert == "" && f.tlsKey == "" {
		return nil, nil
	}
	if f.tlsCert == "" || f.tlsKey == "" {
		return nil, errors.New("--tls-cert and --tls-key go together")
	}
	certificate, err := tls.LoadX509KeyPair(f.tlsCert, f.tlsKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}

// clusterKey returns the key that secures the traffic between roles. It returns nil if the process
// is standalone, or if it has no key file and all the roles that it knows of are on loopback.
func (f *serverFlags) clusterKey() ([]byte, error) {
	addresses := append([]string{f.config.Address}, f.config.Metas...)
	addresses = slices.DeleteFunc(addresses, func(address string) bool { return address == "" })
	if len(addresses) == 0 {
		return nil, nil
	}
	if f.keyFile == "" {
		for _, address := range addresses {
			if !isLoopback(address) {
				return nil, fmt.Errorf("%s is not on loopback, so every role needs the same --key-file; make one with: openssl rand -hex 32", address)
			}
		}
		return nil, nil
	}
	load := f.secretKeys(f.keyFile, io.Discard)
	keys, err := load(false)
	if err != nil {
		return nil, fmt.Errorf("--key-file: %w", err)
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("--key-file %q is empty; fill it with: openssl rand -hex 32", f.keyFile)
	}
	return keys[0][:], nil
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
