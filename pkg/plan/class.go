package plan

import (
	"cmp"
	"slices"

	"github.com/outrigger-autoscaler/outrigger/pkg/fit"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan/pack"
)

// class is pods in need of room that can stand in for each other.
type class struct {
	query *fit.Query
	pods  []*model.Pod
	// seated is how many of the pods, from the first, have a seat.
	seated   int
	headroom bool
	// overdue is true if its pods have waited through a round of boots that has just ended, and awaiting
	// while the scheduler must be heard before more is bought for them.
	overdue, awaiting bool
	size              pack.Vector
	usesDevices       bool
	// rank is zero for the classes that are served first, and rises as priority falls.
	rank int
	// sites is where an empty node is large enough and meets the pods' node constraints.
	sites   pack.Set
	choices int
	// perNode, if not zero, is how many pods of the clan fit one node, whatever its size.
	perNode, clan int
}

func (c *class) suitsSite(s *site) bool { return c.sites.Has(s.index) }

func (c *class) suitsAll(sites []*site) bool {
	return !slices.ContainsFunc(sites, func(s *site) bool { return !c.suitsSite(s) })
}

func (c *class) left() int { return len(c.pods) - c.seated }

// bulk is one figure for a pod's size, in about the cores that a general-purpose node would spend on it.
func (c *class) bulk() float64 {
	const bytesPerCore, podsPerCore = 4 << 30, 100
	return c.size[pack.CPU]/1000 + c.size[pack.Memory]/bytesPerCore + 1.0/podsPerCore
}

// classify groups the pods by what they ask for.
func classify(trial *fit.Trial, pods []*model.Pod, headroom bool) []*class {
	var classes []*class
	index := map[*fit.Query]*class{}
	for _, pod := range pods {
		query := trial.Query(pod)
		c := index[query]
		if c == nil {
			c = &class{query: query, headroom: headroom, usesDevices: len(pod.Devices()) > 0}
			index[query], classes = c, append(classes, c)
		}
		c.pods = append(c.pods, pod)
	}
	return classes
}

// rankClasses puts the classes in the order in which they take seats: by priority, with headroom
// last, and then those that are hardest to place first.
func rankClasses(classes []*class) {
	urgency := func(a, b *class) int {
		return cmp.Or(trueFirst(b.headroom, a.headroom), cmp.Compare(b.query.Kind.Priority, a.query.Kind.Priority))
	}
	slices.SortFunc(classes, func(a, b *class) int {
		if order := cmp.Or(urgency(a, b), cmp.Compare(a.choices, b.choices), cmp.Compare(b.bulk(), a.bulk())); order != 0 {
			return order
		}
		return a.pods[0].Compare(b.pods[0].PodKey)
	})
	for i := 1; i < len(classes); i++ {
		classes[i].rank = classes[i-1].rank - urgency(classes[i-1], classes[i])
	}
}

func leastOf(classes []*class) pack.Vector {
	least := classes[0].size
	for _, c := range classes {
		for d := range least {
			least[d] = min(least[d], c.size[d])
		}
	}
	return least
}

// axes lays resources out as vectors. It lists the extended resources that the pods ask for. If they
// outnumber the spare dimensions, some share one, which errs towards a fit that seating then checks.
type axes []string

func newAxes(classes []*class) axes {
	var names axes
	for _, c := range classes {
		for _, amount := range c.query.Kind.Requests.Extended {
			names = append(names, amount.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (a axes) vector(r model.Resources) pack.Vector {
	const storage, firstSpare = pack.Pods + 1, pack.Pods + 2
	v := pack.Vector{pack.CPU: float64(r.MilliCPU), pack.Memory: float64(r.Memory), pack.Pods: float64(r.Pods), storage: float64(r.Storage)}
	for _, amount := range r.Extended {
		if i, ok := slices.BinarySearch(a, amount.Name); ok {
			v[firstSpare+i%(len(v)-firstSpare)] += float64(max(amount.Value, 0))
		}
	}
	return v
}
