package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/outrigger-autoscaler/outrigger/pkg/ingest"
)

const (
	// sampleLife is how long a workload's live pod stands for it, and sampleSize among how many it is chosen.
	sampleLife = time.Minute
	sampleSize = 20
)

// workload is what a buffer's scalableRef points at.
type workload struct {
	// template is nil for a custom kind, which is known only by its pods.
	template *corev1.PodTemplateSpec
	replicas *int32
	selector string
}

// sample is a live pod, which shows what admission adds to a template. It is nil if there was none.
type sample struct {
	pod      *corev1.PodTemplateSpec
	selector string
	at       time.Time
}

// builtinWorkloads are read whole, since the usual permissions leave out their scale subresources.
var builtinWorkloads = map[metav1.GroupKind]string{
	{Group: "apps", Kind: "Deployment"}:  "/apis/apps/v1",
	{Group: "apps", Kind: "ReplicaSet"}:  "/apis/apps/v1",
	{Group: "apps", Kind: "StatefulSet"}: "/apis/apps/v1",
	{Group: "batch", Kind: "Job"}:        "/apis/batch/v1",
	{Kind: "ReplicationController"}:      "/api/v1",
}

func (b *buffers) workload(ctx context.Context, buffer *ingest.Buffer) (workload, error) {
	ref := buffer.Spec.ScalableRef
	kind := metav1.GroupKind{Group: *cmp.Or(ref.APIGroup, new("")), Kind: ref.Kind}
	read := b.customWorkload
	if builtinWorkloads[kind] != "" {
		read = b.builtinWorkload
	}
	w, err := read(ctx, kind, buffer.Namespace, ref.Name)
	if err != nil {
		return w, err
	}
	live, err := b.livePod(ctx, buffer, w.selector)
	if w.template = cmp.Or(live, w.template); w.template == nil && err == nil {
		err = mistake{fmt.Errorf("%s %s has no pod to take the shape from: use spec.podTemplateRef", ref.Kind, ref.Name)}
	}
	return w, err
}

func (b *buffers) builtinWorkload(ctx context.Context, kind metav1.GroupKind, namespace, name string) (workload, error) {
	var object struct {
		Spec struct {
			Replicas, Parallelism *int32
			Template              corev1.PodTemplateSpec
		}
	}
	request := b.api.Get().AbsPath(builtinWorkloads[kind]).Namespace(namespace).Resource(strings.ToLower(kind.Kind) + "s").Name(name)
	err := readJSON(ctx, request, &object)
	spec := &object.Spec
	return workload{&spec.Template, cmp.Or(spec.Replicas, spec.Parallelism), labels.Set(spec.Template.Labels).String()}, err
}

func (b *buffers) customWorkload(ctx context.Context, kind metav1.GroupKind, namespace, name string) (workload, error) {
	request, err := b.resourceOf(ctx, kind)
	if err != nil {
		return workload{}, err
	}
	var scale autoscalingv1.Scale
	if err := readJSON(ctx, request.Namespace(namespace).Name(name).SubResource("scale"), &scale); err != nil {
		return workload{}, fmt.Errorf("reading the scale of %s %s: %w", kind.Kind, name, err)
	}
	return workload{replicas: &scale.Spec.Replicas, selector: scale.Status.Selector}, nil
}

// resourceOf begins a request for objects of a kind, in its group's preferred version.
func (b *buffers) resourceOf(ctx context.Context, kind metav1.GroupKind) (*rest.Request, error) {
	unknown := mistake{fmt.Errorf("API group %q has no kind %s: check spec.scalableRef (a Deployment's apiGroup is apps)", kind.Group, kind.Kind)}
	if kind.Group == "" {
		return nil, unknown
	}
	var group metav1.APIGroup
	var served metav1.APIResourceList
	err := readJSON(ctx, b.api.Get().AbsPath("/").Resource("apis").Name(kind.Group), &group)
	api := "/apis/" + group.PreferredVersion.GroupVersion
	if err == nil {
		err = readJSON(ctx, b.api.Get().AbsPath(api), &served)
	}
	if err != nil && !lasting(err) {
		return nil, err
	}
	for _, resource := range served.APIResources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			return b.api.Get().AbsPath(api).Resource(resource.Name), nil
		}
	}
	return nil, unknown
}

func (b *buffers) livePod(ctx context.Context, buffer *ingest.Buffer, selector string) (*corev1.PodTemplateSpec, error) {
	if known := b.samples[buffer.UID]; selector == "" || known.selector == selector && time.Since(known.at) < sampleLife {
		return known.pod, nil
	}
	var list corev1.PodList
	request := b.api.Get().AbsPath("/api/v1").Namespace(buffer.Namespace).Resource("pods").Param("labelSelector", selector).
		Param("fieldSelector", "status.phase=Running").Param("limit", fmt.Sprint(sampleSize))
	if err := readJSON(ctx, request, &list); err != nil {
		return nil, err
	}
	found := sample{selector: selector, at: time.Now()}
	if len(list.Items) > 0 {
		newest := slices.MaxFunc(list.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
		found.pod = &corev1.PodTemplateSpec{ObjectMeta: newest.ObjectMeta, Spec: newest.Spec}
	}
	b.samples[buffer.UID] = found
	return found.pod, nil
}
