//go:build e2e

package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
)

// A gate stands between the pods and the emulator, and plays the part of IAM
// that neither moto nor LocalStack enforces by default: the role's trust policy,
// and the actions of the documented required policy.
type gate struct {
	emulator http.Handler
	allowed  map[string]bool // service:Action
	trusted  sync.Map        // token subjects
	// terminating is called before an instance is terminated.
	terminating func(instance string)
}

func newGate(emulator string, terminating func(instance string)) (*gate, error) {
	target, err := url.Parse(emulator)
	if err != nil {
		return nil, err
	}
	document, err := os.ReadFile("../../deploy/iam/required.json")
	if err != nil {
		return nil, err
	}
	var policy struct{ Statement []struct{ Action []string } }
	if err := json.Unmarshal(document, &policy); err != nil {
		return nil, err
	}
	g := &gate{
		emulator:    &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }},
		allowed:     map[string]bool{"sts:GetCallerIdentity": true},
		terminating: terminating,
	}
	for _, statement := range policy.Statement {
		for _, action := range statement.Action {
			g.allowed[action] = true
		}
	}
	return g, nil
}

func (g *gate) trust(namespace, serviceAccount string) {
	g.trusted.Store("system:serviceaccount:"+namespace+":"+serviceAccount, true)
}

var signedService = regexp.MustCompile(`([a-z0-9]+)/aws4_request`)

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	// A JSON body parses as no action, which no policy here allows.
	form, _ := url.ParseQuery(string(body))
	action, service := form.Get("Action"), ""
	if scope := signedService.FindStringSubmatch(r.Header.Get("Authorization")); scope != nil {
		service = scope[1]
	}
	allowed := g.allowed[service+":"+action]
	if action == "AssumeRoleWithWebIdentity" {
		service = "sts"
		_, allowed = g.trusted.Load(subject(form.Get("WebIdentityToken")))
	}
	if !allowed {
		deny(w, service, action)
		return
	}
	if action == "TerminateInstanceInAutoScalingGroup" {
		g.terminating(form.Get("InstanceId"))
	}
	g.emulator.ServeHTTP(w, r)
}

// subject is empty for anything but a token meant for STS.
func subject(token string) string {
	_, rest, _ := strings.Cut(token, ".")
	payload, _, _ := strings.Cut(rest, ".")
	var claims struct {
		Sub string
		Aud [1]string
	}
	decoded := base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(payload))
	if json.NewDecoder(decoded).Decode(&claims) != nil || claims.Aud[0] != "sts.amazonaws.com" {
		return ""
	}
	return claims.Sub
}

func deny(w http.ResponseWriter, service, action string) {
	message := "Not authorized to perform " + service + ":" + action
	w.WriteHeader(http.StatusForbidden)
	switch service {
	case "sts", "autoscaling":
		fmt.Fprintf(w, "<ErrorResponse><Error><Type>Sender</Type><Code>AccessDenied</Code><Message>%s</Message></Error></ErrorResponse>", message)
	case "ec2":
		fmt.Fprintf(w, "<Response><Errors><Error><Code>UnauthorizedOperation</Code><Message>%s</Message></Error></Errors></Response>", message)
	default:
		fmt.Fprintf(w, `{"__type": "AccessDeniedException", "message": %q}`, message)
	}
}
