package kube

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/outrigger-autoscaler/outrigger/pkg/ingest"
)

const (
	betaBuffers  = "/apis/autoscaling.x-k8s.io/v1beta1/capacitybuffers"
	shopTemplate = "/api/v1/namespaces/shop/podtemplates/t"
	shopPods     = "/api/v1/namespaces/shop/pods"
	oneCore      = "{metadata: {labels: {app: web}}, spec: {containers: [{resources: {requests: {cpu: 1}}}]}}"
	withSidecar  = "{items: [{spec: {nodeName: a, containers: [{resources: {requests: {cpu: 1}}}, {resources: {requests: {cpu: 100m}}}]}}]}"
)

// bufferAPI serves YAML, or a status code, by path. It records patches.
type bufferAPI struct {
	sync.Mutex
	objects map[string]string
	patches []string
}

func (api *bufferAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	api.Lock()
	defer api.Unlock()
	w.Header().Set("Content-Type", "application/json")
	text, found := api.objects[r.URL.Path]
	switch code, err := strconv.Atoi(text); {
	case r.Method == http.MethodPatch:
		body, _ := io.ReadAll(r.Body)
		api.patches = append(api.patches, r.URL.Path+" "+string(body))
	case err == nil:
		w.WriteHeader(code)
	case !found:
		w.WriteHeader(http.StatusNotFound)
	default:
		body, _ := yaml.YAMLToJSON([]byte(text))
		_, _ = w.Write(body)
	}
}

func (api *bufferAPI) set(path, text string) {
	api.Lock()
	defer api.Unlock()
	api.objects[path] = text
}

func oneBuffer(fields string) string {
	return "{items: [{metadata: {namespace: shop, name: b, uid: u}, " + fields + "}]}"
}

func serveBuffers(t *testing.T, objects map[string]string) (*buffers, *bufferAPI) {
	t.Helper()
	api := &bufferAPI{objects: objects}
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	client, err := NewClient(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	config := BufferConfig{Controller: true, Injection: true, AsLeader: func(write func(context.Context)) { write(t.Context()) }}
	return &buffers{BufferConfig: config, api: client.core, interner: ingest.New(), samples: map[types.UID]sample{}}, api
}

func wantHeadroom(t *testing.T, b *buffers, room, note string) {
	t.Helper()
	headroom, err := b.read(t.Context())
	got, notes := "", strings.Join(headroom.Notes, "; ")
	if len(headroom.Pods) > 0 {
		got = fmt.Sprintf("%d of %dm", len(headroom.Pods), headroom.Pods[0].Kind.Requests.MilliCPU)
	}
	if err != nil || got != room || !strings.Contains(notes, note) || note == "" && notes != "" {
		t.Errorf("got %q, %q, %v; want %q, %q", got, notes, err, room, note)
	}
}

func TestBuffersBecomeHeadroom(t *testing.T) {
	const (
		deployment = "spec: {percentage: 50, scalableRef: {apiGroup: apps, kind: Deployment, name: web}}"
		rollout    = "spec: {percentage: 50, scalableRef: {apiGroup: example.com, kind: Rollout, name: web}}"
	)
	for name, test := range map[string]struct{ buffer, pods, room, note string }{
		"template":              {buffer: "spec: {replicas: 2, podTemplateRef: {name: t}}", room: "2 of 1000m"},
		"missing template":      {buffer: "spec: {replicas: 2, podTemplateRef: {name: other}}", note: "CapacityBuffer shop/b: "},
		"impossible name":       {buffer: "spec: {replicas: 2, podTemplateRef: {name: ../secrets/t}}", note: "invalid resource name"},
		"no reference":          {buffer: "spec: {replicas: 2}", note: "set spec.podTemplateRef or"},
		"another strategy":      {buffer: "spec: {replicas: 2, podTemplateRef: {name: t}, provisioningStrategy: example.com/standby}"},
		"deployment":            {buffer: deployment, pods: "{}", room: "3 of 1000m"},
		"deployment with pods":  {buffer: deployment, pods: withSidecar, room: "3 of 1100m"},
		"job":                   {buffer: "spec: {percentage: 100, scalableRef: {apiGroup: batch, kind: Job, name: web}}", pods: "{}", room: "4 of 1000m"},
		"group left out":        {buffer: "spec: {replicas: 1, scalableRef: {kind: Deployment, name: web}}", note: "apiGroup is apps"},
		"custom kind":           {buffer: rollout, pods: withSidecar, room: "4 of 1100m"},
		"custom kind, no pods":  {buffer: rollout, pods: "{}", note: "no pod to take the shape from"},
		"unknown custom kind":   {buffer: "spec: {replicas: 1, scalableRef: {apiGroup: example.org, kind: Rollout, name: web}}", note: "has no kind Rollout"},
		"more than can be kept": {buffer: "spec: {limits: {cpu: 1M}, podTemplateRef: {name: t}}", note: "at most 20000"},
	} {
		t.Run(name, func(t *testing.T) {
			b, _ := serveBuffers(t, map[string]string{
				betaBuffers: oneBuffer(test.buffer), shopTemplate: "template: " + oneCore, shopPods: test.pods,
				"/apis/apps/v1/namespaces/shop/deployments/web":           "spec: {replicas: 5, template: " + oneCore + "}",
				"/apis/batch/v1/namespaces/shop/jobs/web":                 "spec: {parallelism: 4, template: " + oneCore + "}",
				"/apis/example.com":                                       "preferredVersion: {groupVersion: example.com/v2}",
				"/apis/example.com/v2":                                    "resources: [{name: rollouts/status, kind: Rollout}, {name: rollouts, kind: Rollout}]",
				"/apis/example.com/v2/namespaces/shop/rollouts/web/scale": "{spec: {replicas: 8}, status: {selector: app=web}}",
			})
			wantHeadroom(t, b, test.room, test.note)
		})
	}
}

func TestAFailedReadIsNotTakenForAnEmptyBuffer(t *testing.T) {
	b, api := serveBuffers(t, map[string]string{betaBuffers: oneBuffer("spec: {replicas: 2, podTemplateRef: {name: t}}"), shopTemplate: "template: " + oneCore})
	wantHeadroom(t, b, "2 of 1000m", "")
	api.set(shopTemplate, "500")
	wantHeadroom(t, b, "2 of 1000m", "shop/b")
	api.set(betaBuffers, "403")
	if _, err := b.read(t.Context()); err == nil {
		t.Error("a forbidden list passed for an empty one")
	}
	api.set(betaBuffers, "404")
	wantHeadroom(t, b, "", "CRD is not installed")
}

func TestEachBufferFlagDoesItsOwnHalf(t *testing.T) {
	b, api := serveBuffers(t, map[string]string{
		strings.Replace(betaBuffers, "beta", "alpha", 1): oneBuffer("spec: {replicas: 2, podTemplateRef: {name: t}}"), shopTemplate: "template: " + oneCore,
	})
	b.Injection = false
	wantHeadroom(t, b, "", "")
	api.Lock()
	path, patch, _ := strings.Cut(api.patches[0], " ")
	api.Unlock()
	if path != "/apis/autoscaling.x-k8s.io/v1alpha1/namespaces/shop/capacitybuffers/b/status" || strings.Contains(patch, `"type":"Provisioning"`) {
		t.Errorf("patched %s with %s", path, patch)
	}

	b.Controller, b.Injection = false, true
	wantHeadroom(t, b, "", "--capacity-buffer-controller-enabled")
	status := patch[strings.Index(patch, `"status":`) : len(patch)-1]
	api.set(betaBuffers, oneBuffer("spec: {replicas: 9}, "+status))
	wantHeadroom(t, b, "2 of 1000m", "")

	b.Controller, b.Injection = true, false
	b.AsLeader = func(func(context.Context)) { t.Error("a status that is up to date was written again") }
	api.set(betaBuffers, oneBuffer("spec: {replicas: 2, podTemplateRef: {name: t}}, "+status))
	wantHeadroom(t, b, "", "")
}
