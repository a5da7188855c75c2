package main

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"regexp"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
)

// A greeting is what freshet start tells its user once it serves. It is for people: programs
// should wait for /healthz or for a connection.
type greeting struct {
	// The addresses are those that the listeners got. httpAddress is empty if there is none.
	sqlAddress  string
	httpAddress string
	tls         bool
	// rootPassword says whether the environment sets one. The password itself is never printed.
	rootPassword bool
	store        string
	// keyFile is empty if the process has none, and keyFileFound false if it is yet to be made.
	keyFile      string
	keyFileFound bool
}

func greet(out io.Writer, g greeting) {
	_ = printLines(out, g.lines()) // A server is no worse for having nobody to read this.
}

func (g greeting) lines() []string {
	lines := []string{"", "Freshet " + version + " is ready. Connect with:", "", "    " + g.psqlCommand(), ""}
	if note := g.passwordNote(); note != "" {
		lines = append(lines, note, "")
	}
	lines = append(lines, "HTTP:      "+g.describeHTTP(), "Store:     "+g.store)
	switch {
	case g.keyFileFound:
		lines = append(lines, "Key file:  "+g.keyFile)
	case g.keyFile != "":
		lines = append(lines, "Key file:  "+g.keyFile+" (made when the first secret is stored)")
	}
	return append(lines, "")
}

// psqlCommand returns a shell command that connects from this machine.
func (g greeting) psqlCommand() string {
	host, port := localHostAndPort(g.sqlAddress)
	database := catalog.DefaultDatabase
	if g.tls {
		// psql has no flag for sslmode. verify-full would need a name and an issuer that only the user knows.
		database = "dbname=" + database + " sslmode=require"
	}
	return fmt.Sprintf("psql -h %s -p %s -d %s -U %s", quoteForShell(host), port, quoteForShell(database), catalog.RootUser)
}

// passwordNote says what psqlCommand needs besides. psql asks by itself for a password that root has stored.
func (g greeting) passwordNote() string {
	host, port := localHostAndPort(g.sqlAddress)
	switch {
	case g.rootPassword:
		return "psql will ask for the password, which is the value of " + rootPasswordVariable + "."
	case !isLoopback(net.JoinHostPort(host, port)):
		return "This address admits only users who have a password. If root has none, restart with " + rootPasswordVariable + " set."
	default:
		return ""
	}
}

func (g greeting) describeHTTP() string {
	if g.httpAddress == "" {
		return "none (--http chooses an address)"
	}
	address := url.URL{Scheme: "http", Host: net.JoinHostPort(localHostAndPort(g.httpAddress))}
	if g.tls {
		address.Scheme = "https"
	}
	return address.String() + " (/healthz, /metrics and webhooks)"
}

// localHostAndPort returns where a client on this machine reaches a listener.
func localHostAndPort(listenerAddress string) (host, port string) {
	host, port, _ = net.SplitHostPort(listenerAddress) // A listener's address always has both.
	if isWildcard(host) {
		host = "127.0.0.1"
	}
	return host, port
}

var plainWord = regexp.MustCompile(`^[\w.:/-]+$`)

func quoteForShell(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'"
}
