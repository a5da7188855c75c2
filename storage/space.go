package storage

import (
	"math"
	"strings"
)

// DataPrefix starts the name of every object that Blobs refer to.
const DataPrefix = "data/"

const maxHeadroom = 256 << 20

// Space is how full the disk under a bucket is. Its last part, the headroom, is kept for finishing
// what has been accepted: data objects may use half of it, and only the commit log the rest. So a
// store that fills its own disk can still commit a DROP.
type Space struct{ FreeBytes, TotalBytes int64 }

// Unlimited is the Space of an object store.
var Unlimited = Space{FreeBytes: math.MaxInt64 / 2, TotalBytes: math.MaxInt64 / 2}

// A Disk is a Bucket that can fill up. Its Create then fails with ErrFull.
type Disk interface {
	// Space answers at once.
	Space() Space
}

// SpaceOf returns the Space of any bucket.
func SpaceOf(bucket Bucket) Space {
	if disk, ok := bucket.(Disk); ok {
		return disk.Space()
	}
	return Unlimited
}

// RoomBytes returns what is free beyond the headroom, which may be negative.
func (s Space) RoomBytes() int64 { return s.FreeBytes - s.headroom() }

// Admit returns ErrFull unless an object may be created.
func (s Space) Admit(name string, sizeBytes int) error {
	left := s.FreeBytes - int64(sizeBytes)
	if left < 0 || left < s.headroom()/2 && strings.HasPrefix(name, DataPrefix) {
		return objectError(name, ErrFull)
	}
	return nil
}

func (s Space) headroom() int64 { return min(s.TotalBytes/8, maxHeadroom) }
