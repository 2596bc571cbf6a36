package fit

import (
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// Refusal is why a pod does not fit a host. It is comparable, and plain data.
type Refusal struct {
	Rule Rule
	// Subject is the resource, label, taint, claim or pods that it is about.
	Subject string
	// Want is what the pod needs or would bring about, and Have what there is or is allowed.
	Want, Have int64
}

// Rule names a scheduling rule.
type Rule string

// The rules.
const (
	Resource           Rule = "resource"
	PodCount           Rule = "pod-count"
	Cordon             Rule = "cordon"
	Taint              Rule = "taint"
	NodeAffinity       Rule = "node-affinity"
	NodeFeature        Rule = "node-feature"
	HostPort           Rule = "host-port"
	PodAffinity        Rule = "pod-affinity"
	PodAntiAffinity    Rule = "pod-anti-affinity"
	OthersAntiAffinity Rule = "others-anti-affinity"
	TopologySpread     Rule = "topology-spread"
	TopologyLabel      Rule = "topology-label"
	ClaimUnusable      Rule = "claim-unusable"
	ClaimInUse         Rule = "claim-in-use"
	VolumeAffinity     Rule = "volume-affinity"
	VolumeZone         Rule = "volume-zone"
	VolumeBinding      Rule = "volume-binding"
	StorageCapacity    Rule = "storage-capacity"
	DiskConflict       Rule = "disk-conflict"
	AttachLimit        Rule = "attach-limit"
	DriverMissing      Rule = "driver-missing"
	DeviceClaim        Rule = "device-claim"
	DevicePlace        Rule = "device-place"
	Devices            Rule = "devices"
	Unmodelled         Rule = "unmodelled"
	Leaving            Rule = "leaving"
)

// set fills in the refusal, if one is wanted, and returns false for the check to pass on.
func (r *Refusal) set(rule Rule, subject string, want, have int64) bool {
	if r != nil {
		*r = Refusal{rule, subject, want, have}
	}
	return false
}

func (r *Refusal) setTerm(rule Rule, term model.Term, h *Host, want, have int) bool {
	if r == nil {
		return false
	}
	place := "on the node"
	if term.Topology != corev1.LabelHostname {
		value, _ := h.label(term.Topology)
		place = "in " + term.Topology + "=" + value
	}
	return r.set(rule, term.Pods.String()+" "+place, int64(want), int64(have))
}

// wording has, for each rule, a format of subject (1), want (2) and have (3), and what to do about it.
var wording = map[Rule]struct{ reason, remedy string }{
	Resource:           {"needs %[2]s %[1]s, and %[3]s is free", "lower the pod's request, or add a group with larger nodes or with that resource"},
	PodCount:           {"the node runs its limit of %[3]s pods", "raise the kubelet's maxPods, or use a larger instance type"},
	Cordon:             {"the node is cordoned", "uncordon the node"},
	Taint:              {"does not tolerate the taint %[1]s", "give the pod a toleration, or add a group without that taint"},
	NodeAffinity:       {"needs a node with %[1]s", "correct the pod's selector, or give a group's nodes that label and declare it in a node-template tag"},
	NodeFeature:        {"needs the node feature %[1]s", "use a kubelet that declares that feature"},
	HostPort:           {"host port %[2]s/%[1]s is taken", "use another host port, or keep the pod that has it off these nodes"},
	PodAffinity:        {"must run near pods matching %[1]s, and there is none", "start the pods that it depends on, or relax its pod affinity"},
	PodAntiAffinity:    {"must avoid pods matching %[1]s, and finds %[3]s", "add a group in another domain, or relax the pod's anti-affinity"},
	OthersAntiAffinity: {"other pods (%[3]s) keep away pods matching %[1]s", "add a group in another domain, or relax those pods' anti-affinity"},
	TopologySpread: {
		"would make the skew of pods matching %[1]s %[2]s, over the limit of %[3]s",
		"add capacity in the domain with the fewest such pods, or raise maxSkew",
	},
	TopologyLabel:   {"needs a node with the topology label %[1]s", "give a group's nodes that label and declare it in a node-template tag"},
	ClaimUnusable:   {"its volume claim %[1]s", "see kubectl describe on the claim; no new node would help"},
	ClaimInUse:      {"another pod uses its ReadWriteOncePod claim %[1]s", "end the other pod; no new node would help"},
	VolumeAffinity:  {"its volume needs a node with %[1]s", "add a group where the volume is"},
	VolumeZone:      {"its volume is labelled for %[1]s", "add a group where the volume is"},
	VolumeBinding:   {"cannot get a volume: %[1]s", "add a group that the storage class can serve, or provide a volume"},
	StorageCapacity: {"needs %[2]s of storage class %[1]s, and %[3]s is available there", "request a smaller volume, or add storage"},
	DiskConflict:    {"another pod on the node uses its %[1]s", "give each pod a volume of its own"},
	AttachLimit:     {"would make %[2]s volumes of %[1]s, over the node's limit of %[3]s", "use fewer volumes, or an instance type that attaches more"},
	DriverMissing:   {"the CSI driver %[1]s is not on the node", "let the driver's DaemonSet run on these nodes"},
	DeviceClaim:     {"its resource claim %[1]s", "see kubectl describe on the claim; no new node would help"},
	DevicePlace:     {"the devices of its resource claim need a node with %[1]s", "free room on a node that can reach them, or delete the claim"},
	Devices:         {"cannot get its devices: %[1]s", "add a group with such devices, and keep one node in it so that they are known"},
	Unmodelled:      {"uses %[1]s, which is not simulated", "none is needed: it gets one attempt at a new node, and is never moved"},
	Leaving:         {"the node is being removed", "none is needed"},
}

// String says what keeps the pod off the node, as a clause whose subject is the pod.
func (r Refusal) String() string {
	w, ok := wording[r.Rule]
	if !ok {
		return string(r.Rule)
	}
	// The empty verb uses an index, without which fmt would complain of formats that use no argument.
	return fmt.Sprintf(w.reason+"%.0[1]s", r.Subject, r.figure(r.Want), r.figure(r.Have))
}

// Remedy says what a user could do about it.
func (r Refusal) Remedy() string { return wording[r.Rule].remedy }

func (r Refusal) figure(n int64) string {
	switch r.Rule {
	case Resource:
		return model.FormatAmount(r.Subject, n)
	case StorageCapacity:
		return model.FormatAmount(model.Storage, n)
	}
	return strconv.FormatInt(n, 10)
}
