package control

import (
	"maps"
	"slices"
	"time"
)

// readLag is the longest that a read is assumed to trail a write.
const readLag = time.Minute

// ledger remembers our recent writes to a group, because AWS's reads may not show them yet.
type ledger struct {
	// Desired is the desired capacity that we last brought about.
	Desired int `json:"desired"`
	// Superseded is the values that our writes replaced. A read that shows one of them trails those
	// writes; any other value is somebody else's doing, and is believed.
	Superseded []superseded `json:"superseded,omitempty"`
	// Ended is the instances that we terminated, and when.
	Ended map[string]time.Time `json:"ended,omitempty"`
}

type superseded struct {
	Desired int       `json:"desired"`
	At      time.Time `json:"at"`
}

func (l *ledger) resized(from, to int, now time.Time) {
	l.Desired = to
	l.Superseded = append(l.Superseded, superseded{from, now})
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
func (l *ledger) correct(read int, now time.Time) int {
	l.Superseded = slices.DeleteFunc(l.Superseded, func(s superseded) bool { return now.Sub(s.At) > readLag })
	maps.DeleteFunc(l.Ended, func(_ string, at time.Time) bool { return now.Sub(at) > 10*readLag })
	if !slices.ContainsFunc(l.Superseded, func(s superseded) bool { return s.Desired == read }) {
		if len(l.Superseded) > 0 && read != l.Desired {
			l.Superseded = append(l.Superseded, superseded{l.Desired, now})
		}
		l.Desired = read
	}
	return l.Desired
}
