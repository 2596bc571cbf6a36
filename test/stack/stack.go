// Package stack puts the real autoscaler and awsproxy between a local control
// plane and the stand-in for AWS, with no more rights in either than Cluster
// Autoscaler's documentation grants. The integration tests and the demo run on it.
package stack

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/test/controlplane"
	"github.com/outrigger-autoscaler/outrigger/test/controlplane/kubelet"
	"github.com/outrigger-autoscaler/outrigger/test/fakeaws"
)

// Role is the IAM role of the autoscaler's service account.
const Role = "cluster-autoscaler"

// Tags that tell the autoscaler of a group's labels and taints. The Stack's nodes register with them too.
const (
	LabelTag = "k8s.io/cluster-autoscaler/node-template/label/"
	TaintTag = "k8s.io/cluster-autoscaler/node-template/taint/"
)

const discoveryTag = "k8s.io/cluster-autoscaler/enabled"

// Options configure a Stack.
type Options struct {
	Programs    string         // the folder of autoscaler and awsproxy
	Policy      fakeaws.Policy // default: Cluster Autoscaler's recommended one
	LaunchDelay time.Duration  // from a request to its instances
	Boot        time.Duration  // from an instance to its Ready node
}

// Stack is an AWS account whose instances join a control plane.
type Stack struct {
	Plane    *controlplane.ControlPlane
	Cloud    *fakeaws.Cloud
	Kubelets *kubelet.Player

	options                  Options
	dir, kubeconfig, roleARN string
	replicas                 []*Replica
}

// New returns a Stack with no groups and no replicas. The caller must Close it before it stops the plane.
func New(ctx context.Context, plane *controlplane.ControlPlane, options Options) (*Stack, error) {
	kubeconfig, err := grantAccess(ctx, plane)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(plane.Dir, "stack-")
	if err != nil {
		return nil, err
	}
	s := &Stack{Plane: plane, options: options, dir: dir, kubeconfig: kubeconfig}
	token := fakeaws.WebIdentityToken(Namespace, Name, time.Now().AddDate(0, 0, 7))
	if err := os.WriteFile(s.tokenFile(), []byte(token), 0o600); err != nil {
		return nil, err
	}
	if options.Policy == nil {
		options.Policy = fakeaws.RecommendedPolicy
	}
	s.Kubelets = kubelet.Play(plane.Client)
	s.Cloud = fakeaws.New(fakeaws.Options{
		LaunchDelay: options.LaunchDelay, TerminationDelay: time.Second,
		Launched: s.join, Ended: func(i fakeaws.Instance) { s.Kubelets.Remove(i.ID) },
	})
	s.roleARN = s.Cloud.SetRole(Role, options.Policy)
	return s, nil
}

func (s *Stack) tokenFile() string { return filepath.Join(s.dir, "web-identity-token") }

// Close kills the replicas, and stops the cloud and the kubelets. The cluster's objects stay.
func (s *Stack) Close() {
	for _, r := range s.replicas {
		r.Kill()
	}
	s.Cloud.Close()
	s.Kubelets.Stop()
}

// AddGroup creates a group that the autoscaler discovers, and whose nodes have its name as their GroupLabel.
func (s *Stack) AddGroup(g fakeaws.Group) {
	tags := map[string]string{discoveryTag: "true", LabelTag + GroupLabel: g.Name}
	maps.Copy(tags, g.Tags)
	g.Tags = tags
	s.Cloud.AddGroup(g)
}

// GroupLabel is the label that names a node's group.
const GroupLabel = "example.com/group"

func (s *Stack) join(i fakeaws.Instance) {
	instanceType, _ := s.Cloud.InstanceType(i.Type)
	m := kubelet.Machine{ID: i.ID, Zone: i.Zone, Type: instanceType, DiskGiB: i.Spec.RootGiB, Labels: map[string]string{}, Boot: s.options.Boot}
	for tag, value := range s.Cloud.Group(i.Group).Tags {
		if key, ok := strings.CutPrefix(tag, LabelTag); ok {
			m.Labels[key] = value
		}
		if key, ok := strings.CutPrefix(tag, TaintTag); ok {
			value, effect, _ := strings.Cut(value, ":")
			m.Taints = append(m.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
		}
	}
	s.Kubelets.Register(m)
}

// Programs returns the folder of autoscaler and awsproxy: $OUTRIGGER_BIN, as
// make sets it, or else the checkout's after `make build`.
func Programs(ctx context.Context) (string, error) {
	if dir := os.Getenv("OUTRIGGER_BIN"); dir != "" {
		return dir, nil
	}
	root, err := controlplane.Checkout(ctx)
	if err != nil {
		return "", err
	}
	if output, err := exec.CommandContext(ctx, "make", "-C", root, "build").CombinedOutput(); err != nil {
		return "", errors.Join(fmt.Errorf("make build: %s", output), err)
	}
	return filepath.Join(root, "bin"), nil
}
