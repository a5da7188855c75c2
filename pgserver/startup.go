package pgserver

import (
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/freshet-db/freshet/db/frontend"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/pgserver/peer"
)

// start reads the client's first message, and opens the session. A connection that brings a cancel request
// gets none, and ends with errGone.
func (c *connection) start() error {
	stream, err := c.negotiate()
	if err != nil {
		return err
	}
	c.in.stream = stream
	c.server.tasks.Go(c.server.env, "pgserver read", c.in.readInBackground)
	message, err := c.decoder.ReceiveStartupMessage()
	if err != nil {
		return protocolError(err)
	}
	switch m := message.(type) {
	case *pgproto3.StartupMessage:
		return c.connect(m)
	case *pgproto3.CancelRequest:
		c.server.cancel(m.ProcessID, m.SecretKey)
		return errGone
	}
	return sqlerr.New(sqlerr.ProtocolViolation, "too many requests for encryption")
}

func (c *connection) connect(m *pgproto3.StartupMessage) error {
	remote := isRemote(c.socket.RemoteAddr())
	if remote && c.server.TLS != nil && !c.encrypted {
		return sqlerr.New(sqlerr.InvalidAuthorization, "a client on another machine must use TLS").
			WithHint("Connect with sslmode=verify-full.")
	}
	if c.overLimit {
		return sqlerr.New(sqlerr.TooManyConnections, "sorry, too many clients already")
	}
	startup, extensions, err := readStartup(m.Parameters)
	if err != nil {
		return err
	}
	if m.ProtocolVersion != pgproto3.ProtocolVersion30 || len(extensions) > 0 {
		c.send(&pgproto3.NegotiateProtocolVersion{
			NewestMinorProtocol: pgproto3.ProtocolVersion30,
			UnrecognizedOptions: extensions,
		})
	}
	startup.ProcessID = c.id
	startup.Interrupt = c.interrupt
	startup.Remote = remote
	if socket, isReal := c.socket.(*net.TCPConn); isReal {
		startup.IsOtherAccount = func() bool { return peer.IsOtherAccount(socket) }
	}
	startup.Prove = c.prove
	c.session, err = c.server.frontend.Connect(c.alive, startup, c)
	if err != nil {
		return err
	}
	c.send(&pgproto3.AuthenticationOk{})
	c.sendParameters()
	c.send(&pgproto3.BackendKeyData{ProcessID: c.id, SecretKey: c.secret})
	return nil
}

// readStartup separates the startup parameters into the session's, and the protocol extensions that this
// server lacks. A setting that is a parameter of its own overrides one in "options".
func readStartup(parameters map[string]string) (startup frontend.Startup, extensions []string, err error) {
	startup.Settings, err = parseOptions(parameters["options"])
	if err != nil {
		return startup, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		value := parameters[name]
		switch {
		case name == "user":
			startup.User = value
		case name == "database":
			startup.Database = value
		case name == "options":
		case name == "replication":
			if !slices.Contains([]string{"false", "off", "no", "0"}, value) {
				return startup, nil, sqlerr.Unsupported("a replication connection")
			}
		case strings.HasPrefix(name, "_pq_."):
			extensions = append(extensions, name)
		default:
			startup.Settings = append(startup.Settings, frontend.Parameter{Name: name, Value: value})
		}
	}
	return startup, extensions, nil
}

// parseOptions reads "-c name=value" and "--name=value".
func parseOptions(options string) ([]frontend.Parameter, error) {
	var settings []frontend.Parameter
	words := splitWords(options)
	for i := 0; i < len(words); i++ {
		word := words[i]
		if word == "-c" && i+1 < len(words) {
			i++
			word += words[i]
		}
		name, value, ok := strings.Cut(word, "=")
		if !ok || !strings.HasPrefix(name, "-c") && !strings.HasPrefix(name, "--") {
			return nil, sqlerr.New(sqlerr.SyntaxError, "invalid command-line argument for server process: %s", word).
				WithHint("Write options as -c name=value.")
		}
		settings = append(settings, frontend.Parameter{Name: strings.ReplaceAll(name[2:], "-", "_"), Value: value})
	}
	return settings, nil
}

// splitWords splits at spaces that no backslash escapes.
func splitWords(text string) (words []string) {
	var word []byte
	for i := 0; i <= len(text); i++ {
		if i == len(text) || text[i] == ' ' || text[i] == '\t' {
			if len(word) > 0 {
				words = append(words, string(word))
				word = nil
			}
			continue
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		word = append(word, text[i])
	}
	return words
}
