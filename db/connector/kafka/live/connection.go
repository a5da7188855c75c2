// Package live implements the Kafka connector's Consumer and Producer with franz-go.
package live

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/freshet-db/freshet/db/connector/kafka"
	shared "github.com/freshet-db/freshet/db/connector/live"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// clientOptions returns what a franz-go client needs to reach the brokers.
func clientOptions(c kafka.Connection) ([]kgo.Opt, error) {
	options := []kgo.Opt{kgo.SeedBrokers(c.Brokers...), kgo.ClientID(c.ClientID), kgo.DialTimeout(c.Timeout), kgo.DisableClientMetrics()}
	if c.TLS != nil {
		config, err := tlsConfig(c.TLS)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	switch c.Mechanism {
	case "":
	case "plain":
		options = append(options, kgo.SASL(plain.Auth{User: c.User, Pass: c.Password}.AsMechanism()))
	case "scram-sha-256":
		options = append(options, kgo.SASL(scram.Auth{User: c.User, Pass: c.Password}.AsSha256Mechanism()))
	case "scram-sha-512":
		options = append(options, kgo.SASL(scram.Auth{User: c.User, Pass: c.Password}.AsSha512Mechanism()))
	default:
		invariant.Failf("kafka: the unknown SASL mechanism %q was accepted", c.Mechanism)
	}
	return options, nil
}

func tlsConfig(t *kafka.TLS) (*tls.Config, error) {
	roots, ok := shared.ParseRoots(t.CA)
	if !ok {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "properties.ssl.ca.location holds no PEM certificate")
	}
	config := shared.TLSConfig(roots, t.VerifyChain, t.VerifyHost)
	if t.Certificate != nil || t.Key != nil {
		pair, err := tls.X509KeyPair(t.Certificate, t.Key)
		if err != nil {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "cannot use the client's certificate and key: %v", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// explain turns an error of franz-go, which must not be nil, into one that names the cause for the user.
func explain(c kafka.Connection, err error) *sqlerr.Error {
	brokers := strings.Join(c.Brokers, ", ")
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	dial, failedCall := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.UnknownTopicID), errors.Is(err, kerr.InvalidTopicException):
		return sqlerr.New(sqlerr.UndefinedObject, "Kafka at %s has no topic %q", brokers, c.Topic)
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism):
		return sqlerr.New(sqlerr.InvalidAuthorization, "Kafka at %s refused the user name, password or SASL mechanism: %v", brokers, err)
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return sqlerr.New(sqlerr.InsufficientPrivilege, "Kafka at %s denies access to topic %q", brokers, c.Topic)
	case untrusted:
		return sqlerr.New(sqlerr.ConnectionFailure, "cannot trust Kafka at %s: %v", brokers, err).
			WithHint("Name its certificate authority in properties.ssl.ca.location.")
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return sqlerr.New(sqlerr.ConnectionFailure, "Kafka at %s did not answer within %v", brokers, c.Timeout)
	case failedCall && dial.Op == "dial":
		return sqlerr.New(sqlerr.ConnectionFailure, "cannot reach Kafka at %s: %v", brokers, dial)
	}
	return sqlerr.New(sqlerr.ConnectionFailure, "cannot talk to Kafka at %s: %v", brokers, err).
		WithHint("A broker hangs up on a wrong password or a wrong properties.security.protocol.")
}
