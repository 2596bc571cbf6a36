package model

import corev1 "k8s.io/api/core/v1"

// Kind is everything that decides where a pod can run, apart from what is in its Own.
//
// A kind and each of its parts carry a hash of their content, which is the same in every process.
// Indexes go by that hash and never by address, so records that were stored and read back behave alike.
type Kind struct {
	Hash      uint64
	Requests  Resources
	Priority  int32
	Scheduler string
	// Unmodelled names a scheduling feature in use that the simulation does not know.
	Unmodelled string
	Identity   *Identity
	Nodes      *NodeRules
	// Peers is nil if the pod has no hard rule about other pods.
	Peers *PeerRules
	Ports []Port
	Disks []Disk
}

// Identity is what selectors see of a pod.
type Identity struct {
	Hash      uint64
	Namespace string
	Labels    Labels
}

// NodeRules is what a pod, or a volume, asks of a node whatever runs on it.
type NodeRules struct {
	Hash        uint64
	Selector    map[string]string
	Required    *corev1.NodeSelector
	Preferred   []corev1.PreferredSchedulingTerm
	Tolerations []corev1.Toleration
	// Features is the node features that the pod's spec implies.
	Features []string
	// Zones is a volume's zone and region labels, each with the values that it allows.
	Zones []Requirement
}

// PeerRules is a pod's hard rules about other pods.
type PeerRules struct {
	Affinity, AntiAffinity []Term
	Spread                 []Spread
}

// Term is a set of pods, and the node label whose values divide the cluster into domains.
type Term struct {
	// Hash covers both.
	Hash     uint64
	Topology string
	Pods     *Selector
}

// Spread is a topology spread constraint that may refuse a node.
type Spread struct {
	Term
	MaxSkew, MinDomains int32
	// Self is true if the pod adds to the count of the domain that it joins.
	Self bool
	// HonorAffinity and HonorTaints leave out of the count the nodes that the pod could not use.
	HonorAffinity, HonorTaints bool
}

// Port is a port of the node that a pod takes.
type Port struct {
	// IP is empty for all addresses.
	IP, Protocol string
	Number       int32
}

// Disk is a volume that is written into the pod's spec and that limits where the pod can run.
type Disk struct {
	// ID is the same for volumes that two pods on one node may share only if both are ReadOnly.
	ID       string
	ReadOnly bool
	// Attachment is set if the volume counts against an attach limit.
	Attachment Attachment
}

// AntiAffinity returns the terms by which the pod keeps others away.
func (k *Kind) AntiAffinity() []Term {
	if k.Peers == nil {
		return nil
	}
	return k.Peers.AntiAffinity
}
