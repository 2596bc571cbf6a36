package nodetemplate

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

var (
	startupPrefixes = []string{"startup-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/"}
	// statusPrefixes start the keys of taints that describe the state of one node, not its kind.
	statusPrefixes = []string{
		"status-taint.cluster-autoscaler.kubernetes.io/", model.UnneededTaint, model.RemovalTaint,
		corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeUnschedulable, corev1.TaintNodeMemoryPressure,
		corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeNetworkUnavailable, corev1.TaintNodeOutOfService,
		"node.cloudprovider.kubernetes.io/", "NodeWithImpairedVolumes", "aws-node-termination-handler/", "eks.amazonaws.com/nodegroup",
		"weave.works/kured-node-reboot",
	}
	// startupWords give away the start-up taints of network and storage agents that nobody has declared.
	startupWords = []string{"not-ready", "notready", "uninitialized", "unregistered", "readiness.k8s.io/"}
)

func hasAnyPrefix(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// DeclaresStartup reports whether a flag or its own prefix makes a taint a start-up taint.
func (c *Config) DeclaresStartup(key string) bool {
	return slices.Contains(c.StartupTaints, key) || hasAnyPrefix(key, c.StartupTaintPrefixes) || hasAnyPrefix(key, startupPrefixes)
}

// IsStatus reports whether a taint describes the state of one node, not its kind.
func (c *Config) IsStatus(key string) bool {
	return slices.Contains(c.StatusTaints, key) || hasAnyPrefix(key, statusPrefixes)
}

func soundsLikeStartup(key string) bool {
	key = strings.ToLower(key)
	return slices.ContainsFunc(startupWords, func(word string) bool { return strings.Contains(key, word) })
}

// lasting is true of a taint that a new node may be expected to keep.
func (c *Config) lasting(t corev1.Taint) bool {
	return !c.DeclaresStartup(t.Key) && !c.IsStatus(t.Key) && !soundsLikeStartup(t.Key)
}

// hasTaint goes by key and effect, as a node does.
func hasTaint(taints []corev1.Taint, t corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&t) })
}

func compareTaints(a, b corev1.Taint) int {
	return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Effect, b.Effect))
}

// taints returns those that a new node will keep. The first source to name one gives its value.
func (d *draft) taints() []corev1.Taint {
	var taints []corev1.Taint
	add := func(source string, more []corev1.Taint) {
		for _, t := range more {
			if d.config.lasting(t) && !hasTaint(taints, t) {
				taints = append(taints, t)
				d.figure("taint "+t.Key, t.Value+":"+string(t.Effect), source)
			}
		}
	}
	add(fromTag, d.tags.taints)
	if n := d.definition.Nodegroup; n != nil {
		add(fromNodegroup, n.Taints)
	}
	// Outdated nodes are believed only if the group's own settings are silent on the kubelet's.
	boot := d.types[0].Boot
	if d.lesson.confirms() || len(boot.Labels)+len(boot.Taints) == 0 && d.definition.Nodegroup == nil {
		add(fromNodes, d.lesson.Taints)
	} else {
		add(fromUserData, boot.Taints)
	}
	slices.SortFunc(taints, compareTaints)
	return taints
}
