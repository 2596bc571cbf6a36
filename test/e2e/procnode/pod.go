//go:build e2e && linux

package procnode

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type pod struct {
	node       *Node
	spec       *corev1.Pod // as first seen
	dir        string
	address    netip.Addr
	containers []*container  // in starting order: sidecars first
	prepared   chan struct{} // closed once containers can be entered

	warned map[string]bool
}

func newPod(n *Node, spec *corev1.Pod, address netip.Addr) *pod {
	p := &pod{node: n, spec: spec, dir: filepath.Join(n.Dir, "pods", string(spec.UID)), address: address, prepared: make(chan struct{}), warned: map[string]bool{}}
	for i, c := range slices.Concat(spec.Spec.InitContainers, spec.Spec.Containers) {
		p.containers = append(p.containers, &container{pod: p, spec: c, sidecar: i < len(spec.Spec.InitContainers), status: corev1.ContainerStatus{Name: c.Name}})
	}
	return p
}

func (p *pod) ip() netip.Addr {
	if p.spec.Spec.HostNetwork {
		return p.node.Address.Addr()
	}
	return p.address
}

// run keeps the pod as its spec asks, until it is deleted.
func (p *pod) run(parent context.Context) {
	ctx, finish := context.WithCancel(parent)
	defer finish()
	failure := p.prepare(ctx)
	close(p.prepared)
	if failure != nil {
		p.warn(ctx, "Failed", failure.Error())
	}
	pods := p.node.Client.CoreV1().Pods(p.spec.Namespace)
	repeat(ctx, syncPeriod, func() error {
		current, err := pods.Get(ctx, p.spec.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err) || err == nil && (current.UID != p.spec.UID || current.DeletionTimestamp != nil):
			defer finish()
			return p.remove(ctx)
		case err != nil || failure != nil:
			return err
		}
		if err := p.supervise(ctx, current); err != nil {
			p.warn(ctx, "Failed", err.Error())
			return nil
		}
		return p.report(ctx, current)
	})
}

func (p *pod) prepare(ctx context.Context) error {
	apiServer, err := p.node.Client.CoreV1().Services("default").Get(ctx, "kubernetes", metav1.GetOptions{})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(p.dir, 0o755); err != nil {
		return err
	}
	for _, volume := range p.spec.Spec.Volumes {
		if err := p.makeVolume(ctx, volume); err != nil {
			return err
		}
	}
	for _, c := range p.containers {
		if err := c.prepare(apiServer.Spec.ClusterIP); err != nil {
			return err
		}
	}
	return p.connect()
}

func (p *pod) supervise(ctx context.Context, current *corev1.Pod) error {
	for i, spec := range slices.Concat(current.Spec.InitContainers, current.Spec.Containers) {
		c := p.containers[i]
		// A kubelet restarts a container whose image name changes.
		if spec.Image != c.status.Image {
			if renamed, err := p.node.image(spec.Image); err != nil || renamed.root != c.image.root {
				return fmt.Errorf("container %s: only another name for the same image is supported", spec.Name)
			}
			c.stop()
		}
		if c.running() {
			c.probe(ctx)
		} else if c.process == nil || c.sidecar || p.spec.Spec.RestartPolicy == corev1.RestartPolicyAlways {
			if err := c.start(ctx, spec.Image); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pod) remove(ctx context.Context) error {
	for _, c := range slices.Backward(p.containers) {
		c.stop()
	}
	now := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(p.spec.UID))}
	if err := p.node.Client.CoreV1().Pods(p.spec.Namespace).Delete(ctx, p.spec.Name, now); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

func (p *pod) report(ctx context.Context, current *corev1.Pod) error {
	ip := p.ip().String()
	status := corev1.PodStatus{
		Phase: p.phase(), QOSClass: current.Status.QOSClass, StartTime: &p.spec.CreationTimestamp,
		PodIP: ip, PodIPs: []corev1.PodIP{{IP: ip}},
	}
	ready := corev1.ConditionTrue
	for _, c := range p.containers {
		if c.sidecar {
			status.InitContainerStatuses = append(status.InitContainerStatuses, c.status)
		} else {
			status.ContainerStatuses = append(status.ContainerStatuses, c.status)
		}
		if !c.status.Ready {
			ready = corev1.ConditionFalse
		}
	}
	status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue},
		{Type: corev1.PodInitialized, Status: corev1.ConditionTrue},
		{Type: corev1.PodReady, Status: ready},
	}
	if equality.Semantic.DeepEqual(status, current.Status) {
		return nil
	}
	current.Status = status
	_, err := p.node.Client.CoreV1().Pods(current.Namespace).UpdateStatus(ctx, current, metav1.UpdateOptions{})
	return err
}

func (p *pod) phase() corev1.PodPhase {
	phase := corev1.PodSucceeded
	for _, c := range p.containers {
		ended := c.status.State.Terminated
		switch {
		case c.sidecar:
		case ended == nil || p.spec.Spec.RestartPolicy == corev1.RestartPolicyAlways:
			return corev1.PodRunning
		case ended.ExitCode != 0:
			phase = corev1.PodFailed
		}
	}
	return phase
}

func (p *pod) container(name string) (*container, error) {
	<-p.prepared
	i := slices.IndexFunc(p.containers, func(c *container) bool { return c.spec.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("pod %s has no container %s", p.spec.Name, name)
	}
	return p.containers[i], nil
}
