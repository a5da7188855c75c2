package storage

// entry is one version of a key.
type entry struct {
	key, value []byte
	epoch      Epoch
	deleted    bool
}

// SST is an immutable, non-empty set of entries, sorted by key and then newest first.
type SST struct {
	Blob     Blob   `cbor:"1,keyasint"`
	Smallest []byte `cbor:"2,keyasint"`
	Largest  []byte `cbor:"3,keyasint"`
	MinEpoch Epoch  `cbor:"4,keyasint"`
	MaxEpoch Epoch  `cbor:"5,keyasint"`
	Entries  int64  `cbor:"6,keyasint"`
	// Deletions counts the entries that delete a key.
	Deletions int64 `cbor:"7,keyasint,omitempty"`
	// Superseded counts the entries that follow a newer version of their key.
	Superseded int64 `cbor:"8,keyasint,omitempty"`
}

// A cursor walks one SST. Each move returns the entry reached, which is valid until the next move,
// or nil at the end.
type cursor interface {
	// seek moves to the first entry whose key is at least key.
	seek(key []byte) (*entry, error)
	next() (*entry, error)
	close()
}

// access says how a cursor will be used.
type access uint8

const (
	// accessRange seeks and steps at will.
	accessRange access = iota
	// accessPoint looks for single keys.
	accessPoint
	// accessOnce reads to the end, without filling the caches in memory.
	accessOnce
)

func (s *Store) openCursor(sst *SST, how access, from supply) (cursor, error) {
	if sst.Blob.Format != formatTable {
		return openBlockCursor(&sst.Blob)
	}
	c, err := s.openTableCursor(sst, how, from, 0)
	if err != nil {
		return nil, err
	}
	return c, nil
}
