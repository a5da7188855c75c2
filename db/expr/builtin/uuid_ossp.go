package builtin

import (
	"crypto/md5"
	"crypto/sha1"
	"encoding/binary"
	"hash"

	"github.com/freshet-db/freshet/db/expr"
)

// defineUUIDExtension registers the functions of the extension uuid-ossp, which follow RFC 4122.
func defineUUIDExtension() {
	expr.Define("uuid_generate_v1() uuid", expr.Lift0(timeUUID), expr.Nondeterministic)
	expr.Define("uuid_generate_v1mc() uuid", expr.Lift0(timeUUID), expr.Nondeterministic)
	expr.Define("uuid_generate_v4() uuid", expr.Lift0(randomUUID), expr.Nondeterministic)
	expr.Define("uuid_generate_v3(uuid, text) uuid", nameUUID(md5.New, 3), expr.NeverFails)
	expr.Define("uuid_generate_v5(uuid, text) uuid", nameUUID(sha1.New, 5), expr.NeverFails)

	const namespaceTail = "\x9d\xad\x11\xd1\x80\xb4\x00\xc0\x4f\xd4\x30\xc8"
	defineUUID("uuid_nil", string(make([]byte, 16)))
	defineUUID("uuid_ns_dns", "\x6b\xa7\xb8\x10"+namespaceTail)
	defineUUID("uuid_ns_url", "\x6b\xa7\xb8\x11"+namespaceTail)
	defineUUID("uuid_ns_oid", "\x6b\xa7\xb8\x12"+namespaceTail)
	defineUUID("uuid_ns_x500", "\x6b\xa7\xb8\x14"+namespaceTail)
}

func defineUUID(name, id string) {
	expr.Define(name+"() uuid", expr.Lift0(func(*expr.CallSite) ([]byte, error) { return []byte(id), nil }), expr.NeverFails)
}

// timeUUID has the transaction's time, and a random multicast address in place of the machine's.
func timeUUID(c *expr.CallSite) ([]byte, error) {
	const ticksBefore1970 = 122_192_928_000_000_000 // of 100 ns, from 1582-10-15
	id, err := randomUUID(c)
	if err != nil {
		return nil, err
	}
	ticks := uint64(c.Context.NowMicros*10 + ticksBefore1970)
	binary.BigEndian.PutUint32(id, uint32(ticks))
	binary.BigEndian.PutUint16(id[4:], uint16(ticks>>32))
	binary.BigEndian.PutUint16(id[6:], uint16(ticks>>48)&0x0fff|0x1000)
	id[10] |= 1
	return id, nil
}

func nameUUID(newHash func() hash.Hash, version byte) expr.Kernel {
	return expr.Lift2(func(_ *expr.CallSite, namespace, name []byte) ([]byte, error) {
		h := newHash()
		h.Write(namespace)
		h.Write(name)
		id := h.Sum(nil)[:16]
		id[6] = id[6]&0x0f | version<<4
		id[8] = id[8]&0x3f | 0x80
		return id, nil
	})
}
