package peer

import (
	"encoding/binary"
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"
)

// Linux describes sockets over netlink. The layouts of the messages are in sock_diag(7).

type socketID struct {
	LocalPort, RemotePort [2]byte
	Local, Remote         [16]byte
	Interface             uint32
	Cookie                [2]uint32
}

type question struct {
	Header                          unix.NlMsghdr
	Family, Protocol, Extensions, _ uint8
	States                          uint32
	ID                              socketID
}

type description struct {
	Family, State, Timer, Retransmits uint8
	ID                                socketID
	Expires, Unread, Unsent           uint32
	Account, Inode                    uint32
}

const (
	all       = ^uint32(0)
	listening = 10
)

var errGone = errors.New("no process has the socket")

// ownerOf returns the account that has opened the TCP socket from one address to another.
func ownerOf(local, remote netip.AddrPort) (account int, err error) {
	socket, err := describe(local, remote)
	switch {
	case errors.Is(err, unix.ENOENT):
		// A kernel that describes no TCP sockets says the same. One that does finds the server's end, or its listener.
		if _, err := describe(remote, local); errors.Is(err, unix.ENOENT) {
			return 0, errCannotTell
		}
		return 0, errGone
	case isUnsupported(err):
		return 0, errCannotTell
	case err != nil:
		return 0, err
	case socket.Inode == 0 || socket.State == listening:
		return 0, errGone // a socket that has been closed shows root as its owner
	}
	return int(socket.Account), nil
}

// isUnsupported reports whether an error comes from a kernel or a sandbox that has no socket diagnostics.
// Others, such as running out of descriptors, could be brought about by the client.
func isUnsupported(err error) bool {
	errno, _ := errors.AsType[unix.Errno](err)
	return errno == unix.EPROTONOSUPPORT || errno == unix.EAFNOSUPPORT || errno == unix.EOPNOTSUPP || errno == unix.EPERM || errno == unix.EACCES
}

func describe(local, remote netip.AddrPort) (socket description, err error) {
	q := question{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: all, ID: socketID{Cookie: [2]uint32{all, all}}}
	q.Header = unix.NlMsghdr{Len: uint32(binary.Size(q)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if local.Addr().Unmap().Is4() {
		q.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(q.ID.LocalPort[:], local.Port())
	binary.BigEndian.PutUint16(q.ID.RemotePort[:], remote.Port())
	copy(q.ID.Local[:], local.Addr().Unmap().AsSlice())
	copy(q.ID.Remote[:], remote.Addr().Unmap().AsSlice())
	request, err := binary.Append(nil, binary.NativeEndian, q)
	if err != nil {
		return socket, err
	}
	reply, err := askKernel(request)
	if err == nil {
		_, err = binary.Decode(reply, binary.NativeEndian, &socket)
	}
	return socket, err
}

// askKernel sends a request for socket diagnostics, and returns the body of the reply.
func askKernel(request []byte) ([]byte, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd) //nolint:errcheck // nothing is left to send
	if err := unix.Sendto(fd, request, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return nil, err
	}
	// The kernel has answered by the time that the request is sent.
	reply := make([]byte, 4096)
	if _, _, err := unix.Recvfrom(fd, reply, unix.MSG_DONTWAIT); err != nil {
		return nil, err
	}
	var header unix.NlMsghdr
	headerBytes, err := binary.Decode(reply, binary.NativeEndian, &header)
	if err != nil {
		return nil, err
	}
	body := reply[headerBytes:]
	if header.Type == unix.NLMSG_ERROR {
		return nil, unix.Errno(-int32(binary.NativeEndian.Uint32(body)))
	}
	return body, nil
}
