package httpserver

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOnlyLocalClientsPass(t *testing.T) {
	for address, want := range map[string]int{ //determinism:unordered the cases are independent
		"127.0.0.1:1": http.StatusNotFound, "[::1]:1": http.StatusNotFound, "192.0.2.1:1": http.StatusForbidden, "": http.StatusForbidden,
	} {
		request, response := httptest.NewRequest(http.MethodGet, "/debug/pprof/heap", nil), httptest.NewRecorder()
		request.RemoteAddr = address
		onlyLocal(http.NotFoundHandler()).ServeHTTP(response, request)
		if response.Code != want {
			t.Errorf("%q got %d, want %d", address, response.Code, want)
		}
	}
}
