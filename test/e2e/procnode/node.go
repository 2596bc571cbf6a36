//go:build e2e && linux

// Package procnode is a Kubernetes node that runs containers as plain
// processes, with the arguments, environment and mounts of their pod's spec.
//
// Each pod gets a network namespace and each container its image as its root,
// so fixed ports and paths work as they do in a cluster. There are no cgroups,
// so limits are not enforced. A spec that needs more than it implements fails
// its pod, and is never run differently.
//
// The caller must be root in network and mount namespaces that it may change.
package procnode

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

const (
	syncPeriod      = 200 * time.Millisecond
	heartbeatPeriod = 10 * time.Second
)

// Config describes a node.
type Config struct {
	Client kubernetes.Interface
	Name   string
	Dir    string   // for images, volumes and logs
	Images []string // image tarballs
	// Bridge exists and holds Address. Pods get the addresses that follow it,
	// and use it as their gateway and name server.
	Bridge  string
	Address netip.Prefix
	// KeepUser runs containers as the caller, for a user namespace that maps
	// no other user.
	KeepUser bool
}

// A Node runs the pods that are bound to it.
type Node struct {
	Config
	images map[string]image // by name, with its tag

	mu     sync.Mutex
	pods   map[types.UID]*pod
	lastIP netip.Addr
}

// Start registers the node, and runs its pods until ctx ends.
func Start(ctx context.Context, config Config) error {
	n := &Node{Config: config, images: map[string]image{}, pods: map[types.UID]*pod{}, lastIP: config.Address.Addr()}
	for _, tarball := range config.Images {
		if err := n.load(tarball); err != nil {
			return fmt.Errorf("loading %s: %w", tarball, err)
		}
	}
	port, err := n.serveKubeletAPI(ctx)
	if err != nil {
		return err
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: map[string]string{corev1.LabelHostname: n.Name}},
		Status:     n.status(port),
	}
	if _, err := n.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
		return err
	}
	go repeat(ctx, heartbeatPeriod, func() error { return n.heartbeat(ctx, port) })
	go repeat(ctx, syncPeriod, func() error { return n.admitPods(ctx) })
	return nil
}

// repeat logs failures and carries on, as a kubelet does.
func repeat(ctx context.Context, period time.Duration, step func() error) {
	wait.Until(func() {
		if err := step(); err != nil && ctx.Err() == nil {
			slog.Warn("process node", "error", err)
		}
	}, period, ctx.Done())
}

func (n *Node) status(port int32) corev1.NodeStatus {
	size := corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("8Gi"), "pods": resource.MustParse("110")}
	return corev1.NodeStatus{
		Capacity:        size,
		Allocatable:     size,
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: n.Address.Addr().String()}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: port}},
		Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.Now()}},
	}
}

func (n *Node) heartbeat(ctx context.Context, port int32) error {
	node, err := n.Client.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	node.Status = n.status(port)
	_, err = n.Client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	return err
}

func (n *Node) admitPods(ctx context.Context) error {
	bound, err := n.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + n.Name})
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for i := range bound.Items {
		if spec := &bound.Items[i]; n.pods[spec.UID] == nil {
			n.lastIP = n.lastIP.Next()
			n.pods[spec.UID] = newPod(n, spec, n.lastIP)
			go n.pods[spec.UID].run(ctx)
		}
	}
	return nil
}

// find returns the latest pod of that name.
func (n *Node) find(ctx context.Context, namespace, name string) (*pod, error) {
	current, err := n.Client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if p := n.pods[current.UID]; p != nil {
		return p, nil
	}
	return nil, fmt.Errorf("pod %s/%s has not started here", namespace, name)
}
