package model

import "iter"

// cohort is the bound pods of one identity.
type cohort struct {
	identity *Identity
	pods     set[*Pod]
}

// guard is the bound pods that have one anti-affinity term.
type guard struct {
	term    Term
	holders set[*Pod]
}

// peerIndex answers the two questions of the inter-pod rules without a scan of all pods: whom a
// selector picks, and whose selectors pick a pod.
type peerIndex struct {
	// cohorts keeps emptied ones until they outnumber the rest; byIdentity is then built again, which
	// is cheaper than finding each in the long lists under common labels.
	cohorts    map[uint64]*cohort
	emptied    int
	byIdentity IdentityIndex[*cohort]

	guards     map[uint64]*guard
	bySelector SelectorIndex[*guard]
	// ownReaders counts the pods, bound or not, with a rule that reads own labels.
	ownReaders int
}

func (x *peerIndex) init() { x.cohorts, x.guards = map[uint64]*cohort{}, map[uint64]*guard{} }

// Selected yields the bound pods that a selector picks, in no particular order.
func (c *Cluster) Selected(s *Selector) iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for co := range c.byIdentity.Candidates(s) {
			if !c.Covers(s, co.identity) {
				continue
			}
			for _, p := range co.pods {
				if s.Allows(p) && !yield(p) {
					return
				}
			}
		}
	}
}

// TermsAgainst yields the anti-affinity terms of bound pods that cover an identity, in no particular order.
func (c *Cluster) TermsAgainst(id *Identity) iter.Seq[Term] {
	return func(yield func(Term) bool) {
		for g := range c.bySelector.Candidates(id) {
			if c.Covers(g.term.Pods, id) && !yield(g.term) {
				return
			}
		}
	}
}

// Holders returns the bound pods that have an anti-affinity term.
func (x *peerIndex) Holders(term Term) []*Pod {
	if g := x.guards[term.Hash]; g != nil {
		return g.holders
	}
	return nil
}

// OwnLabelsMatter reports whether some pod's rules can tell replicas apart.
func (x *peerIndex) OwnLabelsMatter() bool { return x.ownReaders > 0 }

func (x *peerIndex) addPeer(p *Pod) {
	if readsOwnLabels(p.Kind.Peers) {
		x.ownReaders++
	}
	if p.Node == "" {
		return
	}
	id := p.Kind.Identity
	co := x.cohorts[id.Hash]
	if co == nil {
		co = &cohort{identity: id}
		x.cohorts[id.Hash] = co
		x.byIdentity.Add(id, co)
	} else if len(co.pods) == 0 {
		x.emptied--
	}
	co.pods.add(p)
	for _, term := range p.Kind.AntiAffinity() {
		g := x.guards[term.Hash]
		if g == nil {
			g = &guard{term: term}
			x.guards[term.Hash] = g
			x.bySelector.Add(term.Pods, g)
		}
		g.holders.add(p)
	}
}

func (x *peerIndex) removePeer(p *Pod) {
	if readsOwnLabels(p.Kind.Peers) {
		x.ownReaders--
	}
	if p.Node == "" {
		return
	}
	for _, term := range p.Kind.AntiAffinity() {
		g := x.guards[term.Hash]
		if g.holders.remove(p); len(g.holders) == 0 {
			delete(x.guards, term.Hash)
			x.bySelector.Remove(term.Pods, g)
		}
	}
	co := x.cohorts[p.Kind.Identity.Hash]
	if co.pods.remove(p); len(co.pods) == 0 {
		co.pods = nil
		if x.emptied++; x.emptied > len(x.cohorts)/2 {
			x.sweep()
		}
	}
}

func (x *peerIndex) sweep() {
	x.byIdentity, x.emptied = IdentityIndex[*cohort]{}, 0
	for hash, co := range x.cohorts {
		if len(co.pods) == 0 {
			delete(x.cohorts, hash)
		} else {
			x.byIdentity.Add(co.identity, co)
		}
	}
}

func readsOwnLabels(r *PeerRules) bool {
	if r == nil {
		return false
	}
	for _, terms := range [...][]Term{r.Affinity, r.AntiAffinity} {
		for _, t := range terms {
			if len(t.Pods.Own) > 0 {
				return true
			}
		}
	}
	for _, s := range r.Spread {
		if len(s.Pods.Own) > 0 {
			return true
		}
	}
	return false
}
