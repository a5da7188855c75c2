package live

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/freshet-db/freshet/db/connector/secret"
)

// KeyFile returns the keys in a file, one a line in hexadecimal. With create, a file that is
// missing when the first value is sealed is made.
func KeyFile(path string, create bool) secret.Keys {
	return func(sealing bool) ([]secret.Key, error) {
		if path == "" {
			return nil, nil
		}
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) && create && sealing {
			if err = createKeyFile(path); err == nil || errors.Is(err, fs.ErrExist) {
				text, err = os.ReadFile(path)
			}
		}
		if err != nil {
			return nil, err
		}
		var keys []secret.Key
		for line := range strings.FieldsSeq(string(text)) {
			key, err := hex.DecodeString(line)
			if err != nil || len(key) != len(secret.Key{}) {
				return nil, fmt.Errorf("each line of %s must be 64 hexadecimal digits", path)
			}
			keys = append(keys, secret.Key(key))
		}
		return keys, nil
	}
}

// NewKey returns a random key.
func NewKey() (key secret.Key) {
	_, _ = rand.Read(key[:]) // it never fails
	return key
}

// createKeyFile makes the file whole and durable, readable by its owner alone, or not at all.
func createKeyFile(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temporary, err := os.CreateTemp(filepath.Dir(path), ".freshet-key-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temporary.Name()) }()
	_, err = fmt.Fprintf(temporary, "%x\n", NewKey())
	if err := errors.Join(err, temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	if err := os.Link(temporary.Name(), path); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
