package protocol

import (
	"fmt"
	"time"
)

const (
	// PinPrefix starts the name of an object that keeps one state's data from being collected.
	PinPrefix = "pin/"
	// PinLifetime is how long the leader honours a pin, from when it first sees it.
	PinLifetime = 2 * time.Minute

	pinFormat = PinPrefix + "%d-%x"
)

// PinName names a pin on the state of a log entry.
func PinName(index, nonce uint64) string { return fmt.Sprintf(pinFormat, index, nonce) }

// ParsePinName returns the index that PinName was given.
func ParsePinName(name string) (index uint64, ok bool) {
	var nonce uint64
	_, err := fmt.Sscanf(name, pinFormat, &index, &nonce)
	return index, err == nil
}
