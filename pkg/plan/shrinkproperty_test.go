package plan

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func smallWorld(seed uint64) *plainWorld {
	r := rand.New(rand.NewPCG(seed, 1))
	w := &plainWorld{random: r, types: []*plainType{{"small", "x", 2000, 8192, 0.1}, {"medium", "y", 4000, 8192, 0.17}, {"large", "x", 8000, 32768, 0.4}}}
	for range 2 + r.IntN(6) {
		w.addNode(w.types[r.IntN(len(w.types))])
	}
	for app := range 1 + r.IntN(6) {
		shape := plainPod{app: fmt.Sprint("app", app), cpu: 250 * (1 + r.IntN(8)), mib: 512 * (1 + r.IntN(8)),
			pool: []string{"", "", "", "x", "y"}[r.IntN(5)], apart: r.IntN(4) == 0, pinned: r.IntN(12) == 0}
		for replica := range 1 + r.IntN(3) {
			pod := shape
			pod.name = fmt.Sprint(pod.app, "-", replica)
			if n := w.nodes[r.IntN(len(w.nodes))]; n.takes(&pod) {
				n.pods = append(n.pods, &pod)
			}
		}
	}
	return w
}

func (n *plainNode) eligible() bool {
	return max(n.use()) <= 0.5 && !slices.ContainsFunc(n.pods, func(pod *plainPod) bool { return pod.pinned })
}

func (w *plainWorld) canLose(names ...string) bool {
	var pods []*plainPod
	for _, name := range names {
		pods = append(pods, w.node(name).pods...)
	}
	return fitsSomehow(pods, slices.DeleteFunc(slices.Clone(w.nodes), func(n *plainNode) bool { return slices.Contains(names, n.name) }))
}

func TestShrinkAgreesWithAnExhaustiveSearch(t *testing.T) {
	var drains, missed int
	for seed := range uint64(1500) {
		w := smallWorld(seed)
		got := Shrink(w.input())
		unneeded := removalNames(got.Unneeded)
		if len(got.Unneeded)+len(got.Kept) != len(w.nodes) || !w.canLose(unneeded...) {
			t.Fatalf("seed %d: %s", seed, verdicts(got.Unneeded, got.Kept))
		}
		for _, n := range w.nodes {
			goes := slices.Contains(unneeded, n.name)
			couldGo := len(unneeded) == 0 && n.eligible() && w.canLose(n.name)
			switch {
			case goes && !n.eligible(), couldGo && len(n.pods) < 2:
				t.Fatalf("seed %d: wrong on %s: %s", seed, n.name, verdicts(got.Unneeded, got.Kept))
			case goes && len(n.pods) > 0:
				drains++
			case couldGo:
				missed++
			}
		}
	}
	// A node is passed over only where the order of its pods' return decides whether they fit.
	if drains < 500 || missed*20 > drains {
		t.Errorf("%d drains were planned and %d missed", drains, missed)
	}
}

func TestShrinkIsRepeatableAndStandsByItsAnswer(t *testing.T) {
	for seed := range uint64(500) {
		in := smallWorld(seed).input()
		first := Shrink(in)
		if again := Shrink(in); !reflect.DeepEqual(first, again) {
			t.Fatalf("seed %d: two plans differ", seed)
		}
		unneeded := markUnneeded(in, removalNames(first.Unneeded)...)
		later := removalNames(Shrink(in).Unneeded)
		if slices.ContainsFunc(unneeded, func(name string) bool { return !slices.Contains(later, name) }) {
			t.Fatalf("seed %d: first %v, then %v", seed, unneeded, later)
		}
		start, _ := Start(in, unneeded, 10, 10)
		leaving := in.without(removalNames(start))
		for _, name := range leaving.Leaving {
			if kept := Recheck(leaving, name, false); kept != nil {
				t.Fatalf("seed %d: %s starts and is given up because %v", seed, name, kept)
			}
		}
	}
}

func TestASpreadingSchedulerFindsRoomForEveryEvictedPod(t *testing.T) {
	moved := 0
	for seed := range uint64(1000) {
		w := smallWorld(seed)
		w.shrinkFully(t, nil, nil)
		if moved += w.moved; w.stranded > 0 {
			t.Errorf("seed %d: %d pods are left pending", seed, w.stranded)
		}
	}
	if moved < 500 {
		t.Errorf("only %d pods moved", moved)
	}
}
