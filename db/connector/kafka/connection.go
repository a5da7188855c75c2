package kafka

import (
	"net"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/connector/option"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const (
	topicOption       = "topic"
	brokersOption     = "properties.bootstrap.server"
	protocolOption    = "properties.security.protocol"
	mechanismOption   = "properties.sasl.mechanism"
	userOption        = "properties.sasl.username"
	passwordOption    = "properties.sasl.password"
	caOption          = "properties.ssl.ca.location"
	certificateOption = "properties.ssl.certificate.location"
	keyOption         = "properties.ssl.key.location"
	verifyOption      = "properties.enable.ssl.certificate.verification"
	identifyOption    = "properties.ssl.endpoint.identification.algorithm"
	clientOption      = "properties.client.id"
	callTimeoutOption = "properties.sync.call.timeout"
	defaultPort       = "9092"
)

// connectionOptions are those that sources and sinks share.
var connectionOptions = option.Table{
	{Name: topicOption, Required: true},
	{Name: brokersOption, Required: true},
	{Name: protocolOption, Default: "plaintext", Choices: []string{"plaintext", "ssl", "sasl_plaintext", "sasl_ssl"}},
	{Name: mechanismOption, Choices: []string{"plain", "scram-sha-256", "scram-sha-512", "gssapi", "oauthbearer"}},
	{Name: userOption},
	{Name: passwordOption},
	{Name: caOption},
	{Name: certificateOption},
	{Name: keyOption},
	{Name: verifyOption, Default: "true"},
	{Name: identifyOption, Default: "https", Choices: []string{"https", "none"}},
	{Name: clientOption, Default: "freshet"},
	{Name: callTimeoutOption, Default: "5s"},
}

// Connection says how to reach a topic.
type Connection struct {
	Topic    string
	Brokers  []string
	ClientID string
	// Timeout bounds a call that is not a wait for messages.
	Timeout time.Duration
	// TLS is nil for plain text.
	TLS *TLS
	// Mechanism is plain, scram-sha-256 or scram-sha-512, or empty without SASL.
	Mechanism, User, Password string
}

// TLS holds PEM blocks. Without a CA, the system's roots are trusted.
type TLS struct {
	CA, Certificate, Key    []byte
	VerifyChain, VerifyHost bool
}

// readConnection reads the connectionOptions, and leaves any error in the values.
func readConnection(v *option.Values, files env.Files) Connection {
	c := Connection{
		Topic:    v.Text(topicOption),
		ClientID: v.Text(clientOption),
		Timeout:  v.Duration(callTimeoutOption, time.Second, 100*time.Millisecond, 10*time.Minute),
	}
	for broker := range strings.SplitSeq(v.Text(brokersOption), ",") {
		broker = strings.TrimSpace(broker)
		if !strings.Contains(broker, ":") {
			broker += ":" + defaultPort
		}
		if host, _, err := net.SplitHostPort(broker); err != nil || host == "" || strings.Contains(broker, "/") {
			v.Refuse(brokersOption, "host:port, or several with commas between")
		}
		c.Brokers = append(c.Brokers, broker)
	}
	protocol := v.Choice(protocolOption)
	if strings.HasSuffix(protocol, "ssl") {
		c.TLS = &TLS{
			CA:          v.File(caOption, files),
			Certificate: v.File(certificateOption, files),
			Key:         v.File(keyOption, files),
			VerifyChain: v.Bool(verifyOption),
			VerifyHost:  v.Choice(identifyOption) == "https",
		}
	} else {
		refuseUnused(v, "SSL or SASL_SSL", caOption, certificateOption, keyOption)
	}
	if !strings.HasPrefix(protocol, "sasl") {
		refuseUnused(v, "SASL_SSL or SASL_PLAINTEXT", mechanismOption, userOption, passwordOption)
		return c
	}
	c.Mechanism = v.Choice(mechanismOption)
	c.User = v.Text(userOption)
	c.Password = v.Text(passwordOption)
	if c.Mechanism == "gssapi" || c.Mechanism == "oauthbearer" {
		v.Fail(sqlerr.Unsupported("the SASL mechanism %s", strings.ToUpper(c.Mechanism)))
	}
	v.Require(mechanismOption, userOption, passwordOption)
	return c
}

// refuseUnused refuses options that have a meaning only under other protocols.
func refuseUnused(v *option.Values, protocols string, names ...string) {
	for _, name := range names {
		if v.Has(name) {
			v.Fail(sqlerr.New(sqlerr.InvalidParameterValue, "the option %s needs %s to be %s", name, protocolOption, protocols))
		}
	}
}
