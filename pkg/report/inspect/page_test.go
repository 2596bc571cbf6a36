package inspect

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
)

// visit is what testdata/visitor.js saw on the page.
type visit struct {
	Error string
	// Millis is from the start of navigation until the first frame with the nodes has been drawn.
	Millis         float64
	Text           string
	Nodes, Foreign int
	// Dialogs is the answers to a click on a node, a click on a pod, and a name typed into the form.
	Dialogs []string
}

// browse opens the page in Chromium. The real handler serves it, under its real security policy; the
// server in front only appends the visitor's script.
func browse(tb testing.TB, v *control.View) visit {
	chromium, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		tb.Skip("chromium is not on PATH")
	}
	seen, page, mux := make(chan visit, 1), handlerOf(v), http.NewServeMux()
	mux.Handle("/", page)
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, r *http.Request) {
		original := httptest.NewRecorder()
		page.ServeHTTP(original, r)
		w.Header().Set("Content-Security-Policy", original.Header().Get("Content-Security-Policy"))
		fmt.Fprint(w, original.Body, `<script type="module" src="visitor.js"></script>`)
	})
	mux.Handle("/visitor.js", http.FileServer(http.Dir("testdata")))
	mux.HandleFunc("/seen", func(_ http.ResponseWriter, r *http.Request) {
		var result visit
		if err := json.NewDecoder(r.Body).Decode(&result); err != nil {
			result.Error = err.Error()
		}
		seen <- result
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	defer launch(tb, chromium, server.URL)()
	select {
	case result := <-seen:
		if result.Error != "" {
			tb.Fatal(result.Error)
		}
		return result
	case <-time.After(2 * time.Minute):
		tb.Fatal("the page never reported")
		return visit{}
	}
}

// launch starts a browser that can reach nothing but loopback, and returns what ends it.
func launch(tb testing.TB, chromium, url string) (stop func()) {
	profile, err := os.MkdirTemp("", "chromium") // not TempDir, which fails a test if a dying child still writes there
	if err != nil {
		tb.Fatal(err)
	}
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--window-size=1280,1400", "--user-data-dir=" + profile, url,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it does not start as root otherwise
	}
	browser := exec.CommandContext(context.Background(), chromium, args...)
	browser.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := browser.Start(); err != nil {
		tb.Fatal(err)
	}
	return func() {
		_ = syscall.Kill(-browser.Process.Pid, syscall.SIGKILL)
		_ = browser.Wait()
		_ = os.RemoveAll(profile)
	}
}

func TestPageShowsAndExplainsTheClusterAndKeepsItsTextText(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)><iframe>`
	v := shadowed()
	v.Groups[0].Name, v.Nodes[3].Group, v.Needs[1].Obstacles[0].Group, v.Pauses[0].Reason, v.Recent[0].Message = markup, markup, markup, markup, markup
	v.Warnings[0].Message, v.Shadow[2].Reason, v.Access.Identity = markup, markup, markup
	got := browse(t, v)

	if got.Nodes != len(v.Nodes) || got.Foreign != 0 || strings.Count(got.Text, markup) != 8 {
		t.Errorf("%d nodes drawn, %d foreign elements, and the markup %d times as text", got.Nodes, got.Foreign, strings.Count(got.Text, markup))
	}
	for _, want := range []string{"dry run", "Working", "$0.38", "would remove 1 node that the other autoscaler keeps", "6940Mi", "pod shop/debug has no controller", "Asked web."} {
		if !strings.Contains(got.Text, want) {
			t.Errorf("the page lacks %q:\n%s", want, got.Text)
		}
	}
	for i, want := range []string{"safe-to-evict=true", "6940Mi", `no node "absent"`} {
		if !strings.Contains(got.Dialogs[i], want) {
			t.Errorf("dialog %d lacks %q:\n%s", i, want, got.Dialogs[i])
		}
	}
}

// BenchmarkPage reports how long a new browser takes to draw 5,000 nodes. Its time per operation also
// holds the browser's own start, and so means little.
func BenchmarkPage(b *testing.B) {
	v, total := largeCluster(), 0.0
	for b.Loop() {
		got := browse(b, v)
		if total += got.Millis; got.Nodes != len(v.Nodes) {
			b.Fatalf("%d nodes drawn", got.Nodes)
		}
	}
	b.ReportMetric(total/float64(b.N), "ms/load")
}
