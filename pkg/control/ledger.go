package control

import (
	"maps"
	"slices"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// readLag is the longest that a read is assumed to trail a write.
const readLag = time.Minute

// ledger remembers our recent writes to a group, because AWS's reads may not show them yet.
type ledger struct {
	// Desired is the desired capacity that we last brought about.
	Desired int `json:"desired"`
	// Superseded is the states that our writes replaced. A read that shows one of them trails those
	// writes; any other is somebody else's doing, and is believed.
	Superseded []superseded `json:"superseded,omitempty"`
	// Ended is the instances that we terminated, and when.
	Ended map[string]time.Time `json:"ended,omitempty"`
}

type superseded struct {
	Desired int       `json:"desired"`
	At      time.Time `json:"at"`
	// Instance is the one whose termination lowered it. A read that shows that one gone is not trailing,
	// whatever its desired capacity.
	Instance string `json:"instance,omitempty"`
}

func (s superseded) shownBy(read *model.Group) bool {
	return s.Desired == read.Desired && (s.Instance == "" || listsActive(read, s.Instance))
}

func listsActive(read *model.Group, id string) bool {
	return slices.ContainsFunc(read.Instances, func(in model.Instance) bool { return in.ID == id && in.State == model.Active })
}

func (l *ledger) resized(from superseded, to int) {
	l.Desired = to
	l.Superseded = append(l.Superseded, from)
}

func (l *ledger) terminated(instance string, now time.Time) {
	if l.Ended == nil {
		l.Ended = map[string]time.Time{}
	}
	l.Ended[instance] = now
}

// lastWrite is zero if the ledger remembers none.
func (l *ledger) lastWrite() (last time.Time) {
	for _, s := range l.Superseded {
		last = later(last, s.At)
	}
	for _, at := range l.Ended {
		last = later(last, at)
	}
	return last
}

// correct returns the true desired capacity behind the one that a read showed.
func (l *ledger) correct(read *model.Group, now time.Time) int {
	l.Superseded = slices.DeleteFunc(l.Superseded, func(s superseded) bool { return now.Sub(s.At) > readLag })
	maps.DeleteFunc(l.Ended, func(_ string, at time.Time) bool { return now.Sub(at) > 10*readLag })
	if !slices.ContainsFunc(l.Superseded, func(s superseded) bool { return s.shownBy(read) }) {
		if len(l.Superseded) > 0 && read.Desired != l.Desired {
			l.Superseded = append(l.Superseded, superseded{Desired: l.Desired, At: now})
		}
		l.Desired = read.Desired
	}
	return l.Desired
}
