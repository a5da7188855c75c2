package pgserver_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/frontend/webhook"
)

type patientRecorder struct{ *httptest.ResponseRecorder }

func (patientRecorder) SetReadDeadline(time.Time) error { return nil }

func TestAWebhookWithNoCheckTakesOnlyLocalSenders(t *testing.T) {
	s := start(t)
	s.connect().do(`CREATE TABLE hook (data jsonb) WITH (connector = 'webhook')`)
	routes := http.NewServeMux()
	routes.Handle(webhook.Route, &webhook.Handler{Receiver: s.frontend.Webhooks(), Log: slog.Default()})
	post := func(sender string, header ...string) int {
		request, response := httptest.NewRequest(http.MethodPost, "/webhook/dev/public/hook", strings.NewReader("{}")), httptest.NewRecorder()
		request.RemoteAddr = sender
		if header != nil {
			request.Header.Set(header[0], header[1])
		}
		routes.ServeHTTP(patientRecorder{response}, request)
		return response.Code
	}
	equal(t, post("192.0.2.1:1"), http.StatusUnauthorized)
	equal(t, post("127.0.0.1:1", "Origin", "https://example.com"), http.StatusUnauthorized)
	equal(t, post("127.0.0.1:1", "Origin", "null"), http.StatusUnauthorized)
	equal(t, post("127.0.0.1:1", "Sec-Fetch-Site", "same-origin"), http.StatusUnauthorized)
	equal(t, post("127.0.0.1:1", "Sec-Fetch-Mode", "cors"), http.StatusOK) // as Node.js sends
	equal(t, s.connect().ask(`SELECT count(*) FROM hook`), "1")
}
