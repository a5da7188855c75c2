//go:build !linux

package peer

import "net/netip"

func ownerOf(_, _ netip.AddrPort) (account int, err error) { return 0, errCannotTell }
