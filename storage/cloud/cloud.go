// Package cloud implements storage.Bucket on S3, Google Cloud Storage and Azure Blob Storage.
//
// It is an adapter: its clients own goroutines and timers, so the simulator uses a model in its
// place. Each call retries with backoff for a few seconds, and then fails for the caller to retry.
// A retry after a lost reply may report ErrExists for the caller's own write, as Bucket allows.
package cloud

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/freshet-db/freshet/storage"
)

const (
	attempts = 4
	// A call may take baseTimeout, and a second more for each slowestBytesPerSecond that it moves.
	baseTimeout           = 30 * time.Second
	slowestBytesPerSecond = 1 << 20
	// wholeObjectBytes is the size allowed for when reading an object of unknown size.
	wholeObjectBytes = 256 << 20
	// idleConnections is above the number of requests that a storage.Store makes at once.
	idleConnections = 320
	probeFolder     = "probe/"
	probeObject     = probeFolder + "create-if-absent"
)

// Open connects to the bucket at s3://bucket/prefix, gs://bucket/prefix or azblob://container/prefix,
// taking credentials and endpoints from getenv. It refuses a service that ignores create-if-absent.
func Open(location string, getenv func(string) string) (storage.Bucket, error) {
	return open(location, getenv, checkCreateIfAbsent, checkListAfter)
}

// OpenToRead is like Open, but writes nothing, and so needs no right to.
func OpenToRead(location string, getenv func(string) string) (storage.Bucket, error) {
	return open(location, getenv, checkListAfter)
}

func open(location string, getenv func(string) string, checks ...func(storage.Bucket) error) (storage.Bucket, error) {
	u, err := url.Parse(location)
	if err != nil {
		return nil, err
	}
	if u.Host == "" {
		return nil, fmt.Errorf("store %q names no bucket", location)
	}
	prefix := strings.Trim(u.Path, "/")
	if prefix != "" {
		prefix += "/"
	}
	var bucket storage.Bucket
	switch u.Scheme {
	case "s3", "gs":
		bucket, err = openS3(u.Host, prefix, u.Scheme == "gs", getenv)
	case "azblob":
		bucket, err = openAzure(u.Host, prefix, getenv)
	default:
		err = errors.New("the scheme must be s3, gs or azblob")
	}
	for _, check := range checks {
		if err == nil {
			err = check(bucket)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open store %s: %w", location, err)
	}
	return bucket, nil
}

// checkListAfter fails unless the service can list from a name on, as the commit log does.
func checkListAfter(bucket storage.Bucket) error {
	if _, err := bucket.List(probeFolder, probeObject); err != nil {
		return fmt.Errorf("list objects after a name: %w", err)
	}
	return nil
}

func checkCreateIfAbsent(bucket storage.Bucket) error {
	for range 2 {
		err := bucket.Create(probeObject, []byte("Freshet creates this twice to check that it cannot.\n"))
		if errors.Is(err, storage.ErrExists) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return errors.New("the service overwrote an object that it was told to create only if absent, so two writers could corrupt the store")
}

func timeoutFor(bytes int) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), baseTimeout+time.Duration(bytes/slowestBytesPerSecond)*time.Second)
}

// readBody returns a response's bytes. If size is not negative, fewer mean that the object is too short.
func readBody(body io.ReadCloser, size int) ([]byte, error) {
	var data bytes.Buffer
	data.Grow(max(size, 0) + bytes.MinRead)
	_, err := data.ReadFrom(body)
	if err = errors.Join(err, body.Close()); err == nil && size >= 0 && data.Len() != size {
		return nil, storage.ErrDamaged
	}
	return data.Bytes(), err
}

// withRoomForReads makes a transport keep the connections of a burst of reads. The clients' own defaults keep
// 10 or 16, so that the next burst would have to connect again.
func withRoomForReads(transport *http.Transport) *http.Transport {
	transport.MaxIdleConns = idleConnections
	transport.MaxIdleConnsPerHost = idleConnections
	return transport
}

// objectError names the object that an error is about. It returns nil for nil.
func objectError(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("object %s: %w", name, err)
}

// expectedBytes is how many bytes to allow time for in a read of size bytes, or of a whole object.
func expectedBytes(size int) int {
	if size < 0 {
		return wholeObjectBytes
	}
	return size
}
