package pack

import (
	"cmp"
	"math"

	"slices"
)

const (
	// afterthought is what room bought in a second round costs, over the least that its size could.
	afterthought = 1.3
	// orders is the number of queue orders on which a fleet is judged.
	orders = 16
	// tolerated is the share of orders that may strand a pod at no charge: the last few are the dearest to cure.
	tolerated = 0.5 / orders
	// hedgeSteps bounds a hedge. A step is one node scored for one pod.
	hedgeSteps = 60_000_000
	// fewestTrials is how many fleets a hedge must be able to judge, to be worth starting.
	fewestTrials = 12
)

// Hedge returns how many nodes of each offer to add to a fleet that can hold the problem's pods, so
// that the scheduler is likely to find a place for all of them.
//
// The scheduler follows no packing. It sends each pod to the emptiest node, so that a large pod late
// in the queue finds a little room everywhere and enough nowhere. Hedge replays that for several
// orders of the queue, and adds nodes for as long as they cost less than what they prevent. A burst too
// large to replay gets no hedge; what it strands is bought for afterwards.
//
// Most and Budget bound the additions alone. Patience
// is the share of the fleet's price that is worth paying to be sure of stranding no pod.
func Hedge(p Problem, fleet Fleet, pods []Arrival, patience float64) []int {
	added, steps := make([]int, len(p.Offers)), hedgeSteps
	for _, members := range components(len(p.Offers), p.Items) {
		if len(members) == 1 {
			continue // the order of identical pods is of no consequence
		}
		h := newHedge(p, members, fleet, pods)
		cost := orders * len(h.pods) * h.size
		if cost == 0 || cost*fewestTrials > steps {
			continue
		}
		h.trials, h.patience = steps/cost, patience
		for o, n := range h.search() {
			added[o] += n
			p.Offers[o].charge(0, n, &p.Budget)
		}
		steps = h.trials * cost
	}
	return added
}

// hedge is the search for one independent part of a problem.
type hedge struct {
	replay
	budget Budget
	pods   []Arrival
	queues [][]int32
	value  []float64
	// base is the fleet to add to, with its number of nodes and its price.
	base, early []int
	size        int
	price       float64
	trials      int
	patience    float64
}

// outlook is how a fleet fares.
type outlook struct {
	added []int
	// price is that of the added nodes, loss the mean value of the pods stranded, and risk the share
	// of orders that strand any.
	price, loss, risk float64
	stranded          []int
}

func newHedge(p Problem, members []int, fleet Fleet, pods []Arrival) *hedge {
	h := &hedge{replay: replay{offers: p.Offers}, budget: p.Budget, base: make([]int, len(p.Offers)), early: fleet.Early}
	number := make(map[int]int, len(members))
	for k, i := range members {
		item, value := p.Items[i], math.Inf(1)
		for o := range item.Offers.All() {
			h.base[o] = fleet.Nodes[o]
			value = min(value, p.Offers[o].Price*item.Size.Share(&p.Offers[o].Room))
		}
		h.items, h.value, number[i] = append(h.items, item), append(h.value, value), k
	}
	h.clans = numberClans(h.items)
	for _, pod := range pods {
		if k, ok := number[pod.Item]; ok {
			pod.Item = k
			h.pods = append(h.pods, pod)
		}
	}
	for o, n := range h.base {
		h.size += n
		h.price += float64(n) * p.Offers[o].Price
	}
	return h
}

// search adds, step by step, whatever saves most for its price, and returns the best point on the way.
func (h *hedge) search() []int {
	h.queues = queues(h.pods, len(h.items), orders)
	now := h.judge(make([]int, len(h.base)))
	best := now
	for now.risk > tolerated && now.price < h.regret(best) && h.trials > 0 {
		var next outlook
		gain := math.Inf(-1)
		for _, o := range h.shortlist(now) {
			step := h.judge(h.stride(now, o))
			if h.regret(step) < h.regret(best) {
				best = step
			}
			if g := (now.loss - step.loss) / (step.price - now.price); g > gain {
				next, gain = step, g
			}
		}
		if next.added == nil {
			break
		}
		now = next
	}
	return best.added
}

// regret is what a fleet is expected to cost beyond the base, waiting included.
func (h *hedge) regret(o outlook) float64 {
	return o.price + afterthought*o.loss + h.patience*h.price*max(o.risk-tolerated, 0)
}

func (h *hedge) judge(added []int) outlook {
	h.trials--
	look, nodes := outlook{added: added, stranded: make([]int, len(h.items))}, slices.Clone(h.base)
	for o, n := range added {
		nodes[o] += n
		look.price += float64(n) * h.offers[o].Price
	}
	for _, queue := range h.queues {
		if h.run(Fleet{nodes, h.early}, queue, look.stranded) {
			look.risk += 1.0 / orders
		}
	}
	for i, n := range look.stranded {
		look.loss += float64(n) * h.value[i] / orders
	}
	return look
}

func (h *hedge) available(added []int, o int) int {
	left := h.budget
	for other, n := range added {
		h.offers[other].charge(0, n, &left)
	}
	return h.offers[o].available(added[o], &left)
}

// stride adds nodes of one offer: more of them while much is stranded.
func (h *hedge) stride(from outlook, o int) []int {
	added := slices.Clone(from.added)
	n := int(max(from.loss/2, h.price/100) / h.offers[o].Price)
	added[o] += min(max(n, 1), h.available(added, o))
	return added
}

// shortlist returns the offers worth trying: the two that suit the stranded pods best, given that
// other pods will crowd onto them too, and the one on which most has been spent.
func (h *hedge) shortlist(now outlook) []int {
	suits := make([]float64, len(h.offers))
	for i, n := range now.stranded {
		if n == 0 {
			continue
		}
		for o := range h.items[i].Offers.All() {
			copies := float64(h.items[i].Size.Copies(&h.offers[o].Room))
			suits[o] += float64(n) * h.value[i] * h.value[i] * max(copies-1, 0.1) / h.offers[o].Price
		}
	}
	var list []int
	for o := range suits {
		if suits[o] > 0 && h.available(now.added, o) > 0 {
			list = append(list, o)
		}
	}
	slices.SortStableFunc(list, func(a, b int) int { return cmp.Compare(suits[b], suits[a]) })
	if len(list) <= 3 {
		return list
	}
	spent := func(o int) float64 { return float64(h.base[o]) * h.offers[o].Price }
	return append(list[:2:2], slices.MaxFunc(list[2:], func(a, b int) int { return cmp.Compare(spent(a), spent(b)) }))
}
