package pack

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// Arrival is a pod in the scheduler's queue.
type Arrival struct {
	Item     int
	Priority int32
	// Second is when it was created.
	Second int64
}

// Fleet is empty nodes, counted by offer.
type Fleet struct {
	// Early counts those of Nodes that will be ready, and so filled, before the others.
	Nodes, Early []int
}

// queues returns n orders, as item numbers, in which the scheduler might take the pods. It goes by
// priority and then by the time of the last attempt. That follows creation, which is known only to
// the second, but retries can begin the round at any pod.
func queues(pods []Arrival, items, n int) [][]int32 {
	type entry struct {
		Arrival
		at float64
	}
	chance := rand.New(rand.NewPCG(2, 2))
	orders, entries, start := make([][]int32, n), make([]entry, len(pods)), make([]float64, items)
	for k := range orders {
		for i := range start {
			start[i] = chance.Float64()
		}
		// The workloads of one second may have been created one after another, or all at once.
		overlap := []float64{0.25, 1}[k%2]
		for e, pod := range pods {
			entries[e] = entry{pod, float64(pod.Second) + (1-overlap)*start[pod.Item] + overlap*chance.Float64()}
		}
		slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.at, b.at) })
		first := k * len(pods) / n
		round := slices.Concat(entries[first:], entries[:first])
		slices.SortStableFunc(round, func(a, b entry) int { return cmp.Compare(b.Priority, a.Priority) })
		for _, e := range round {
			orders[k] = append(orders[k], int32(e.Item))
		}
	}
	return orders
}

// Fullness is what the default scheduler minimises when it picks a node, given the shares of the
// node's CPU and memory that would then be taken. Its score for being least allocated falls with the
// mean of the two and its score for balance with half their difference, which add up to the larger.
func Fullness(cpu, memory float64) float64 {
	if cpu > memory {
		return cpu
	}
	return memory
}

// replay is the scheduler at work on empty nodes.
type replay struct {
	items  []Item
	offers []Offer
	clans  int
	// The nodes of offer o are those from first[o] up to first[o+1].
	first []int
	taken []Vector
	// shares repeats the CPU and memory of taken, as fractions, packed for the scan.
	shares    [][2]float64
	clanTaken []int32
	waiting   []int32
}

// run places the pods of a queue on a fleet, adds those that find no room to stranded, and reports
// whether there were any.
func (r *replay) run(fleet Fleet, queue []int32, stranded []int) bool {
	nodes := fleet.Nodes
	r.first = append(r.first[:0], 0)
	for o, n := range nodes {
		r.first = append(r.first, r.first[o]+n)
	}
	total := r.first[len(nodes)]
	r.taken, r.shares = zeroed(r.taken, total), zeroed(r.shares, total)
	r.clanTaken = zeroed(r.clanTaken, total*r.clans)
	r.waiting = append(r.waiting[:0], queue...)
	for _, wave := range [][]int{fleet.Early, nodes} {
		r.waiting = slices.DeleteFunc(r.waiting, func(i int32) bool { return r.place(&r.items[i], wave) })
	}
	for _, i := range r.waiting {
		stranded[i]++
	}
	return len(r.waiting) > 0
}

func zeroed[T any](s []T, n int) []T { return append(s[:0], make([]T, n)...) }

// place puts a pod on the emptiest of the first ready[o] nodes of each offer.
func (r *replay) place(item *Item, ready []int) bool {
	best, bestOffer, least := -1, 0, 1+epsilon
	for o := range item.Offers.All() {
		if ready[o] == 0 {
			continue
		}
		room := &r.offers[o].Room
		cpu, memory := item.Size[CPU]/max(room[CPU], 1), item.Size[Memory]/max(room[Memory], 1)
		for n, end := r.first[o], r.first[o]+ready[o]; n < end; n++ {
			if f := Fullness(r.shares[n][0]+cpu, r.shares[n][1]+memory); f < least && r.admits(n, *room, item) {
				best, bestOffer, least = n, o, f
			}
		}
	}
	if best < 0 {
		return false
	}
	taken, room := &r.taken[best], &r.offers[bestOffer].Room
	taken.Add(&item.Size, 1)
	r.shares[best] = [2]float64{taken[CPU] / max(room[CPU], 1), taken[Memory] / max(room[Memory], 1)}
	if item.PerNode > 0 {
		r.clanTaken[best*r.clans+item.Clan]++
	}
	return true
}

func (r *replay) admits(n int, room Vector, item *Item) bool {
	if item.PerNode > 0 && int(r.clanTaken[n*r.clans+item.Clan]) >= item.PerNode {
		return false
	}
	room.Add(&r.taken[n], -1)
	return item.Size.Within(&room)
}
