// Package inspect answers "why?" from the controller's latest view: as JSON, as a status page, and as
// text for the explain and status commands. Its answers name workloads, so it is served on loopback only.
package inspect

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// DefaultAddress is where the autoscaler listens, and where its subcommands look for it.
const DefaultAddress = "127.0.0.1:8088"

//go:embed page
var files embed.FS

// Handler serves the page and the answers. The view function must never return nil. statusConfigMap is
// passed on to the pause command, which must write where this autoscaler reads.
func Handler(view func() *control.View, statusConfigMap ConfigMap) http.Handler {
	mux := http.NewServeMux()
	page, _ := fs.Sub(files, "page") // fails only for a malformed name
	mux.Handle("GET /", http.FileServerFS(page))
	mux.Handle("GET /api/status", answer(func(*http.Request) (*Status, error) { return newStatus(view(), statusConfigMap), nil }))
	mux.Handle("GET /api/nodes", answer(func(*http.Request) ([]Fill, error) { return newFills(view()), nil }))
	mux.Handle("GET /api/nodes/{name}", answer(func(r *http.Request) (*Explanation, error) { return explainNode(view(), r.PathValue("name")) }))
	mux.Handle("GET /api/groups/{name}", answer(func(r *http.Request) (*Explanation, error) { return explainGroup(view(), r.PathValue("name")) }))
	mux.Handle("GET /api/pods/{namespace}/{name}", answer(func(r *http.Request) (*Explanation, error) {
		return explainPod(view(), model.PodKey{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")})
	}))
	return Guard(mux)
}

// Guard keeps other web sites out. One whose name resolves to loopback would otherwise share the page's
// origin in an operator's browser, for as long as a port-forward is open.
func Guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
			http.Error(w, "This listener answers only to localhost and loopback addresses; use kubectl port-forward.", http.StatusMisdirectedRequest)
			return
		}
		h := w.Header()
		h.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// IsLoopback reports whether host is a loopback address or localhost. It looks nothing up.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// answer serves a document as JSON. The only failure is that its subject is not in the view.
func answer[T any](find func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		document, err := find(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusNotFound)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(document) // the caller has gone
	}
}
