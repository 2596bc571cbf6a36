package ingest

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

func TestBufferSize(t *testing.T) {
	requests := model.Resources{MilliCPU: 1500, Memory: 1 << 30, Pods: 1}.With("nvidia.com/gpu", 1)
	for _, test := range []struct {
		spec     string
		workload *int32
		want     string
	}{
		{`{replicas: 3}`, nil, "3"},
		{`{replicas: 0, limits: {cpu: 9}}`, nil, "0"},
		{`{percentage: 20}`, new(int32(11)), "3"},
		{`{percentage: 20}`, new(int32(0)), "0"},
		{`{percentage: 20, replicas: 5}`, new(int32(11)), "5"},
		{`{percentage: 200, replicas: 5}`, new(int32(11)), "22"},
		{`{replicas: 9, limits: {cpu: 5}}`, nil, "3"},
		{`{limits: {cpu: 100, memory: 4.5Gi}}`, nil, "4"},
		{`{replicas: 9, limits: {nvidia.com/gpu: 0}}`, nil, "0"},
		{`{limits: {amd.com/gpu: 2}}`, nil, "none of the resources in spec.limits"},
		{`{percentage: 20}`, nil, "spec.percentage with spec.scalableRef"},
		{`{percentage: 2000000000}`, new(int32(2_000_000_000)), "at most 20000"},
	} {
		var spec BufferSpec
		if err := yaml.UnmarshalStrict([]byte(test.spec), &spec); err != nil {
			t.Fatal(err)
		}
		size, err := spec.Size(requests, test.workload)
		if err == nil && fmt.Sprint(size) != test.want || err != nil && (len(test.want) < 3 || !strings.Contains(err.Error(), test.want)) {
			t.Errorf("%s: got %d, %v; want %s", test.spec, size, err, test.want)
		}
	}
}

func TestABufferPodIsTiedToNothingOfTheLivePodThatItCopies(t *testing.T) {
	var live, plain corev1.PodTemplateSpec
	for text, into := range map[string]*corev1.PodTemplateSpec{
		`spec: {nodeName: a, containers: [{resources: {limits: {cpu: 2}}}], volumes: [{name: data, persistentVolumeClaim: {claimName: db-0}}]}`: &live,
		`spec: {containers: [{resources: {requests: {cpu: 2}}}]}`:                                                                               &plain,
	} {
		if err := yaml.UnmarshalStrict([]byte(text), into); err != nil {
			t.Fatal(err)
		}
	}
	in, buffer := New(), &Buffer{}
	buffer.Namespace, buffer.Name = "shop", "burst"
	pods := Copies(in.BufferPod(buffer, &live), 2)
	want := in.PodFromTemplate(model.PodKey{Namespace: "shop", Name: "p"}, &plain)
	if got := pods[1]; got.Kind.Hash != want.Kind.Hash || got.Node != "" || got.Traits.Owner.Name != "burst" || got.PodKey == pods[0].PodKey {
		t.Errorf("got %+v of kind %+v", got, got.Kind)
	}
	if len(live.Spec.Volumes) != 1 {
		t.Error("the template was changed")
	}
}
