package httpserver

import (
	"net/http"
	"net/netip"
)

// onlyLocal refuses clients on other machines.
func onlyLocal(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if client, err := netip.ParseAddrPort(r.RemoteAddr); err != nil || !client.Addr().IsLoopback() {
			http.Error(w, "only clients on the server's own machine may ask for this", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
