// Package peer tells which account of this machine is at the other end of a loopback connection.
package peer

import (
	"errors"
	"net"
	"os"
)

const rootAccount = 0

// errCannotTell says that the system does not show who owns sockets.
var errCannotTell = errors.New("the system does not show the owners of sockets")

// IsOtherAccount reports whether a loopback client is neither this process's account nor root.
// It is false where the system cannot tell. A client whose socket is gone counts as another.
func IsOtherAccount(connection *net.TCPConn) bool {
	server, isServer := connection.LocalAddr().(*net.TCPAddr)
	client, isClient := connection.RemoteAddr().(*net.TCPAddr)
	if !isServer || !isClient {
		return true
	}
	account, err := ownerOf(client.AddrPort(), server.AddrPort())
	if errors.Is(err, errCannotTell) {
		return false
	}
	return err != nil || account != rootAccount && account != os.Geteuid()
}
