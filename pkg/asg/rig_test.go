package asg

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/outrigger-autoscaler/outrigger/pkg/callerkey"
	"github.com/outrigger-autoscaler/outrigger/pkg/diagnosis"
	"github.com/outrigger-autoscaler/outrigger/test/fakeaws"
)

func startProxy(t testing.TB, cloud *fakeaws.Cloud) (proxyURL, keyFile string) {
	keyFile = filepath.Join(t.TempDir(), "key")
	if _, err := callerkey.Ensure(keyFile); err != nil {
		t.Fatal(err)
	}
	target, _ := url.Parse(cloud.URL())
	credentials := cloud.StaticCredentials(role)
	mux := http.NewServeMux()
	mux.HandleFunc(diagnosis.ReportPath, func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(diagnosis.Report{OK: true, Source: diagnosis.SourceEnvironment, Region: cloud.Region()})
	})
	mux.Handle("/", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		body, _ := io.ReadAll(r.In.Body)
		r.Out.Body = io.NopCloser(bytes.NewReader(body))
		service := strings.Split(r.In.Header.Get("Authorization"), "/")[3]
		r.Out.Header.Del("Authorization")
		_ = v4.NewSigner().SignHTTP(r.In.Context(), credentials, r.Out, fmt.Sprintf("%x", sha256.Sum256(body)), service, cloud.Region(), time.Now())
	}})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL, keyFile
}
