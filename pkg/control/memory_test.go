package control

import (
	"testing"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// An API server refuses every call for a moment when it starts.
func TestAPassingRefusalOfTheStoredStateHoldsUpNothing(t *testing.T) {
	c, began := New(Config{ScanInterval: 10 * time.Second}), time.Unix(1_000_000, 0)
	now, events := began, []Event{WatchesChanged{Current: true}}
	runUntil := func(end time.Time, failure *model.Failure) {
		for now.Before(end) {
			out := c.Step(events, now)
			events = nil
			for _, command := range out.Commands {
				result := Result{Command: command}
				if _, loads := command.(*LoadMemory); loads {
					result.Failure, result.Pauses = failure, []Pause{{Reason: "stored"}}
				}
				events = append(events, result)
			}
			now = now.Add(10 * time.Millisecond)
		}
	}
	forbidden := &model.Failure{Class: model.Rejected, Code: "Forbidden"}
	runUntil(began.Add(time.Second), forbidden)
	events = append(events, LeadChanged{Leading: true})
	runUntil(began.Add(2*time.Second), forbidden)
	if view := c.View(); view.Waiting != "" || !c.stale() {
		t.Errorf("waiting for %q, removals held: %v; want growth to go on and removals to wait", view.Waiting, c.stale())
	}
	runUntil(began.Add(3*time.Second), nil)
	if view := c.View(); len(view.Pauses) != 1 || len(view.Warnings) > 0 {
		t.Errorf("after the refusal: pauses %v and warnings %v, want the stored pause and no warning", view.Pauses, view.Warnings)
	}
}
