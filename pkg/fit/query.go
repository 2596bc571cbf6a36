package fit

import (
	"encoding/binary"
	"slices"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// Query judges where pods of one sort can run. Pods with the same query are interchangeable. It stays
// valid whatever is done to its trial.
type Query struct {
	Kind  *model.Kind
	trial *Trial
	// pod is the first that asked.
	pod *model.Pod
	// blocked, if set, refuses every host.
	blocked *Refusal
	// filters starts with the pod's own; those of its volumes follow.
	filters []*nodeFilter
	// checks holds the rules that apply, the cheap and lasting ones first.
	checks []check
	cursor cursor

	cohort                 *cohort
	affinity, antiAffinity []*tally
	// firstOfItsKind is true if the pod meets its own affinity, and so may start where nothing does yet.
	firstOfItsKind bool
	spreads        []Spread
	volumes        volumeNeeds
}

// check is one rule. It reports whether the host passes and, if not and why is not nil, fills that in.
type check func(q *Query, h *Host, why *Refusal) bool

// Query returns the query for a pod.
func (t *Trial) Query(p *model.Pod) *Query {
	if p.Own == nil && p.Nominated == "" {
		q := t.queries[p.Kind.Hash]
		if q == nil {
			q = t.newQuery(p)
			t.queries[p.Kind.Hash] = q
		}
		return q
	}
	t.scratch = t.signature(t.scratch[:0], p)
	q := t.ownQueries[string(t.scratch)]
	if q == nil {
		signature := string(t.scratch)
		q = t.newQuery(p)
		t.ownQueries[signature] = q
	}
	return q
}

// signature is equal for pods whose differences no rule can see.
func (t *Trial) signature(b []byte, p *model.Pod) []byte {
	b = binary.LittleEndian.AppendUint64(b, p.Kind.Hash)
	if p.Nominated != "" || len(p.OwnLabels()) > 0 && t.cluster.OwnLabelsMatter() {
		return appendString(append(b, 'p'), p.Name)
	}
	for _, ref := range p.Claims() {
		b = t.claimSignature(b, p, ref)
	}
	if len(p.Devices()) > 0 {
		b = append(b, 'd')
	}
	return b
}

func appendString(b []byte, s string) []byte { return append(append(b, s...), 0) }

func (t *Trial) newQuery(p *model.Pod) *Query {
	k := p.Kind
	q := &Query{Kind: k, trial: t, pod: p, filters: []*nodeFilter{t.filter(k.Nodes)}, cohort: t.cohort(k.Identity)}
	q.prepareVolumes()
	q.preparePeers()
	q.checks = make([]check, 0, 4)
	applies := func(ok bool, c check) {
		if ok {
			q.checks = append(q.checks, c)
		}
	}
	applies(k.Unmodelled != "" || len(p.Devices()) > 0 || q.volumes.unknown, checkModelled)
	applies(true, checkNode)
	applies(true, checkResources)
	applies(len(k.Ports) > 0, checkPorts)
	applies(len(k.Disks) > 0, checkDisks)
	applies(len(q.volumes.onePod) > 0, checkOnePodClaims)
	applies(len(q.volumes.unbound) > 0, checkBinding)
	applies(len(q.volumes.attachments) > 0, checkAttachLimits)
	applies(len(q.affinity) > 0, checkAffinity)
	applies(len(q.antiAffinity) > 0, checkAntiAffinity)
	applies(true, checkOthersAntiAffinity)
	applies(len(q.spreads) > 0, checkSpread)
	return q
}

// checkModelled gives a pod that is not understood the benefit of the doubt on new nodes only: it is
// never moved, yet gets its chance of a node.
func checkModelled(q *Query, h *Host, why *Refusal) bool {
	return h.added || why.set(Unmodelled, q.Unmodelled(), 0, 0)
}

// Unmodelled names what the pod uses that cannot be judged here, if anything.
func (q *Query) Unmodelled() string {
	switch {
	case q.Kind.Unmodelled != "":
		return q.Kind.Unmodelled
	case q.volumes.unknown:
		return "volume claims that the autoscaler may not read"
	case len(q.pod.Devices()) > 0:
		return "resource claims"
	}
	return ""
}

// Blocked returns the reason, if there is one, for which no node at all could take the pod.
func (q *Query) Blocked() (Refusal, bool) {
	if q.blocked == nil {
		return Refusal{}, false
	}
	return *q.blocked, true
}

// Fits reports whether the scheduler would let the pod onto the host.
func (q *Query) Fits(h *Host) bool { return q.passes(h, q.checks, nil) }

// Why returns the first rule that keeps the pod off the host. That is topology spread only if all
// other rules pass.
func (q *Query) Why(h *Host) (why Refusal, refused bool) {
	refused = !q.passes(h, q.checks, &why)
	return why, refused
}

// Refusals returns a refusal for each rule that keeps the pod off the host.
func (q *Query) Refusals(h *Host) (all []Refusal) {
	for i := range q.checks {
		var why Refusal
		if !q.passes(h, q.checks[i:i+1], &why) && !slices.Contains(all, why) {
			all = append(all, why)
		}
	}
	return all
}

func (q *Query) passes(h *Host, checks []check, why *Refusal) bool {
	if q.blocked != nil {
		return why.set(q.blocked.Rule, q.blocked.Subject, q.blocked.Want, q.blocked.Have)
	}
	if h.closed || h.removed {
		return why.set(Leaving, "", 0, 0)
	}
	return q.run(h, checks, why) && (len(h.Nominees) == 0 || q.passesWithNominees(h, checks, why))
}

func (q *Query) run(h *Host, checks []check, why *Refusal) bool {
	for _, c := range checks {
		if !c(q, h, why) {
			return false
		}
	}
	return true
}

// passesWithNominees is the scheduler's second pass: nominated pods may or may not arrive, so a host
// must do both with and without those that do not yield to this pod.
func (q *Query) passesWithNominees(h *Host, checks []check, why *Refusal) bool {
	t := q.trial
	defer t.Revert(t.Mark())
	for _, p := range h.Nominees {
		if p.PodKey != q.pod.PodKey && p.Kind.Priority >= q.Kind.Priority && t.seated[p] == 0 {
			t.Place(p, h)
		}
	}
	return q.run(h, checks, why)
}

// FitsEmptied reports whether the pod would fit the host if that held only its daemons and mirror pods.
func (q *Query) FitsEmptied(h *Host) bool {
	t := q.trial
	mark, nominees, attached := t.Mark(), h.Nominees, h.attached
	h.Nominees, h.attached = nil, nil
	for _, p := range h.Pods {
		if p.IsWorkload() {
			t.Unplace(p, h)
		}
	}
	h.attached = t.volumesOfPods(h)
	fits := q.Fits(h)
	h.attached = nil
	t.Revert(mark)
	h.Nominees, h.attached = nominees, attached
	return fits
}

// Plain reports whether only resources and node rules decide where the pod fits, and it bears on other
// pods only through resources. It knows of the rules of bound pods and of those queried so far.
func (q *Query) Plain() bool {
	const alwaysChecked = 3
	return q.blocked == nil && len(q.checks) == alwaysChecked && len(q.cohort.tallies) == 0 && len(q.trial.guardsAgainst(q.cohort)) == 0
}

// PerNode bounds from above how many more of these pods the host could take.
func (q *Query) PerNode(h *Host) int {
	n := h.Node.Allocatable.Pods - h.Requested.Pods
	for name, want := range q.Kind.Requests.All() {
		n = min(n, (h.Node.Allocatable.Get(name)-h.Requested.Get(name))/want)
	}
	exclusive := len(q.Kind.Ports) > 0 || slices.ContainsFunc(q.Kind.Disks, func(d model.Disk) bool { return !d.ReadOnly })
	for _, term := range q.Kind.AntiAffinity() {
		_, labelled := h.label(term.Topology)
		exclusive = exclusive || labelled && q.trial.cluster.Selects(term.Pods, q.pod)
	}
	if exclusive {
		n = min(n, 1)
	}
	return max(0, q.volumesPerNode(h, int(n)))
}
