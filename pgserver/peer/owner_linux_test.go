package peer

import (
	"errors"
	"net"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// connectAs returns both ends of a loopback connection whose client's socket belongs to an account.
func connectAs(t *testing.T, address string, account int) (client, server *net.TCPConn) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Skipf("this machine has no %s: %v", address, err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	// A new socket belongs to the file system account of its thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = unix.Setfsuid(account)
	dialed, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	_ = unix.Setfsuid(os.Geteuid())
	if err != nil {
		t.Fatal(err)
	}
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = dialed.Close(), accepted.Close() })
	if _, err := ownerOf(dialed.LocalAddr().(*net.TCPAddr).AddrPort(), dialed.RemoteAddr().(*net.TCPAddr).AddrPort()); errors.Is(err, errCannotTell) {
		t.Skip(err)
	}
	return dialed, accepted.(*net.TCPConn)
}

func TestTheClientsAccountIsTold(t *testing.T) {
	const nobody = 65534
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			if _, server := connectAs(t, address, os.Geteuid()); IsOtherAccount(server) {
				t.Error("the server's own account counts as another")
			}
			if os.Geteuid() != rootAccount {
				t.Skip("only root can connect as another account")
			}
			if _, server := connectAs(t, address, nobody); !IsOtherAccount(server) {
				t.Error("another account counts as the server's own")
			}
		})
	}
}

func TestAClientThatHasHungUpIsNotTrusted(t *testing.T) {
	for _, linger := range []int{-1, 0} { // an orderly close, and a reset
		client, server := connectAs(t, "127.0.0.1:0", os.Geteuid())
		if err := errors.Join(client.SetLinger(linger), client.Close()); err != nil {
			t.Fatal(err)
		}
		if !IsOtherAccount(server) {
			t.Errorf("with a linger of %d, a closed socket counts as the server's own", linger)
		}
	}
}
