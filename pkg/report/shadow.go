package report

import "github.com/outrigger-autoscaler/outrigger/pkg/control"

// Verdict says which of two autoscalers acted on an occasion.
type Verdict string

// The verdicts. WouldRemove is the one to read first: a node that Outrigger would end and the other keeps.
const (
	BothAdded   Verdict = "both-added"
	WouldAdd    Verdict = "only-outrigger-adds"
	OtherAdded  Verdict = "only-other-added"
	BothRemoved Verdict = "both-removed"
	WouldRemove Verdict = "only-outrigger-removes"
	WouldKeep   Verdict = "only-other-removed"
)

// Judge sorts a comparison by who acted.
func Judge(c control.Comparison) Verdict {
	both, ours, theirs := BothRemoved, WouldRemove, WouldKeep
	if c.Growth {
		both, ours, theirs = BothAdded, WouldAdd, OtherAdded
	}
	switch {
	case c.Happened.IsZero():
		return ours
	case c.Proposed.IsZero():
		return theirs
	}
	return both
}
