package pack

import (
	"math"
	"slices"
)

// pass is one greedy packing in progress.
type pass struct {
	*solver
	result
	bought []int
	// load is the size of all the unplaced pods together.
	load Vector
	// fills holds the latest fill of each offer. Taking pods away seldom improves a fill, so an old one
	// bounds the next, and only the offer that leads has to be filled again.
	fills []layout
	fresh []bool
}

func (s *solver) pass() result {
	p := pass{
		solver: s, result: result{budget: s.budget, unplaced: make([]int, len(s.items))},
		bought: make([]int, len(s.offers)), fills: make([]layout, len(s.offers)), fresh: make([]bool, len(s.offers)),
	}
	for i := range s.items {
		p.unplaced[i] = s.items[i].Count
		p.left += s.items[i].Count
		p.load.Add(&s.items[i].Size, s.items[i].Count)
	}
	for o := range p.fills {
		p.fills[o].worth = math.Inf(1)
	}
	var shortcut *result
	for p.left > 0 {
		if r := p.finishWithOne(shortcut); r != nil {
			shortcut = r
		}
		o := p.leader()
		if o < 0 {
			break
		}
		p.buy(p.fills[o], p.repeats(p.fills[o]))
	}
	if shortcut != nil && !p.beats(shortcut) {
		return *shortcut
	}
	return p.result
}

func (p *pass) available(o int) int { return p.offers[o].available(p.bought[o], &p.result.budget) }

// leader returns the offer whose node holds most value for its price, or -1 if none holds anything.
func (p *pass) leader() int {
	for {
		leader, lead := -1, 0.0
		for o := range p.offers {
			if p.fills[o].worth == 0 {
				continue
			}
			if ratio := p.fills[o].worth / p.tolled(o); ratio > lead*(1+epsilon) {
				leader, lead = o, ratio
			}
		}
		switch {
		case leader < 0:
			return leader
		case p.available(leader) <= 0:
			p.fills[leader].worth = 0
		case p.fresh[leader]:
			return leader
		default:
			p.fills[leader], p.fresh[leader] = p.fill(leader, p.unplaced), true
		}
	}
}

func (p *pass) tolled(o int) float64 {
	price := p.offers[o].Price * (1 + p.whim[o])
	for b, use := range p.offers[o].Uses {
		price += p.toll[b] * float64(use)
	}
	return price
}

// repeats says how many nodes to fill alike. It stops short of all that could be, so that the last
// pods of an item are looked at afresh, and well short where pods must keep apart, since those have
// to run out together.
func (p *pass) repeats(l layout) int {
	n, caution := math.MaxInt, 2
	for _, portion := range l.pods {
		n = min(n, p.unplaced[portion.item]/portion.count)
		if p.items[portion.item].PerNode > 0 {
			caution = 6
		}
	}
	return min(max(n/caution, 1), p.available(l.offer))
}

func (p *pass) buy(l layout, nodes int) {
	l.nodes = nodes
	for _, portion := range l.pods {
		p.unplaced[portion.item] -= portion.count * nodes
		p.left -= portion.count * nodes
		p.load.Add(&p.items[portion.item].Size, -portion.count*nodes)
	}
	p.record(l, p.offers, p.bought[l.offer])
	p.bought[l.offer] += nodes
	for o, fill := range p.fills {
		p.fresh[o] = p.fresh[o] && p.clans == 0 && !slices.ContainsFunc(fill.pods, func(f portion) bool {
			return f.count > p.unplaced[f.item]
		})
	}
}

func (r *result) record(l layout, offers []Offer, bought int) {
	offers[l.offer].charge(bought, bought+l.nodes, &r.budget)
	r.layouts = append(r.layouts, l)
	r.price += offers[l.offer].Price * float64(l.nodes)
	r.nodes += l.nodes
}

// finishWithOne returns the result of putting every unplaced pod on one node, if that beats rival.
// Value for price is blind to what the remainder will cost; this is what sees it.
func (p *pass) finishWithOne(rival *result) *result {
	best, limit := -1, math.Inf(1)
	if rival != nil {
		limit = rival.price - p.price
	}
	for o := range p.offers {
		offer := &p.offers[o]
		if offer.Price >= limit*(1-epsilon) || !p.load.Within(&offer.Room) || p.available(o) <= 0 {
			continue
		}
		p.fills[o], p.fresh[o] = p.fill(o, p.unplaced), true
		held := 0
		for _, portion := range p.fills[o].pods {
			held += portion.count
		}
		if held == p.left {
			best, limit = o, offer.Price
		}
	}
	if best < 0 {
		return nil
	}
	r := result{layouts: slices.Clip(p.layouts), price: p.price, nodes: p.nodes, budget: p.result.budget}
	r.record(layout{offer: best, nodes: 1, pods: p.fills[best].pods}, p.offers, p.bought[best])
	return &r
}

// fill packs one node of an offer from the pods that are left.
func (s *solver) fill(o int, left []int) layout {
	l, room := layout{offer: o}, s.offers[o].Room
	s.candidates = s.candidates[:0]
	for _, i := range s.allowed[o] {
		if left[i] > 0 {
			s.candidates = append(s.candidates, i)
		}
	}
	s.weighUrgency(left)
	for i := s.pick(&room, left); i >= 0; i = s.pick(&room, left) {
		item := &s.items[i]
		// Half of what would fit leaves the rest to pods of the opposite shape.
		n := min(max(item.Size.Copies(&room)/2, 1), left[i]-s.taken[i])
		if item.PerNode > 0 {
			n = min(n, item.PerNode-s.clanTaken[item.Clan])
			s.clanTaken[item.Clan] += n
		}
		if s.taken[i] == 0 {
			l.pods = append(l.pods, portion{item: i})
		}
		s.taken[i] += n
		room.Add(&item.Size, -n)
	}
	for k, portion := range l.pods {
		l.pods[k].count, s.taken[portion.item] = s.taken[portion.item], 0
	}
	clear(s.clanTaken)
	l.worth = s.worth(l.pods)
	return l
}

// weighUrgency favours the clans that still need the most nodes: whichever is left for last gets
// nodes to itself.
func (s *solver) weighUrgency(left []int) {
	if s.clans == 0 {
		return
	}
	clear(s.urgency)
	most := 0.0
	for _, i := range s.candidates {
		if item := &s.items[i]; item.PerNode > 0 {
			s.urgency[item.Clan] += float64(left[i]) / float64(item.PerNode)
			most = max(most, s.urgency[item.Clan])
		}
	}
	for clan, nodes := range s.urgency {
		s.urgency[clan] = 1 + nodes/max(most, 1)
	}
}

// pick returns the item that makes the most of the room, or -1, and forgets those that no longer fit.
func (s *solver) pick(room *Vector, left []int) int {
	var inverse Vector
	for d, amount := range room {
		inverse[d] = 1 / max(amount, 0.5) // sizes are whole numbers, so anything is too much for none
	}
	s.steps += len(s.candidates)
	best, bestScore, kept := -1, 0.0, s.candidates[:0]
	for _, i := range s.candidates {
		item, share := &s.items[i], 0.0
		for d := range inverse {
			if part := item.Size[d] * inverse[d]; part > share {
				share = part
			}
		}
		if s.taken[i] == left[i] || share > 0.999 && !item.Size.Within(room) {
			continue
		}
		score := s.value[i] * (1/share + s.bias)
		if item.PerNode > 0 {
			if s.clanTaken[item.Clan] >= item.PerNode {
				continue
			}
			score *= s.urgency[item.Clan]
		}
		if kept = append(kept, i); score > bestScore {
			best, bestScore = int(i), score
		}
	}
	s.candidates = kept
	return best
}
