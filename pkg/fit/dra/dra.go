// Package dra finds devices for resource claims with Kubernetes' own allocator. It is the only importer
// of that library and of CEL, whose environment it builds on first use.
package dra

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
)

// Problem is claims that are to get their devices together, on one node.
type Problem struct {
	Node    *corev1.Node
	Claims  []*resourcev1.DeviceClaim
	Classes []*resourcev1.DeviceClass
	Slices  []*resourcev1.ResourceSlice
	// Held is the devices that other claims have, each allocation once.
	Held []*resourcev1.AllocationResult
}

// features is those of the newest tested release. An older API server stores no field that needs one it lacks.
var features = structured.Features{
	AdminAccess: true, PrioritizedList: true, PartitionableDevices: true, DeviceTaints: true,
	DeviceBindingAndStatus: true, ConsumableCapacity: true, FractionalCapacityRange: true,
}

var expressions = sync.OnceValue(func() *cel.Cache { return cel.NewCache(256, cel.Features{EnableConsumableCapacity: true}) })

// maxSteps bounds the search, which is exponential at worst. The scheduler gives up after ten seconds;
// a count gives the same answer on every run.
const maxSteps = 20_000

// ErrTooFew means that the claims are in order, but that the node's free devices do not satisfy them.
var ErrTooFew = errors.New("too few free devices match")

// Allocate returns an allocation for each claim.
func Allocate(p *Problem) ([]resourcev1.AllocationResult, error) {
	ctx := &stepLimit{Context: context.Background(), left: maxSteps}
	allocator, err := structured.NewAllocator(ctx, features, stateOf(p.Held), classList(p.Classes), p.Slices, expressions())
	if err != nil {
		return nil, err
	}
	claims := make([]*resourcev1.ResourceClaim, len(p.Claims))
	for i, wanted := range p.Claims {
		claims[i] = &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(i + 1)}, Spec: resourcev1.ResourceClaimSpec{Devices: *wanted}}
	}
	results, err := allocator.Allocate(ctx, p.Node, claims)
	switch {
	case ctx.left < 0:
		return nil, fmt.Errorf("no combination was found in %d steps", maxSteps)
	case err != nil:
		return nil, err
	case len(results) != len(claims):
		return nil, ErrTooFew
	}
	return results, nil
}

// stepLimit ends after a number of calls to Err, of which the allocator makes one at each step.
type stepLimit struct {
	context.Context
	left int
}

func (s *stepLimit) Err() error {
	if s.left--; s.left < 0 {
		return context.Canceled
	}
	return nil
}

func stateOf(held []*resourcev1.AllocationResult) structured.AllocatedState {
	state := structured.AllocatedState{
		AllocatedDevices:         sets.New[structured.DeviceID](),
		AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity:       structured.NewConsumedCapacityCollection(),
	}
	for _, allocation := range held {
		for _, r := range allocation.Devices.Results {
			switch id := structured.MakeDeviceID(r.Driver, r.Pool, r.Device); {
			case r.AdminAccess != nil && *r.AdminAccess: // it only looks on
			case r.ShareID == nil:
				state.AllocatedDevices.Insert(id)
			default:
				state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, r.ShareID))
				if r.ConsumedCapacity != nil {
					state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, r.ConsumedCapacity))
				}
			}
		}
	}
	return state
}

type classList []*resourcev1.DeviceClass

func (l classList) List() ([]*resourcev1.DeviceClass, error) { return l, nil }

func (l classList) Get(name string) (*resourcev1.DeviceClass, error) {
	if i := slices.IndexFunc(l, func(c *resourcev1.DeviceClass) bool { return c.Name == name }); i >= 0 {
		return l[i], nil
	}
	return nil, fmt.Errorf("device class %s does not exist", name)
}
