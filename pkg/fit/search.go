package fit

import (
	"iter"
	"math/bits"
	"slices"
	"sort"
)

// blockSize is the number of hosts that a search can pass over at once: one word of a bitset.
const blockSize = 64

// room is free CPU and memory. Overcommitment counts as none, since a request of zero fits even then.
type room struct{ cpu, memory int64 }

// noRoom is that of a host that takes no pod at all.
var noRoom = room{-1, -1}

func (r room) holds(need room) bool { return r.cpu >= need.cpu && r.memory >= need.memory }
func (r room) max(o room) room      { return room{max(r.cpu, o.cpu), max(r.memory, o.memory)} }

// roomIndex lets a search skip full hosts without touching them.
type roomIndex struct {
	hosts  []room
	blocks []bound
	// gains lists the hosts that gained room, with both fields ascending: a gain makes earlier gains of
	// later hosts irrelevant, as a search that goes back for it will pass them.
	gains []gain
	clock int
}

// bound limits from above the room of a block's hosts. A search that is misled by it makes it exact.
type bound struct {
	most room
	// front, unless nil, is rooms of which one holds that of each host. Where some hosts have only CPU
	// left and others only memory, it says much more than the most of each.
	front []room
}

func (b *bound) covers(need room) bool {
	for _, r := range b.front {
		if r.holds(need) {
			return true
		}
	}
	return false
}

func (b *bound) widen(r room) {
	if b.most = b.most.max(r); b.front != nil && !b.covers(r) {
		b.front = append(slices.DeleteFunc(b.front, r.holds), r)
	}
}

type gain struct{ at, host int }

func (x *roomIndex) update(h *Host) {
	r, all := noRoom, &h.Node.Allocatable
	if !h.closed && !h.removed && h.Requested.Pods < all.Pods {
		r = room{max(0, all.MilliCPU-h.Requested.MilliCPU), max(0, all.Memory-h.Requested.Memory)}
	}
	if h.Index == len(x.hosts) {
		if x.hosts = append(x.hosts, noRoom); h.Index%blockSize == 0 {
			x.blocks = append(x.blocks, bound{most: noRoom})
		}
	}
	if !x.hosts[h.Index].holds(r) {
		x.blocks[h.Index/blockSize].widen(r)
		x.noteGain(h)
	}
	x.hosts[h.Index] = r
}

func (x *roomIndex) noteGain(h *Host) {
	for len(x.gains) > 0 && x.gains[len(x.gains)-1].host >= h.Index {
		x.gains = x.gains[:len(x.gains)-1]
	}
	x.clock++
	x.gains = append(x.gains, gain{x.clock, h.Index})
}

// cursor remembers that, at some time, no host of an earlier block had room for a query and admitted it.
type cursor struct{ at, block int }

func (x *roomIndex) resume(c cursor) cursor {
	if i := sort.Search(len(x.gains), func(i int) bool { return x.gains[i].at > c.at }); i < len(x.gains) {
		c.block = min(c.block, x.gains[i].host/blockSize)
	}
	return cursor{x.clock, c.block}
}

// roomy returns a bit for each host of a block that has the room.
func (x *roomIndex) roomy(block int, need room) (found uint64) {
	b := &x.blocks[block]
	if !b.most.holds(need) || b.front != nil && !b.covers(need) {
		return 0
	}
	hosts := x.hosts[block*blockSize : min(len(x.hosts), (block+1)*blockSize)]
	for i, r := range hosts {
		// The sign bit is set if either is short. A branch here would be mispredicted half the time.
		short := (r.cpu - need.cpu) | (r.memory - need.memory)
		found |= uint64(^short) >> 63 << (i % blockSize)
	}
	if found == 0 {
		*b = bound{most: noRoom, front: append(b.front[:0], noRoom)}
		for _, r := range hosts {
			b.widen(r)
		}
	}
	return found
}

// Fitting yields the hosts that the pod fits, in the order of Trial.Hosts.
func (q *Query) Fitting() iter.Seq[*Host] {
	return func(yield func(*Host) bool) {
		if q.blocked != nil {
			return
		}
		t := q.trial
		q.cursor = t.rooms.resume(q.cursor)
		barred := make([]area, 0, 4)
		for block := q.cursor.block; block < len(t.rooms.blocks); block++ {
			skipped := hostsIn(barred, block)
			if skipped == ^uint64(0) {
				continue
			}
			for left := q.candidates(block) &^ skipped; left != 0; {
				i := block*blockSize + bits.TrailingZeros64(left)
				left &= left - 1
				switch {
				case i >= len(t.hosts):
				case !q.Fits(t.hosts[i]):
					barred = q.bar(barred, t.hosts[i])
					left &^= hostsIn(barred, block)
				case !yield(t.hosts[i]):
					return
				default:
					barred = barred[:0] // the caller may have placed a pod
				}
			}
		}
	}
}

// candidates returns the hosts of a block that are worth a full check.
func (q *Query) candidates(block int) uint64 {
	t := q.trial
	possible := ^uint64(0)
	if (block+1)*blockSize <= t.real { // only there is a host's shape its index
		for _, f := range q.filters {
			possible &^= f.knownRefusals(block)
		}
	}
	for _, s := range q.shortages {
		possible &^= s.in(block)
	}
	if possible != 0 {
		possible &= t.rooms.roomy(block, room{q.Kind.Requests.MilliCPU, q.Kind.Requests.Memory})
	}
	if possible == 0 && q.cursor.block == block {
		q.cursor.block++
	}
	return possible
}

// area is a zone or the like: one of the first few domains of a topology.
type area struct {
	topology *topology
	domain   domain
}

// bar adds the areas of a host that the pod's rules refuse as a whole. Names tend to follow subnets,
// so without this a search would try a third of the cluster before it reached the next zone.
func (q *Query) bar(barred []area, h *Host) []area {
	add := func(y *topology) {
		if a := (area{y, y.domain(h)}); a.domain < fewDomains && !slices.Contains(barred, a) {
			barred = append(barred, a)
		}
	}
	for _, s := range q.spreads {
		if s.skew(h) > int(s.MaxSkew) {
			add(s.tally.topology)
		}
	}
	for _, tally := range q.antiAffinity {
		if tally.near(h) > 0 {
			add(tally.topology)
		}
	}
	return barred
}

// hostsIn returns those of a block's hosts that are known to be in the areas.
func hostsIn(areas []area, block int) (hosts uint64) {
	for _, a := range areas {
		if block < len(a.topology.members) {
			hosts |= a.topology.members[block][a.domain]
		}
	}
	return hosts
}

// First returns the first host that the pod fits, or nil.
func (q *Query) First() *Host {
	for h := range q.Fitting() {
		return h
	}
	return nil
}
