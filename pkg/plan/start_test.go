package plan

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/test/fixture"
)

func wantStart(t *testing.T, in *Input, due []string, slots, drainSlots int, want string) []Kept {
	t.Helper()
	start, wait := Start(in, due, slots, drainSlots)
	wantVerdicts(t, start, wait, want)
	return wait
}

func threeDrains(more ...runtime.Object) *Input {
	return shrinkInput(append(more, fixture.Node("fixed", "16", "64Gi"), fourCores("a"), fourCores("b"), fourCores("c"),
		appPod("1", "a", "1"), appPod("2", "b", "1"), appPod("3", "c", "1"))...)
}

func TestStartKeepsToItsSlots(t *testing.T) {
	in := threeDrains(fourCores("empty"))
	due := markUnneeded(in, "a", "b", "c", "empty")
	wantWords(t, wantStart(t, in, due, 10, 1, "empty a b:queued c:queued")[0].Remedy(), "--max-drain-parallelism")
	wantWords(t, wantStart(t, in, due, 3, 10, "empty a b c:queued")[0].Remedy(), "--max-scale-down-parallelism")
}

func TestDrainsNeverCountOnTheSameBudget(t *testing.T) {
	in := threeDrains(fixture.Budget("web", 2, "app", "web"))
	due := markUnneeded(in, "a", "b", "c")
	wantWords(t, wantStart(t, in, due, 10, 10, "a b c:budget-in-use")[0].String(), "default/web has 0 disruptions left")
	wantStart(t, in.without([]string{"a"}), due[1:], 10, 10, "b c:budget-in-use")
}

func TestADrainThatABudgetMustPaceHasItToItself(t *testing.T) {
	in := threeDrains(fixture.Budget("web", 1, "app", "web"), appPod("4", "a", "1"))
	markUnneeded(in, "a", "b")
	wantStart(t, in, []string{"a"}, 10, 10, "a")
	wantStart(t, in.without([]string{"b"}), []string{"a"}, 10, 10, "a:budget-in-use")
}

func TestParallelDrainsBeginWithTheBudgetThatTakesLongest(t *testing.T) {
	slow := fixture.Labels("app", "slow")
	in := threeDrains(fourCores("y"), fourCores("z"), appPod("4", "y", "1", slow), appPod("5", "z", "1", slow), fixture.Budget("slow", 1, "app", "slow"))
	due := markUnneeded(in, "a", "b", "y", "z")
	wantStart(t, in, due, 10, 2, "y a z:budget-in-use b:queued")
	wantStart(t, in, due, 10, 1, "a b:queued y:queued z:queued")
}

func TestStartWaitsForAPodThatRunsToCompletion(t *testing.T) {
	in := shrinkInput(fourCores("a"), appPod("job", "a", "1", safeToEvict("on-completion")))
	wantShrink(t, in, "a")
	wantStart(t, in, markUnneeded(in, "a"), 10, 10, "a:on-completion")
}

func TestStartCountsNoPodOntoAnotherUnneededNode(t *testing.T) {
	in := shrinkInput(fourCores("a"), fourCores("b"), appPod("p", "a", "1"))
	markUnneeded(in, "a")
	wantStart(t, in, []string{"a"}, 10, 10, "a")
	markUnneeded(in, "b")
	wantStart(t, in, []string{"a"}, 10, 10, "a:tight-fit")
}

func TestStartLooksAgainAtRulesMinimumsAndZones(t *testing.T) {
	in := threeDrains(appPod("late", "a", "1", unowned))
	in.Groups[0].Spare = 1
	wantStart(t, in, markUnneeded(in, "a", "b", "c"), 10, 10, "b a:no-controller c:group-minimum")

	in = twoZones()
	in.Groups[0].Rebalances = true
	wantStart(t, in, markUnneeded(in, "a1", "a2", "b1"), 2, 2, "a1 b1 a2:queued")
	wantStart(t, in, []string{"a1", "a2"}, 10, 10, "a1 a2:zone-balance")
}

func TestRecheck(t *testing.T) {
	type objects = []runtime.Object
	spent := fixture.Budget("web", 0, "app", "web")
	half := appPod("resident", "fixed", "2")
	stateful := []func(*corev1.Pod){ownedBy("StatefulSet", "db"), deletedAgo(0)}
	for name, test := range map[string]struct {
		with     objects
		headroom []*model.Pod
		evicting bool
		want     KeepCode
	}{
		"still fine":               {with: objects{appPod("p", "a", "2"), half}},
		"a protected pod landed":   {with: objects{appPod("p", "a", "1", safeToEvict("false"))}, want: KeepNotSafeToEvict},
		"a job landed":             {with: objects{appPod("p", "a", "1", safeToEvict("on-completion"))}, want: KeepRunningToEnd},
		"budget spent by others":   {with: objects{appPod("p", "a", "1"), spent}, want: KeepBudget},
		"budget spent by us":       {with: objects{appPod("p", "a", "1"), spent}, evicting: true},
		"room was taken":           {with: objects{appPod("p", "a", "3"), half}, want: KeepNoRoom},
		"room is about to be":      {with: objects{appPod("p", "a", "2"), half, appPod("new", "", "1")}, want: KeepNoRoom},
		"demand came back":         {with: objects{half, appPod("new", "", "3")}, evicting: true, want: KeepPendingPod},
		"demand it cannot serve":   {with: objects{half, appPod("new", "", "5")}},
		"a replacement is refused": {with: objects{half, appPod("old", "a", "3", deletedAgo(0)), appPod("new", "", "3")}, evicting: true, want: KeepPendingPod},
		"headroom needs it":        {with: objects{half}, headroom: headroomOf(1, "3"), want: KeepHeadroom},
		"headroom would be used":   {with: objects{half, appPod("p", "a", "1")}, headroom: headroomOf(1, "2"), want: KeepHeadroom},
		"an evicted pod counts once": {
			with:     objects{spent, appPod("evicted", "a", "2", deletedAgo(0)), appPod("replacement", "fixed", "2"), appPod("next", "a", "2")},
			evicting: true,
		},
		"a stateful pod is replaced later": {with: objects{half, appPod("db-0", "a", "3", stateful...)}, evicting: true, want: KeepNoRoom},
	} {
		in := shrinkInput(append(test.with, fourCores("a", beingRemoved), fourCores("fixed"))...).without([]string{"a"})
		in.Headroom = test.headroom
		var got KeepCode
		if kept := Recheck(in, "a", test.evicting); kept != nil {
			got = kept.Code
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestOfTwoDrainsThatNeedTheSameRoomTheLaterIsGivenUp(t *testing.T) {
	in := shrinkInput(fourCores("a"), fourCores("b"), fourCores("fixed"), appPod("1", "a", "3"), appPod("2", "b", "3")).without([]string{"b", "a"})
	if first, second := Recheck(in, "b", false), Recheck(in, "a", false); first != nil || second == nil {
		t.Errorf("got %v and %v", first, second)
	}
}

func TestOnlyOurOwnCordonWouldBeLiftedForAPendingPod(t *testing.T) {
	for value, needed := range map[string]bool{"true": true, "false": false} {
		marked := func(n *corev1.Node) { n.Annotations = map[string]string{model.CordonAnnotation: value} }
		in := shrinkInput(fourCores("a", beingRemoved, fixture.Cordoned, marked), appPod("p", "", "1")).without([]string{"a"})
		if got := Recheck(in, "a", false); (got != nil) != needed {
			t.Errorf("with %s=%s: got %v", model.CordonAnnotation, value, got)
		}
	}
}
