package nodetemplate

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

const (
	// taintWait is how long after its creation a Node's unexpected taint is taken for a start-up taint.
	taintWait = 5 * time.Minute
	// deviceWait is how long after its creation a Node is given to advertise its devices.
	deviceWait = 10 * time.Minute
)

var acceleratorResources = []string{
	nvidiaGPU, "amd.com/gpu", "habana.ai/gaudi", "gpu.intel.com/xe", "microsoft.com/directx", "aws.amazon.com/neuron", "aws.amazon.com/neuroncore",
}

// Ready reports whether a node is ready as Cluster Autoscaler counts: by its conditions, with no
// declared start-up taint, and with the GPUs that its label promises.
func Ready(n *model.Node, config *Config) bool {
	return n.Ready && !LacksGPU(n) && !slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool {
		switch t.Key {
		case corev1.TaintNodeNotReady, corev1.TaintNodeDiskPressure, corev1.TaintNodeNetworkUnavailable:
			return true
		}
		return config.DeclaresStartup(t.Key)
	})
}

// LacksGPU is true of a node that has the accelerator label and advertises no accelerator.
func LacksGPU(n *model.Node) bool {
	_, labelled := n.Labels[acceleratorLabel]
	return labelled && !slices.ContainsFunc(acceleratorResources, func(name string) bool { return offers(n.Allocatable, name) })
}

// Usable reports whether a node has become what its template promised, or has had long enough to. Until
// then the template stands in for it, so that its pods are not bought for again. The template may be nil.
func Usable(n *model.Node, t *Template, config *Config, now time.Time) bool {
	if !Ready(n, config) {
		return false
	}
	if !now.Before(UsableBy(n)) {
		return true
	}
	for _, taint := range n.Taints {
		if taint.Effect == corev1.TaintEffectPreferNoSchedule || t != nil && hasTaint(t.Nodes[0].Taints, taint) {
			continue
		}
		unexpected := t != nil && !config.IsStatus(taint.Key) && now.Sub(n.Created.Time()) < taintWait
		if unexpected || soundsLikeStartup(taint.Key) {
			return false
		}
	}
	return t == nil || !slices.ContainsFunc(t.Awaited, func(name string) bool { return !offers(n.Allocatable, name) })
}

// UsableBy is the time from which Usable says the same as Ready.
func UsableBy(n *model.Node) time.Time { return n.Created.Time().Add(deviceWait) }
