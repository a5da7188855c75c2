package live

import (
	"crypto/tls"
	"crypto/x509"
)

// TLSConfig returns the configuration of a client that trusts some roots, or the system's if that is
// nil. It may verify nothing, only the server's certificate chain, or the host's name too.
func TLSConfig(roots *x509.CertPool, verifyChain, verifyHost bool) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots, InsecureSkipVerify: !verifyChain || !verifyHost}
	if verifyChain && !verifyHost {
		// Go's own verification is all or nothing.
		config.VerifyConnection = func(state tls.ConnectionState) error {
			chain := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				chain.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(chain)
			return err
		}
	}
	return config
}

// ParseRoots reads PEM certificates, and reports whether there are any. For nil it returns nil and true.
func ParseRoots(pem []byte) (roots *x509.CertPool, ok bool) {
	if pem == nil {
		return nil, true
	}
	roots = x509.NewCertPool()
	return roots, roots.AppendCertsFromPEM(pem)
}
