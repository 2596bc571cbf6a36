package plan

import (
	"cmp"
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
	// empty is true if it ran no workload at the start.
	empty bool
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

const (
	// fewPods is the most pods in a plan that can afford many seatings.
	fewPods = 2000
	// maxPromotions is how often the classes that were left over are moved to the front.
	maxPromotions = 3
)

func (g *grower) newBerth(h *fit.Host, s *site, stage stage) *berth {
	allocatable := h.Node.Allocatable
	return &berth{
		free: g.axes.vector(h.Free()), host: h, site: s, stage: stage, empty: s != nil && h.Workloads == 0,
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
// Where only a few are left over, it tries again with their classes going first.
func (g *grower) seatBest(manners ...manner) {
	start, order := g.checkpoint(), g.classes
	manners = slices.DeleteFunc(manners, g.pointless)
	var best []seat
	var least []float64
	var leftOver map[*class]bool
	for attempt := 0; ; attempt++ {
		g.seatAll(manners[attempt%len(manners)], order)
		shortfall := g.shortfall()
		better := least == nil || slices.Compare(shortfall, least) < 0
		if better && !g.contended(start) {
			return
		}
		if better {
			best, least = slices.Clone(g.seats[start.seats:]), shortfall
		}
		if better || leftOver == nil {
			leftOver = g.unseatedClasses()
		}
		g.rewind(start)
		if (attempt+1)%len(manners) > 0 {
			continue
		}
		if attempt+1 == (1+maxPromotions)*len(manners) || !g.nearMiss(start, len(best)) {
			break
		}
		order = slices.Clone(order)
		slices.SortStableFunc(order, func(a, b *class) int { return trueFirst(leftOver[a], leftOver[b]) })
		leftOver = nil
	}
	for _, s := range best {
		g.take(s.class, s.berth)
	}
}

func (g *grower) unseatedClasses() map[*class]bool {
	classes := map[*class]bool{}
	for _, c := range g.classes {
		if c.left() > 0 {
			classes[c] = true
		}
	}
	return classes
}

// nearMiss reports whether a seating of so many pods came close enough, and was quick enough, to try again.
func (g *grower) nearMiss(start checkpoint, seated int) bool {
	wanted := g.wanted - start.seats
	return wanted <= fewPods && 2*seated >= wanted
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
	unseated := slices.DeleteFunc(slices.Clone(g.classes), func(c *class) bool { return c.left() == 0 })
	if len(unseated) == 0 || len(g.classes) == 1 && unseated[0].query.Plain() {
		return false
	}
	rooms := map[*berth]*pack.Vector{}
	for _, s := range g.seats[since.seats:] {
		if rooms[s.berth] == nil {
			rooms[s.berth] = new(s.berth.free)
		}
		rooms[s.berth].Add(&s.class.size, 1)
	}
	for b, room := range rooms {
		if slices.ContainsFunc(unseated, func(c *class) bool { return c.size.Within(room) && c.query.Admits(b.host) }) {
			return true
		}
	}
	return false
}
