package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/env"
)

const maxBodyBytes = 32 << 20

// httpClient follows no redirect, so a request goes only where its user sent it.
var httpClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Get implements connector.Get.
func Get(e env.Env, cancel *env.Cancel, r connector.Request) (int, []byte, error) {
	ctx, release := Context(e, cancel, r.Timeout)
	defer release()
	status, body, err := fetch(ctx, r)
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		err = quoting.Err
	}
	if err != nil && errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		err = fmt.Errorf("no answer within %v", r.Timeout)
	}
	return status, body, err
}

func fetch(ctx context.Context, r connector.Request) (int, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.URL, nil)
	if err != nil {
		return 0, nil, err
	}
	if r.User != "" {
		request.SetBasicAuth(r.User, r.Password)
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxBodyBytes))
	return response.StatusCode, body, err
}
