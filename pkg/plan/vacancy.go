package plan

import (
	"math"
	"slices"

	"github.com/outrigger-autoscaler/outrigger/pkg/fit"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// vacancy is what a new node of a group offers to applications, and at what price.
type vacancy struct {
	group *Group
	hosts []*fit.Host // one for each zone
	free  model.Resources
	price float64
	tier  int
}

func priceOfAll(bought []*vacancy) (total float64) {
	for _, v := range bought {
		total += v.price
	}
	return total
}

func countIn(group *Group, bought []*vacancy) (n int) {
	for _, v := range bought {
		if v.group == group {
			n++
		}
	}
	return n
}

// vacancies lists the groups that a swap may buy from.
func (s *swapSearch) vacancies(trial *fit.Trial) []*vacancy {
	var vacancies []*vacancy
	for _, group := range s.in.Groups {
		if group.Template == nil || group.Closed != nil || group.Frozen != nil || group.Debt > 0 || group.Room == 0 {
			continue
		}
		price := group.Template.ListPrice
		if s.paid {
			price = group.Template.Price
		}
		if price.Estimated || price.Amount <= 0 {
			continue
		}
		v := &vacancy{group: group, price: price.Amount, tier: s.in.tierOf(group.Name)}
		// AWS may launch the dearest type again; a group of mixed types would else replace its own nodes for ever.
		for i := range group.Nodes {
			v.price = max(v.price, s.priceOf(&group.Nodes[i]))
		}
		for _, node := range group.Template.Nodes {
			host := trial.AddNode(node, group.Template.StaticPods)
			v.hosts, v.free = append(v.hosts, host), host.Free()
		}
		vacancies = append(vacancies, v)
	}
	return vacancies
}

// family is the nodes whose pods can run on the same groups, and so can share their replacements.
type family struct {
	// sizes holds the vacancies, with those together that differ only by zone or name.
	sizes []size
	nodes []*candidate
}

type size []*vacancy

// families leaves out the last candidates if there are too many kinds of pod to look at.
func (s *swapSearch) families(candidates []*candidate) []*family {
	trial := fit.NewTrial(s.in.Cluster)
	vacancies := s.vacancies(trial)
	var families []*family
	byReach, admitted := map[string]*family{}, map[*fit.Query][]byte{}
	for _, c := range candidates {
		reach := s.reachOf(c, vacancies)
		for _, pod := range c.movers {
			query := trial.Query(pod)
			if admitted[query] == nil {
				admitted[query] = admittedBy(vacancies, query)
			}
			for i, yes := range admitted[query] {
				reach[i] &= yes
			}
		}
		f := byReach[string(reach)]
		if f == nil {
			f = newFamily(vacancies, reach)
			byReach[string(reach)], families = f, append(families, f)
		}
		if f.nodes = append(f.nodes, c); len(admitted)*len(vacancies) > replaySteps {
			break
		}
	}
	return families
}

// reachOf has a one for each vacancy that may replace the node. Unless real prices are asked for, a
// burstable node replaces only its like: it is cheap because it does not sustain its cores.
func (s *swapSearch) reachOf(c *candidate, vacancies []*vacancy) []byte {
	reach := make([]byte, len(vacancies))
	for i, v := range vacancies {
		if s.paid || !v.group.Template.Burstable || c.group.Template != nil && c.group.Template.Burstable {
			reach[i] = 1
		}
	}
	return reach
}

func admittedBy(vacancies []*vacancy, query *fit.Query) []byte {
	admitted := make([]byte, len(vacancies))
	for i, v := range vacancies {
		if _, inVain := v.group.Unhelpful[query.Kind.Hash]; !inVain && slices.ContainsFunc(v.hosts, query.Admits) {
			admitted[i] = 1
		}
	}
	return admitted
}

// newFamily keeps to the priority expander's best tier within reach, as a scale-up would.
func newFamily(vacancies []*vacancy, reach []byte) *family {
	f, tier := &family{}, math.MaxInt
	for i, v := range vacancies {
		if reach[i] == 1 {
			tier = min(tier, v.tier)
		}
	}
	for i, v := range vacancies {
		if reach[i] == 0 || v.tier != tier {
			continue
		}
		if j := slices.IndexFunc(f.sizes, func(z size) bool { return z[0].price == v.price && z[0].free.MilliCPU == v.free.MilliCPU }); j >= 0 {
			f.sizes[j] = append(f.sizes[j], v)
		} else {
			f.sizes = append(f.sizes, size{v})
		}
	}
	return f
}

// valuation finds the blend of CPU and memory by which the load is dearest to hold. No fleet can hold it for
// less than that, and the best fractional one costs about as much.
func (f *family) valuation(load model.Resources) func(model.Resources) float64 {
	const blends = 32
	best := func(model.Resources) float64 { return 0 }
	for i := range blends + 1 {
		cpuShare := float64(i) / blends
		measure := func(r model.Resources) float64 {
			return cpuShare*float64(r.MilliCPU)/1000 + (1-cpuShare)*float64(r.Memory)/(4<<30)
		}
		if price := f.unitPrice(measure); price*measure(load) > best(load) {
			best = func(r model.Resources) float64 { return price * measure(r) }
		}
	}
	return best
}

// unitPrice is infinite if no group offers any of what is measured.
func (f *family) unitPrice(measure func(model.Resources) float64) float64 {
	price := math.Inf(1)
	for _, z := range f.sizes {
		if offered := measure(z[0].free); offered > 0 {
			price = min(price, z[0].price/offered)
		}
	}
	return price
}
