package rpc

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"math/big"
	"net"
	"time"

	"github.com/freshet-db/freshet/db/env"
)

// memberName is what every holder of the key is called in its certificate.
const memberName = "member.freshet.invalid"

// Secure returns an environment whose connections run TLS 1.3, and only with peers that hold the
// same key. Each derives the same certificate from it, and trusts no other.
func Secure(e env.Env, key []byte) (env.Env, error) {
	seed, err := hkdf.Key(sha256.New, key, nil, "freshet cluster", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	private := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		DNSNames:     []string{memberName},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC),
		KeyUsage:     x509.KeyUsageDigitalSignature,
		ExtKeyUsage:  []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	encoded, err := x509.CreateCertificate(nil, template, template, private.Public(), private) // Ed25519 draws nothing at random
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(encoded)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return secured{e, &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{encoded}, PrivateKey: private}},
		RootCAs:                trusted,
		ServerName:             memberName,
		ClientCAs:              trusted,
		ClientAuth:             tls.RequireAndVerifyClientCert,
		SessionTicketsDisabled: true,
	}}, nil
}

// secured wraps each connection in TLS. It leaves the TLS handshake to the first read or write, so
// that a peer that stalls in it is timed out like any other silent one.
type secured struct {
	env.Env
	config *tls.Config
}

func (s secured) Listen(address string) (net.Listener, error) {
	listener, err := s.Env.Listen(address)
	if err != nil {
		return nil, err
	}
	return tls.NewListener(listener, s.config), nil
}

func (s secured) Dial(address string) (net.Conn, error) {
	raw, err := s.Env.Dial(address)
	if err != nil {
		return nil, err
	}
	return tls.Client(raw, s.config), nil
}
