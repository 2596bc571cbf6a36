package plan

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/fit"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan/pack"
)

// berth is a host on which pods may be seated.
type berth struct {
	free pack.Vector
	// perCPU and perByte are the inverses of its allocatable resources.
	perCPU, perByte float64
	host            *fit.Host
	// site is set for a group's node that is not running any workload yet.
	site  *site
	stage stage
	since time.Time
	// turn is its place among the empty nodes of its site, and seats the number of pods seated on it.
	turn, seats int
}

// stage is how far a node has come.
type stage uint8

const (
	isUsable stage = iota
	isUpcoming
	isPlanned
)

// seat is one pod's place.
type seat struct {
	class *class
	berth *berth
}

// manner is a way of seating pods. Each takes the classes in order, so the largest pods go first.
type manner uint8

const (
	// tightly takes the first host with room, which leaves unused the nodes that are not needed.
	tightly manner = iota
	// evenly fills the hosts in use likewise, and spreads the rest as the scheduler does. That matches
	// the shapes of pods to those of nodes, and leaves room on many nodes for pods that must keep apart.
	evenly
	// evenlyThroughout spreads over every host, which suits a fleet that the scheduler has half filled.
	evenlyThroughout
)

// maxScores bounds the work of spreading pods over every host, in hosts scored.
const maxScores = 10_000_000

func (g *grower) newBerth(h *fit.Host, s *site, stage stage) *berth {
	allocatable := h.Node.Allocatable
	return &berth{
		free: g.axes.vector(h.Free()), host: h, site: s, stage: stage,
		perCPU: 1 / float64(max(allocatable.MilliCPU, 1)), perByte: 1 / float64(max(allocatable.Memory, 1)),
	}
}

// arrangeEmpty puts the empty nodes in an order that does not depend on their names or on how far they
// have come. So a plan seats the pods the same way before a purchase, after it, and once the nodes have
// joined. The sites take turns, which keeps zones side by side for the pods that spread over them.
func (g *grower) arrangeEmpty() {
	slices.SortStableFunc(g.empty, func(a, b *berth) int { return cmp.Compare(a.stage, b.stage) })
	turns := make([]int, len(g.sites))
	for _, b := range g.empty {
		b.turn = turns[b.site.index]
		turns[b.site.index]++
	}
	slices.SortFunc(g.empty, func(a, b *berth) int {
		return cmp.Or(cmp.Compare(a.turn, b.turn), cmp.Compare(a.site.index, b.site.index))
	})
}

func (g *grower) take(c *class, b *berth) {
	g.trial.Place(c.pods[c.seated], b.host)
	c.seated++
	b.seats++
	b.free.Add(&c.size, -1)
	g.seats = append(g.seats, seat{c, b})
}

// checkpoint is a state of the seating to go back to.
type checkpoint struct {
	mark  fit.Mark
	seats int
}

func (g *grower) checkpoint() checkpoint { return checkpoint{g.trial.Mark(), len(g.seats)} }

func (g *grower) rewind(to checkpoint) {
	g.trial.Revert(to.mark)
	for _, s := range g.seats[to.seats:] {
		s.class.seated--
		s.berth.seats--
		s.berth.free.Add(&s.class.size, 1)
	}
	g.seats = g.seats[:to.seats]
}

// seatBest seats the pods that are left in each manner, until one serves them all, and keeps the best.
func (g *grower) seatBest(manners ...manner) {
	start := g.checkpoint()
	var best []seat
	var least []float64
	for i, m := range manners {
		g.seatAll(m)
		shortfall := g.shortfall()
		better, last := least == nil || slices.Compare(shortfall, least) < 0, i == len(manners)-1 || !g.contended(start)
		if better && last {
			return
		}
		if better {
			best, least = slices.Clone(g.seats[start.seats:]), shortfall
		}
		if g.rewind(start); last {
			break
		}
	}
	for _, s := range best {
		g.take(s.class, s.berth)
	}
}

// shortfall returns the bulk of the pods without a seat, by rank.
func (g *grower) shortfall() []float64 {
	shortfall := make([]float64, g.classes[len(g.classes)-1].rank+1)
	for _, c := range g.classes {
		shortfall[c.rank] += c.bulk() * float64(c.left())
	}
	return shortfall
}

// contended reports whether a pod is left that might have had a seat which another kind of pod took.
func (g *grower) contended(since checkpoint) bool {
	rooms := map[*berth]*pack.Vector{}
	var touched []seat
	for _, s := range g.seats[since.seats:] {
		if rooms[s.berth] == nil {
			rooms[s.berth], touched = new(s.berth.free), append(touched, s)
		}
		rooms[s.berth].Add(&s.class.size, 1)
	}
	for _, s := range touched {
		room := rooms[s.berth]
		if slices.ContainsFunc(g.classes, func(c *class) bool {
			return c.left() > 0 && c.size.Within(room) && c.query.Admits(s.berth.host)
		}) {
			return len(g.classes) > 1 || !s.class.query.Plain()
		}
	}
	return false
}

// seatAll seats what it can. A pod with rules about other pods may fit once those have their seats.
func (g *grower) seatAll(m manner) {
	tight, even := g.busy, g.empty
	switch m {
	case tightly:
		tight, even = slices.Concat(g.busy, g.empty), nil
	case evenlyThroughout:
		if g.wanted*len(g.busy) <= maxScores {
			tight, even = nil, slices.Concat(g.busy, g.empty)
		}
	case evenly:
	}
	const maxSweeps = 8
	for sweep, before := 0, -1; sweep < maxSweeps && len(g.seats) > before; sweep++ {
		before = len(g.seats)
		for _, c := range g.classes {
			if c.left() > 0 && (sweep == 0 || c.query.Kind.Peers != nil) {
				g.seatClass(c, tight, even)
			}
		}
	}
}

// seatClass gives each pod the first of the tight berths that has room, or else the emptiest of the even.
func (g *grower) seatClass(c *class, tight, even []*berth) {
	first := seatFinder{grower: g, class: c, unseen: tight}
	g.scratch = g.scratch[:0]
	for c.left() > 0 {
		b := first.next()
		if b == nil {
			for _, candidate := range even {
				if g.suits(c, candidate) {
					g.scratch = append(g.scratch, candidate)
				}
			}
			b, even = emptiest(c, g.scratch), nil
		}
		if b == nil {
			return
		}
		g.take(c, b)
	}
}

// suits is the part of a fit that seating more pods can never turn from no to yes.
func (g *grower) suits(c *class, b *berth) bool {
	switch {
	case !c.size.Within(&b.free):
		return false
	case b.stage == isUsable:
		return c.query.Admits(b.host)
	}
	return b.site == nil || c.sites.Has(b.site.index) && !b.site.pool.shuns(c, g.in.Now)
}

// seatFinder finds, again and again, the first berth that takes a class.
type seatFinder struct {
	*grower
	class *class
	// passed is the berths before unseen that may yet take a pod, and last the one that took the latest.
	passed, unseen []*berth
	last           *berth
}

func (f *seatFinder) next() *berth {
	query := f.class.query
	for i := 0; i < len(f.passed); i++ {
		b := f.passed[i]
		if b == f.last && (!f.class.size.Within(&b.free) || !query.Plain() && query.PerNode(b.host) == 0) {
			f.passed, i = slices.Delete(f.passed, i, i+1), i-1
		} else if query.Fits(b.host) {
			f.last = b
			return b
		}
	}
	for i, b := range f.unseen {
		if !f.suits(f.class, b) {
			continue
		}
		if query.Fits(b.host) {
			f.passed, f.unseen, f.last = append(f.passed, b), f.unseen[i+1:], b
			return b
		}
		if query.Kind.Peers != nil && query.PerNode(b.host) > 0 {
			f.passed = append(f.passed, b)
		}
	}
	f.unseen = nil
	return nil
}

func emptiest(c *class, berths []*berth) *berth {
	var best *berth
	least := math.Inf(1)
	for _, b := range berths {
		cpu, memory := (b.free[pack.CPU]-c.size[pack.CPU])*b.perCPU, (b.free[pack.Memory]-c.size[pack.Memory])*b.perByte
		if f := pack.Fullness(1-cpu, 1-memory); f < least && c.size.Within(&b.free) && c.query.Fits(b.host) {
			best, least = b, f
		}
	}
	return best
}
