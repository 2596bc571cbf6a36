package report

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

// listener takes every event as soon as it is due.
type listener struct {
	*Reporter
	mu    sync.Mutex
	heard []*corev1.Event
}

func listen(t *testing.T, c Config) *listener {
	l := &listener{Reporter: quiet(c)}
	go func() {
		for event := l.NextEvent(t.Context()); event != nil; event = l.NextEvent(t.Context()) {
			l.mu.Lock()
			l.heard = append(l.heard, event)
			l.mu.Unlock()
		}
	}()
	return l
}

// during publishes the view anew each second, and returns the events of that time.
func (l *listener) during(d time.Duration, v *control.View, decisions ...control.Decision) []*corev1.Event {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(time.Second) {
		fresh := *v
		fresh.At = time.Now()
		l.Observe(&fresh, decisions, 0)
		decisions = nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	heard := l.heard
	l.heard = nil
	return heard
}

func headlines(events []*corev1.Event) []string {
	var lines []string
	for _, e := range events {
		lines = append(lines, fmt.Sprintf("%s %s %s %s/%s", e.Type, e.Reason, e.InvolvedObject.Kind, e.Namespace, e.InvolvedObject.Name))
	}
	slices.Sort(lines)
	return lines
}

func TestActionsGetClusterAutoscalersReasons(t *testing.T) {
	const status, onNode, onPod = " ConfigMap kube-system/status", " Node default/a", " Pod shop/p-0"
	for _, c := range []struct {
		d    control.Decision
		want []string
	}{
		{control.Decision{Kind: control.ScaledUp}, []string{"Normal ScaledUpGroup" + status, "Normal TriggeredScaleUp" + onPod}},
		{control.Decision{Kind: control.ScaleUpRefused}, []string{"Warning FailedToScaleUpGroup" + status}},
		{control.Decision{Kind: control.LaunchFailed, Cause: model.NoCapacity}, []string{"Warning ScaleUpFailed" + status}},
		{control.Decision{Kind: control.LaunchFailed, Cause: model.TimedOut}, []string{"Warning ScaleUpTimedOut" + status}},
		{control.Decision{Kind: control.WithdrawalFailed}, []string{"Warning FailedToRevertScaleUp" + status}},
		{control.Decision{Kind: control.StrayRemoved}, []string{"Normal DeleteUnregistered" + status}},
		{control.Decision{Kind: control.StrayFailed}, []string{"Warning DeleteUnregisteredFailed" + status}},
		{control.Decision{Kind: control.RemovalStarted}, []string{"Normal ScaleDown" + status, "Normal ScaleDown" + onNode}},
		{control.Decision{Kind: control.Removed, Removal: control.Empty}, []string{"Normal ScaleDown" + onNode, "Normal ScaleDownEmpty" + status}},
		{control.Decision{Kind: control.RemovalAbandoned}, []string{"Normal ClusterAutoscalerCleanup" + onNode}},
		{control.Decision{Kind: control.RemovalFailed}, []string{"Warning ScaleDownFailed" + onNode}},
		{control.Decision{Kind: control.Evicted}, []string{"Normal ScaleDown" + onPod}},
		{control.Decision{Kind: control.EvictionFailed}, []string{"Warning ScaleDownFailed" + onPod}},
		{control.Decision{Kind: control.PodsServed}, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			c.d.Node, c.d.Pods, c.d.Message = node("a"), pods("p", 1), "The reason."
			events := listen(t, testConfig()).during(time.Second, calm(), c.d, c.d)
			if diff := cmp.Diff(c.want, headlines(events)); diff != "" {
				t.Errorf("%s, twice: %s", c.d.Kind, diff)
			}
			for _, e := range events {
				if !strings.HasSuffix(e.Message, "The reason.") || e.Source.Component != "cluster-autoscaler" {
					t.Errorf("%s: got %+v", c.d.Kind, e)
				}
			}
		})
	}
}

func TestConditionsThatBeganOnAStandbyAreTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, v := listen(t, testConfig()), calm()
		v.Leading, v.Healthy, v.AWSFailure = false, false, refusedRole
		v.Needs = []plan.Need{unserved(pods("p", 1), plan.Obstacle{Group: "web", Code: plan.NodeLimit})}
		v.Warnings = []control.Warning{{Object: "priority ConfigMap", Message: "Bad."}, {Object: "group web", Message: "Odd."}}
		if events := l.during(time.Minute, v, control.Decision{Kind: control.ScaledUp}); len(events) > 0 {
			t.Errorf("a standby sent %v", headlines(events))
		}
		v.Leading = true
		events := l.during(time.Minute, v)
		want := []string{
			"Normal NotTriggerScaleUp Pod shop/p-0",
			"Warning AWSAccessFailed ConfigMap kube-system/status",
			"Warning AWSAccessFailed Pod kube-system/self",
			"Warning ClusterUnhealthy ConfigMap kube-system/status",
			"Warning MaxNodesTotalReached ConfigMap kube-system/status",
			"Warning PriorityConfigMapInvalid ConfigMap kube-system/cluster-autoscaler-priority-expander",
		}
		if diff := cmp.Diff(want, headlines(events)); diff != "" {
			t.Fatal(diff)
		}
		if last := events[len(events)-1].Message; !strings.Contains(last, refusedRole.Problem.Error()) {
			t.Errorf("the diagnosis is missing from %q", last)
		}
	})
}

func TestNothingIsToldOfADryRunOrAMomentWithoutAWS(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, dry, failing := listen(t, testConfig()), busy(), calm()
		dry.DryRun, failing.AWSFailure = true, refusedRole
		events := slices.Concat(l.during(time.Minute, dry, control.Decision{Kind: control.ScaledUp}), l.during(2*time.Second, failing), l.during(time.Minute, calm()))
		if len(events) > 0 {
			t.Errorf("got %v", headlines(events))
		}
	})
}

func TestARepeatCountsOnTheSameEventAndNewWordsMakeANewOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, v, waiting := listen(t, testConfig()), calm(), pods("p", 1)
		v.Needs = []plan.Need{unserved(waiting, closed("web", "first"))}
		same := l.during(5*time.Minute+10*time.Second, v)
		if len(same) != 2 || same[0].Name != same[1].Name || same[1].Count != 2 {
			t.Fatalf("got %v", same)
		}
		reworded := calm()
		reworded.Needs = []plan.Need{unserved(waiting, closed("web", "second"))}
		if early := l.during(40*time.Second, reworded); len(early) > 0 {
			t.Errorf("reworded within a minute: %v", early)
		}
		if late := l.during(time.Minute, reworded); len(late) != 1 || late[0].Name == same[0].Name || !strings.Contains(late[0].Message, "second") {
			t.Errorf("got %v", late)
		}
	})
}

func TestACrowdNeitherFloodsTheServerNorDrownsOtherNews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const crowd = 2000
		l, v := listen(t, testConfig()), calm()
		v.Needs = []plan.Need{unserved(pods("crowd", crowd), closed("web", "x")), unserved(pods("lone", 1), closed("web", "y"))}
		events := l.during(20*time.Second, v)
		if len(events) > eventBurst+20*eventsPerSecond || !slices.Contains(headlines(events[:2]), "Normal NotTriggerScaleUp Pod shop/lone-0") {
			t.Errorf("%d events, starting with %v", len(events), headlines(events[:2]))
		}
		news := l.during(time.Second, v, control.Decision{Kind: control.RemovalFailed, Node: node("a")})
		if !slices.Contains(headlines(news), "Warning ScaleDownFailed Node default/a") {
			t.Errorf("the node's event waits behind %v", headlines(news))
		}
		events = slices.Concat(events, news, l.during(7*time.Minute, v))[:crowd+2]
		if distinct := slices.Compact(headlines(events)); len(distinct) != len(events) {
			t.Errorf("%d pods heard twice before all had heard once", len(events)-len(distinct))
		}
	})
}

func TestActionsThatCannotBeToldAreDroppedAndCounted(t *testing.T) {
	r := quiet(testConfig())
	r.Observe(calm(), slices.Repeat([]control.Decision{{Kind: control.Evicted, Pods: pods("p", 2)}}, maxActions+3), 0)
	expectSeries(t, r, "outrigger_events_dropped_total 6")
}

func TestUnservedMessageGathersGroupsAndStaysShort(t *testing.T) {
	need := unserved(nil, closed("a", "dry"), closed("b", "wet"), closed("c", "dry"))
	want := fmt.Sprintf("pod didn't trigger scale-up: a, c: %s; b: %s. To change that: %s", need.Obstacles[0], need.Obstacles[1], need.Obstacles[0].Remedy())
	if got := unservedMessage(&need); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	for i := range 500 {
		need.Obstacles = append(need.Obstacles, closed(fmt.Sprint("g", i), fmt.Sprint("reason ", i)))
	}
	if got := unservedMessage(&need); len(got) > maxMessage || !strings.HasSuffix(got, "has the other groups") {
		t.Errorf("%d bytes: %s", len(got), got)
	}
}

func TestEventsOfLongNamesAreValid(t *testing.T) {
	for _, name := range []string{strings.Repeat("a", 253), strings.Repeat("a", 199) + ".b", strings.Repeat("a", 199) + "-b"} {
		if faults := validation.IsDNS1123Subdomain(eventName(name, telling{first: time.Now()})); len(faults) > 0 {
			t.Error(faults)
		}
	}
}
