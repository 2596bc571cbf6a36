package plan

import (
	"slices"

	"github.com/outrigger-autoscaler/outrigger/pkg/fit"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// replaySteps bounds the nodes that one plan scores in replays.
const replaySteps = 1_000_000

func newReplay(in *Input, candidates []*candidate) *evacuation {
	e := newEvacuation(in, candidates)
	e.prepareReplay()
	return e
}

// prepareReplay leaves the candidates closed, but for those that prior claims or the headroom need.
func (e *evacuation) prepareReplay() {
	e.seatClaims(e.in.Leaving, asScheduler)
	// The scheduler does not know of the headroom, so it has to fit into what the real pods leave.
	mark, before := e.trial.Mark(), len(e.calledUp)
	e.seatHeadroom()
	e.trial.Revert(mark)
	for _, i := range e.calledUp[before:] {
		e.trial.Reopen(e.reserve[i].host)
	}
}

// replay drains closed nodes together as the scheduler would, changing nothing, and says so if a pod or
// the headroom is left without room.
//
// That the pods can be packed is not enough. The scheduler spreads them over the emptiest nodes in the
// order in which they happen to arrive, so small ones can take the room of a large one. And a drained node
// is a topology domain until it ends, and then is not. Both orders and both states are tried.
func (e *evacuation) replay(sources []*candidate) *Kept {
	var pods []*model.Pod
	for _, c := range sources {
		pods = append(pods, c.movers...)
	}
	if len(pods) == 0 {
		return nil
	}
	slices.SortStableFunc(pods, bulkierFirst)
	moves, headroom := e.movesOf(pods), e.movesOf(e.headroom)
	choose := asScheduler
	if e.roomy(slices.Concat(moves, headroom)) {
		choose = firstFit
	} else {
		e.steps += 2 * len(moves) * len(e.trial.Hosts())
	}
	if kept := e.replayOnce(sources, true, moves, headroom, choose); kept != nil {
		return kept
	}
	slices.Reverse(moves)
	return e.replayOnce(sources, false, moves, headroom, choose)
}

func (e *evacuation) replayOnce(sources []*candidate, gone bool, moves, headroom []move, choose chooser) *Kept {
	defer e.trial.Revert(e.trial.Mark())
	for _, c := range sources {
		if host := e.trial.Host(c.Node); gone {
			e.trial.Remove(host)
		} else {
			e.lift(host, c.Pods)
		}
	}
	if failed, ok := e.placeAll(moves, choose, nil); !ok {
		return e.noRoom(KeepTightFit, failed)
	}
	if failed, ok := e.placeAll(headroom, firstFit, nil); !ok {
		return &Kept{Code: KeepHeadroom, Pod: failed.pod}
	}
	return nil
}

// roomy is true if every pod has as many hosts as there are pods. Each of the others can spoil only one
// of them, so the scheduler's choices do not matter.
func (e *evacuation) roomy(moves []move) bool {
	counted := map[*fit.Query]bool{}
	for _, m := range moves {
		if counted[m.query] {
			continue
		}
		counted[m.query] = true
		hosts := 0
		for range m.query.Fitting() {
			if hosts++; hosts == len(moves) {
				break
			}
		}
		if e.steps += hosts; hosts < len(moves) {
			return false
		}
	}
	return true
}
