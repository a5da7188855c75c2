package meta

import (
	"errors"
	"fmt"

	"github.com/freshet-db/freshet/storage"
)

const markerPrefix = "id/"

// findMarker returns the name of an object that only this store has, making one if need be. A role
// that cannot see it has been given another store, where whatever it uploaded would be lost.
// The name is empty while the disk is too full for one.
func (n *Node) findMarker() (string, error) {
	names, err := n.bucket.List(markerPrefix, "")
	if err != nil {
		return "", err
	} else if len(names) > 0 {
		return names[0], nil
	}
	name := fmt.Sprintf("%s%016x", markerPrefix, n.env.Random())
	switch err := n.bucket.Create(name, nil); {
	case errors.Is(err, storage.ErrFull):
		return "", nil
	case err != nil && !errors.Is(err, storage.ErrExists):
		return "", err
	}
	return name, nil
}
