package fit

import (
	"errors"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/fit/dra"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// inventory is the devices of a trial, and who has them.
type inventory struct {
	cluster *model.Cluster
	classes []*resourcev1.DeviceClass
	// classFor is by the name of the extended resource that a class stands in for.
	classFor map[string]*resourcev1.DeviceClass
	rules    []*model.DeviceTaintRule

	// released holds the cluster's claims whose pod the trial has taken off its node.
	released map[*model.DeviceClaim]bool
	// The trial's own allocations: of each placement, of each shared claim, and in each pool.
	ofSeat   map[seat][][]*resourcev1.AllocationResult
	ofShared map[*model.DeviceClaim]*sharedGrant
	inPool   map[model.Pool][]*resourcev1.AllocationResult
	// frees counts the times that devices were freed on a host or, under nil, that all hosts may have gained.
	frees map[*Host]int
}

// seat is a placement. One pod may have several, even on one host, if it stands for many.
type seat struct {
	pod  *model.Pod
	host *Host
}

type sharedGrant struct {
	allocation *resourcev1.AllocationResult
	pods       int
}

func (t *Trial) inventory() *inventory {
	if t.devices != nil {
		return t.devices
	}
	x := &inventory{
		cluster: t.cluster, classFor: map[string]*resourcev1.DeviceClass{}, rules: t.cluster.DeviceTaintRules(),
		released: map[*model.DeviceClaim]bool{}, ofSeat: map[seat][][]*resourcev1.AllocationResult{}, frees: map[*Host]int{},
		ofShared: map[*model.DeviceClaim]*sharedGrant{}, inPool: map[model.Pool][]*resourcev1.AllocationResult{},
	}
	for _, c := range t.cluster.DeviceClasses() {
		class := &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: c.Name, CreationTimestamp: metav1.NewTime(c.Created.Time())}, Spec: *c.Spec}
		x.classes = append(x.classes, class)
		x.classFor[resourcev1.ResourceDeviceClassPrefix+c.Name] = class
		// Of two classes for one resource the newer wins, and then the first by name.
		if name := c.Spec.ExtendedResourceName; name != nil && (x.classFor[*name] == nil || x.classFor[*name].CreationTimestamp.Before(&class.CreationTimestamp)) {
			x.classFor[*name] = class
		}
	}
	t.devices = x
	return x
}

func (x *inventory) allocationOf(shared *model.DeviceClaim) *resourcev1.AllocationResult {
	if g := x.ofShared[shared]; g != nil && g.allocation != nil {
		return g.allocation
	}
	return shared.Allocation
}

var errNoDevices = errors.New("the node has none")

// allocate finds devices for what a pod still needs on a host. The results start with those of the
// shared claims that it returns.
func (x *inventory) allocate(needs *deviceNeeds, h *Host) (shared []*model.DeviceClaim, results []resourcev1.AllocationResult, err error) {
	problem := dra.Problem{Classes: x.classes}
	for _, claim := range needs.shared {
		if x.allocationOf(claim) == nil {
			shared = append(shared, claim)
		}
	}
	for _, claim := range slices.Concat(shared, needs.private) {
		problem.Claims = append(problem.Claims, claim.Wanted)
	}
	if implied := x.impliedClaim(needs, h); implied != nil {
		problem.Claims = append(problem.Claims, implied)
	}
	if len(problem.Claims) == 0 {
		return nil, nil, nil
	}
	problem.Slices = x.slicesFor(h)
	if len(problem.Slices) == 0 && slices.ContainsFunc(problem.Claims, func(c *resourcev1.DeviceClaim) bool { return len(c.Requests) > 0 }) {
		return nil, nil, errNoDevices
	}
	problem.Node, problem.Held = h.asAPI(), x.held(problem.Slices)
	results, err = dra.Allocate(&problem)
	return shared, results, err
}

func (x *inventory) impliedClaim(needs *deviceNeeds, h *Host) *resourcev1.DeviceClaim {
	var requests []resourcev1.DeviceRequest
	for i, a := range needs.backed {
		if needs.backs(a.Name, h) {
			requests = append(requests, resourcev1.DeviceRequest{Name: "extended-" + strconv.Itoa(i), Exactly: &resourcev1.ExactDeviceRequest{
				DeviceClassName: x.classFor[a.Name].Name, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: a.Value,
			}})
		}
	}
	if requests == nil {
		return nil
	}
	return &resourcev1.DeviceClaim{Requests: requests}
}

func (h *Host) asAPI() *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: h.Name, Labels: h.Node.Labels}}
}

// slicesFor returns the host's own slices and those of no single node. An added host's pools are its own.
func (x *inventory) slicesFor(h *Host) (all []*resourcev1.ResourceSlice) {
	add := func(name string, spec resourcev1.ResourceSliceSpec) {
		x.applyTaintRules(&spec)
		all = append(all, &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})
	}
	published := x.cluster.DeviceSlices("")
	if !h.added {
		published = slices.Concat(x.cluster.DeviceSlices(h.Name), published)
	}
	for _, s := range published {
		add(s.Name, *s.Spec)
	}
	for i, expected := range h.Node.Devices {
		spec := *expected
		spec.NodeName, spec.Pool.Name = &h.Name, h.Name+" "+spec.Pool.Name
		add(strconv.Itoa(i), spec)
	}
	return all
}

func (x *inventory) applyTaintRules(spec *resourcev1.ResourceSliceSpec) {
	allows := func(want *string, have string) bool { return want == nil || *want == have }
	for _, rule := range x.rules {
		s := rule.Spec.DeviceSelector
		if s == nil || !allows(s.Driver, spec.Driver) || !allows(s.Pool, spec.Pool.Name) {
			continue
		}
		spec.Devices = slices.Clone(spec.Devices)
		for i := range spec.Devices {
			if d := &spec.Devices[i]; allows(s.Device, d.Name) {
				d.Taints = append(slices.Clip(d.Taints), rule.Spec.Taint)
			}
		}
	}
}

func (x *inventory) held(published []*resourcev1.ResourceSlice) (held []*resourcev1.AllocationResult) {
	seen := map[*resourcev1.AllocationResult]bool{}
	add := func(a *resourcev1.AllocationResult) {
		if !seen[a] {
			seen[a], held = true, append(held, a)
		}
	}
	for _, s := range published {
		pool := model.Pool{Driver: s.Spec.Driver, Name: s.Spec.Pool.Name}
		for _, claim := range x.cluster.ClaimsIn(pool) {
			if !x.released[claim] {
				add(claim.Allocation)
			}
		}
		for _, a := range x.inPool[pool] {
			add(a)
		}
	}
	return held
}

func (x *inventory) release(claim *model.DeviceClaim, h *Host, released bool) {
	if x.released[claim] = released; released {
		x.freed(h)
	}
}

func (x *inventory) freed(h *Host) {
	if len(x.cluster.DeviceSlices("")) > 0 {
		h = nil
	}
	x.frees[h]++
}

// grant gives nothing to a pod that was placed where it does not fit.
func (x *inventory) grant(s seat, needs *deviceNeeds) {
	shared, results, _ := x.allocate(needs, s.host)
	for _, claim := range needs.shared {
		if x.ofShared[claim] == nil {
			x.ofShared[claim] = &sharedGrant{}
		}
		x.ofShared[claim].pods++
	}
	var own []*resourcev1.AllocationResult
	for i := range results {
		a := &results[i]
		for _, r := range a.Devices.Results {
			pool := model.Pool{Driver: r.Driver, Name: r.Pool}
			x.inPool[pool] = append(x.inPool[pool], a)
		}
		if i < len(shared) {
			x.ofShared[shared[i]].allocation = a
		} else {
			own = append(own, a)
		}
	}
	x.ofSeat[s] = append(x.ofSeat[s], own)
}

func (x *inventory) revoke(s seat, needs *deviceNeeds) {
	grants := x.ofSeat[s]
	last := len(grants) - 1
	x.ofSeat[s] = grants[:last]
	for _, a := range grants[last] {
		x.giveBack(a)
	}
	for _, claim := range needs.shared {
		g := x.ofShared[claim]
		if g.pods--; g.pods == 0 && g.allocation != nil {
			x.giveBack(g.allocation)
			g.allocation = nil
			x.freed(nil)
		}
	}
	x.freed(s.host)
}

func (x *inventory) giveBack(a *resourcev1.AllocationResult) {
	for _, r := range a.Devices.Results {
		pool := model.Pool{Driver: r.Driver, Name: r.Pool}
		x.inPool[pool] = slices.DeleteFunc(x.inPool[pool], func(other *resourcev1.AllocationResult) bool { return other == a })
	}
}
