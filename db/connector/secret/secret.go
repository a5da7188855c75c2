// Package secret encrypts credentials under keys that are kept outside the store.
//
// A sealed value is: version (1) | key id (4) | nonce (12) | AES-256-GCM ciphertext and tag.
package secret

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const (
	version     = 1
	headerBytes = 5
	nonceBytes  = 12
)

// Key is what the cipher's key is derived from.
type Key [32]byte

// Keys returns a process's keys: the first seals, and any may open. It is called at each use, so
// a key file that is restored takes effect without a restart. When it is called for sealing and there
// is no key yet, it may create one.
type Keys func(sealing bool) ([]Key, error)

// Fixed returns Keys that are always the same.
func Fixed(keys ...Key) Keys { return func(bool) ([]Key, error) { return keys, nil } }

// header returns the version and the key's id, with which a value that it seals starts.
func (k *Key) header() []byte {
	sum := sha256.Sum256(k[:])
	return append([]byte{version}, sum[:headerBytes-1]...)
}

func (k *Key) cipher() cipher.AEAD {
	derived, _ := hkdf.Key(sha256.New, k[:], nil, "freshet secrets", len(k)) // the sizes are right
	block, _ := aes.NewCipher(derived)
	aead, _ := cipher.NewGCM(block)
	return aead
}

func (k Keys) load(sealing bool) ([]Key, error) {
	if k == nil {
		return nil, nil
	}
	keys, err := k(sealing)
	if err != nil {
		return nil, errNoKey.WithDetail("%v.", err)
	}
	return keys, nil
}

var errNoKey = sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the key for secrets is not available").
	WithHint("Give every frontend, meta and compute node the store's key with --key-file.")

// Seal encrypts a value.
func (k Keys) Seal(e env.Env, value string) ([]byte, error) {
	keys, err := k.load(true)
	if err != nil {
		return nil, err
	} else if len(keys) == 0 {
		return nil, errNoKey
	}
	header := keys[0].header()
	nonce := binary.BigEndian.AppendUint64(nil, e.Random())
	nonce = binary.BigEndian.AppendUint64(nonce, e.Random())[:nonceBytes]
	return keys[0].cipher().Seal(slices.Concat(header, nonce), nonce, []byte(value), header), nil
}

// Open decrypts what Seal returned.
func (k Keys) Open(sealed []byte) (string, error) {
	keys, err := k.load(false)
	if err != nil {
		return "", err
	}
	for _, key := range keys {
		if rest, ours := bytes.CutPrefix(sealed, key.header()); ours && len(rest) >= nonceBytes {
			value, err := key.cipher().Open(nil, rest[:nonceBytes], rest[nonceBytes:], key.header())
			if err != nil {
				return "", sqlerr.New(sqlerr.DataCorrupted, "a stored secret is damaged")
			}
			return string(value), nil
		}
	}
	return "", errNoKey.WithDetail("The secret was encrypted under a key that this process does not have.")
}
