// Package live gives the PubNub connector what it takes from the real process.
package live

import "os"

// DefaultOrigin returns the origin of the sources that name none, or "" for the public service.
func DefaultOrigin() string { return os.Getenv("FRESHET_PUBNUB_ORIGIN") }
