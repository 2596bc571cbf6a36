package pack

import (
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// Steps is an effort at which Cheapest takes some tens of milliseconds at most. A step is one item
	// weighed for one node.
	Steps = 2_000_000
	// maxPasses ends the search of a small problem, which settles long before its steps run out.
	maxPasses = 60
	// epsilon is the relative difference below which two prices are equal.
	epsilon = 1e-9
)

// Cheapest returns the cheapest nodes that it can find for as many of the pods as the limits allow.
// It makes one greedy packing, and then looks for better ones for about as many steps as it is given.
//
// This is cutting stock in several dimensions, solved by sequential value correction. Each pod has a
// value, at first the least that its size could cost. A pass fills one node of each offer, buys the
// one that holds most value for its price, and repeats. Pods that ended on wasteful nodes then gain
// value, so that the next pass deals with them while there is still something to fill the gaps with.
func Cheapest(p Problem, steps int) Packing {
	var packing Packing
	parts := split(p)
	for _, part := range parts {
		s := newSolver(part, p.Budget)
		best := s.solve(steps / len(parts))
		for _, l := range best.layouts {
			packing.Bins = append(packing.Bins, s.bin(l))
		}
		packing.Price += best.price
		packing.Left += best.left
		p.Budget = best.budget
	}
	for _, item := range p.Items {
		if item.Offers.Len() == 0 {
			packing.Left += item.Count
		}
	}
	return packing
}

// solver searches one part of a problem.
type solver struct {
	part
	budget Budget
	// value is what a pod of each item is taken to be worth.
	value []float64
	// toll is added to a node's price for each unit of a budget that it uses. It rises while that budget
	// leaves pods out, which steers the search to the nodes that make the most of it.
	toll [len(Budget{})]float64
	// whim is a random share added to each offer's price for one pass.
	whim []float64
	// bias is how much a pod's size counts in its favour when a node is filled.
	bias   float64
	steps  int
	chance *rand.Rand

	// Scratch space for fill.
	candidates []int32
	taken      []int
	clanTaken  []int
	urgency    []float64
}

// layout is nodes of one offer that hold the same pods.
type layout struct {
	offer, nodes int
	pods         []portion
	worth        float64
}

// portion is a number of one item's pods.
type portion struct{ item, count int }

// result is the outcome of one pass.
type result struct {
	layouts     []layout
	price       float64
	nodes, left int
	// unplaced is what is left of each item, and budget what is left of the budget.
	unplaced []int
	budget   Budget
}

func (r *result) beats(other *result) bool {
	if r.left != other.left {
		return r.left < other.left
	}
	if math.Abs(r.price-other.price) > epsilon*r.price {
		return r.price < other.price
	}
	return r.nodes < other.nodes
}

func newSolver(p part, budget Budget) *solver {
	s := &solver{
		part: p, budget: budget, bias: 0.3, chance: rand.New(rand.NewPCG(1, 1)),
		whim: make([]float64, len(p.offers)), value: make([]float64, len(p.items)), taken: make([]int, len(p.items)),
		clanTaken: make([]int, p.clans), urgency: make([]float64, p.clans),
	}
	for i := range s.value {
		s.value[i] = math.Inf(1)
	}
	for o := range p.offers {
		for _, i := range p.allowed[o] {
			item := &p.items[i]
			s.value[i] = min(s.value[i], p.offers[o].Price*item.Size.Share(&p.offers[o].Room))
		}
	}
	return s
}

func (s *solver) solve(steps int) result {
	pods := 0
	for _, item := range s.items {
		pods += item.Count
	}
	best := s.pass()
	last, first := best, s.steps
	for n := 1; n < min(maxPasses, 20*pods-19) && (s.steps+first <= steps || n < 3 && best.left > 0); n++ {
		s.correct(&last)
		if last = s.pass(); last.beats(&best) {
			best = last
		}
	}
	return best
}

// correct learns from a pass, and adds noise so that the next one differs.
func (s *solver) correct(r *result) {
	paid, placed := make([]float64, len(s.items)), make([]int, len(s.items))
	for _, l := range r.layouts {
		worth := s.worth(l.pods)
		for _, p := range l.pods {
			paid[p.item] += float64(p.count*l.nodes) * s.value[p.item] * s.offers[l.offer].Price / worth
			placed[p.item] += p.count * l.nodes
		}
	}
	const leftOut, rate, noise = 3, 0.5, 0.15
	// A small problem can afford wild guesses, and needs them: one node is much of its price.
	wildness := s.chance.Float64() * 3 / float64(r.nodes+2)
	for i, item := range s.items {
		cost := (paid[i] + leftOut*s.value[i]*float64(item.Count-placed[i])) / float64(item.Count)
		s.value[i] = ((1-rate)*s.value[i] + rate*cost) * (1 + (noise+wildness)*(s.chance.Float64()-0.5))
	}
	for o := range s.whim {
		s.whim[o] = wildness * s.chance.ExpFloat64()
	}
	s.bias = s.chance.Float64() * s.chance.Float64()
	if r.left > 0 {
		s.raiseTolls(r)
	}
}

// raiseTolls makes the budgets that ran out dearer, starting from what the pass paid for a unit of each.
func (s *solver) raiseTolls(r *result) {
	for b, left := range r.budget {
		short := slices.ContainsFunc(s.offers, func(o Offer) bool { return o.Uses[b] > left })
		if used := s.budget[b] - left; short && used > 0 {
			s.toll[b] = 3*s.toll[b] + r.price/float64(used)/2
		}
	}
}

func (s *solver) worth(pods []portion) float64 {
	worth := 0.0
	for _, p := range pods {
		worth += s.value[p.item] * float64(p.count)
	}
	return worth
}

func (s *solver) bin(l layout) Bin {
	bin := Bin{Offer: s.index[l.offer], Nodes: l.nodes, Offers: s.items[l.pods[0].item].Offers}
	for _, p := range l.pods {
		bin.Load.Add(&s.items[p.item].Size, p.count)
		bin.Offers = bin.Offers.And(s.items[p.item].Offers)
	}
	return bin
}
