package connector

import (
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/env"
)

// Get makes an HTTP request. It fails only if there is no answer, and its error does not quote the URL.
type Get func(e env.Env, cancel *env.Cancel, r Request) (status int, body []byte, err error)

// Request is an HTTP GET, with basic authentication if it has a User.
type Request struct {
	URL, User, Password string
	Timeout             time.Duration
}

// ParseOrigin reads the URL of an HTTP service. Its error says what is accepted.
func ParseOrigin(text string) (*url.URL, error) {
	origin, err := url.Parse(strings.TrimRight(strings.TrimSpace(text), "/"))
	if err != nil || origin.Host == "" || origin.RawQuery != "" || origin.Scheme != "http" && origin.Scheme != "https" {
		return nil, errors.New("http://host:port or https://host:port")
	}
	return origin, nil
}
