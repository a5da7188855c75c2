package cloudtest

import (
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"
)

// Each request to a SlowBucket first waits for a time between these, as one to S3 does.
const (
	leastDelay = 30 * time.Millisecond
	mostDelay  = 60 * time.Millisecond
)

// What S3 Standard charges for a million requests in us-east-1, in dollars. A DELETE is free.
const (
	writePrice = 5.0 // PUT, POST and LIST
	readPrice  = 0.4 // GET and HEAD
)

// SlowBucket is MinIO behind a proxy that delays each request and counts it.
type SlowBucket struct {
	Variables     Variables
	writes, reads atomic.Int64
}

// StartSlowBucket runs one until the test ends.
func StartSlowBucket(t testing.TB) *SlowBucket {
	t.Helper()
	direct := StartMinIO(t)
	target, err := url.Parse(direct.Get("AWS_ENDPOINT_URL"))
	if err != nil {
		t.Fatal(err)
	}
	// This proxy keeps the Host header, which the request's signature covers.
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 1024}
	proxy.ErrorLog = log.New(io.Discard, "", 0) // a server that is killed leaves requests unfinished

	bucket := &SlowBucket{Variables: maps.Clone(direct)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		bucket.count(r)
		time.Sleep(leastDelay + rand.N(mostDelay-leastDelay))
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	bucket.Variables["AWS_ENDPOINT_URL"] = server.URL
	return bucket
}

func (b *SlowBucket) count(r *http.Request) {
	switch {
	case r.Method == http.MethodPut || r.Method == http.MethodPost || r.URL.Query().Has("list-type"):
		b.writes.Add(1)
	case r.Method != http.MethodDelete:
		b.reads.Add(1)
	}
}

// Dollars returns what the requests so far would have cost.
func (b *SlowBucket) Dollars() float64 {
	return (float64(b.writes.Load())*writePrice + float64(b.reads.Load())*readPrice) / 1e6
}
