package pack

import (
	"math"
	"slices"
)

// maxItems is the number of items in a part above which those of nearly one size are merged.
const maxItems = 200

// part is items and offers that have nothing to do with the rest of their problem.
type part struct {
	// items number their clans from zero up to clans, and their offers as the problem does.
	items []Item
	clans int
	// index gives the problem's number for each offer, and allowed the items that may go on it.
	offers  []Offer
	index   []int
	allowed [][]int32
}

// split divides a problem into independent parts, in the order of their first items.
func split(p Problem) []part {
	var parts []part
	for _, members := range components(len(p.Offers), p.Items) {
		items := make([]Item, len(members))
		for k, i := range members {
			items[k] = p.Items[i]
		}
		parts = append(parts, newPart(items, p))
	}
	return parts
}

// components groups the items that compete for an offer, directly or through others. It leaves out
// those with no offer.
func components(offers int, items []Item) [][]int {
	parent := make([]int, offers)
	for o := range parent {
		parent[o] = o
	}
	root := func(o int) int {
		for ; parent[o] != o; o = parent[o] {
			parent[o] = parent[parent[o]]
		}
		return o
	}
	first := make([]int, len(items))
	for i, item := range items {
		if i > 0 && slices.Equal(item.Offers, items[i-1].Offers) {
			first[i] = first[i-1]
			continue
		}
		first[i] = -1
		for o := range item.Offers.All() {
			if first[i] < 0 {
				first[i] = o
			}
			parent[root(o)] = root(first[i])
		}
	}
	var groups [][]int
	number := map[int]int{}
	for i, o := range first {
		if o < 0 {
			continue
		}
		n, known := number[root(o)]
		if !known {
			n, number[root(o)], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[n] = append(groups[n], i)
	}
	return groups
}

func newPart(items []Item, p Problem) part {
	for grain := 1.1; len(items) > maxItems && grain < 2.5; grain *= grain {
		items = merge(items, grain)
	}
	part := part{items: items, clans: numberClans(items)}
	allowed := make([][]int32, len(p.Offers))
	pods := 0
	for i, item := range items {
		pods += item.Count
		for o := range item.Offers.All() {
			allowed[o] = append(allowed[o], int32(i))
		}
	}
	for o, offer := range p.Offers {
		if len(allowed[o]) > 0 && !part.dominates(&offer, allowed[o], pods) {
			part.offers, part.index = append(part.offers, offer), append(part.index, o)
			part.allowed = append(part.allowed, allowed[o])
		}
	}
	return part
}

// dominates reports whether the part has an offer that is as good in every way and cannot run out.
func (p *part) dominates(offer *Offer, allowed []int32, pods int) bool {
	for o := range p.offers {
		have := &p.offers[o]
		if have.Price <= offer.Price && have.Most >= pods && have.Uses == offer.Uses && offer.Prepaid == 0 &&
			offer.Room.Within(&have.Room) && slices.Equal(p.allowed[o], allowed) {
			return true
		}
	}
	return false
}

// numberClans renumbers the items' clans from zero, and counts them.
func numberClans(items []Item) int {
	numbers := map[int]int{}
	for i, item := range items {
		if item.PerNode == 0 {
			continue
		}
		if _, known := numbers[item.Clan]; !known {
			numbers[item.Clan] = len(numbers)
		}
		items[i].Clan = numbers[item.Clan]
	}
	return len(numbers)
}

// merge replaces items that are bound by the same rules, and whose sizes are within a factor of grain,
// by one of their mean size. The total is kept, so the fleet is about right for the real pods.
func merge(items []Item, grain float64) []Item {
	type likeness struct {
		offers        string
		perNode, clan int
		size          [len(Vector{})]int16
	}
	var merged []Item
	index, scale := map[likeness]int{}, 1/math.Log(grain)
	for _, item := range items {
		key := likeness{offers: item.Offers.key(), perNode: item.PerNode}
		if item.PerNode > 0 {
			key.clan = item.Clan
		}
		for d, amount := range item.Size {
			if amount > 0 {
				key.size[d] = 1 + int16(math.Log(amount)*scale)
			}
		}
		m, known := index[key]
		if !known {
			m, index[key] = len(merged), len(merged)
			merged = append(merged, Item{Offers: item.Offers, PerNode: item.PerNode, Clan: item.Clan})
		}
		merged[m].Size.Add(&item.Size, item.Count)
		merged[m].Count += item.Count
	}
	for m := range merged {
		for d, total := range merged[m].Size {
			merged[m].Size[d] = math.Round(total / float64(merged[m].Count))
		}
	}
	return merged
}
