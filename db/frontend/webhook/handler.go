package webhook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// Route is the pattern that a Handler serves.
const Route = "POST /webhook/{database}/{schema}/{table}"

const (
	// MaxBodyBytes is the size of the largest body.
	MaxBodyBytes = 8 << 20
	// maxHeldBytes bounds the bodies of all the requests in progress.
	maxHeldBytes = 16 * MaxBodyBytes
	// timeout bounds the reading of a body, and again the storing of it.
	timeout = 30 * time.Second
)

var errBusy = errors.New("too many bytes are waiting to be stored")

// Handler answers 200 only once a request's rows are durable.
type Handler struct {
	Receiver *Receiver
	Log      *slog.Logger
	held     atomic.Int64
}

// ServeHTTP implements http.Handler.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		http.Error(w, "the body must not have a Content-Encoding", http.StatusUnsupportedMediaType)
		return
	}
	body := &heldBody{Reader: http.MaxBytesReader(w, r.Body, MaxBodyBytes), held: &h.held}
	defer func() { h.held.Add(-body.bytes) }()
	request, err := read(w, r, body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, fmt.Sprintf("the body is larger than %d MiB", MaxBodyBytes>>20), http.StatusRequestEntityTooLarge)
	} else if err != nil && !errors.Is(err, errBusy) {
		http.Error(w, "cannot read the body", http.StatusBadRequest)
	} else if err != nil {
		h.answer(w, err)
	} else {
		h.answer(w, h.store(r.Context(), request))
	}
}

func read(w http.ResponseWriter, r *http.Request, body io.Reader) (*Request, error) {
	if r.ContentLength > MaxBodyBytes {
		return nil, &http.MaxBytesError{Limit: MaxBodyBytes}
	}
	request := &Request{
		Database: r.PathValue("database"),
		Schema:   r.PathValue("schema"),
		Table:    r.PathValue("table"),
		Headers:  map[string]string{"host": r.Host},
	}
	sender, _ := netip.ParseAddrPort(r.RemoteAddr) // what cannot be read is not loopback
	request.Remote = !sender.Addr().IsLoopback()
	for name, values := range r.Header {
		request.Headers[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	connection := http.NewResponseController(w)
	err := connection.SetReadDeadline(time.Now().Add(timeout))
	if err == nil {
		request.Body, err = io.ReadAll(body)
	}
	return request, err
}

func (h *Handler) store(ctx context.Context, request *Request) error {
	ctx, end := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer end()
	cancel := new(env.Cancel)
	context.AfterFunc(ctx, func() { cancel.Fire(ctx.Err()) })
	return h.Receiver.Receive(cancel, request)
}

func (h *Handler) answer(w http.ResponseWriter, err error) {
	switch {
	case err == nil:
		w.WriteHeader(http.StatusOK)
	case errors.Is(err, ErrNoWebhook):
		http.Error(w, err.Error(), http.StatusNotFound)
	case errors.Is(err, ErrUnsigned):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case sqlerr.Is(err, sqlerr.InvalidAuthorization):
		http.Error(w, err.Error(), http.StatusUnauthorized)
	case sqlerr.Is(err, sqlerr.InvalidTextRepresentation):
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
	default:
		h.Log.Warn("cannot take a webhook request", "error", err)
		w.Header().Set("Retry-After", "1")
		http.Error(w, "the rows may or may not have been stored; send them again", http.StatusServiceUnavailable)
	}
}

// A heldBody counts bytes as they arrive, so that a slow sender takes no room for what it has only promised.
type heldBody struct {
	io.Reader
	held  *atomic.Int64
	bytes int64
}

func (b *heldBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.bytes += int64(n)
	if b.held.Add(int64(n)) > maxHeldBytes {
		return n, errBusy
	}
	return n, err
}
