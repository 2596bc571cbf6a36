package report

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

const (
	// eventsPerSecond and eventBurst bound the load on the API server, however many pods wait.
	eventsPerSecond = 5
	eventBurst      = 25
	// repeatAfter is how soon an object hears the same again, and rewordAfter how soon a pod hears a
	// new message under the same reason.
	repeatAfter = 5 * time.Minute
	rewordAfter = time.Minute
	// surveyGap is the least time between two searches of the view for conditions.
	surveyGap = time.Second
	// accessGrace keeps quiet about a failure that is over in a moment, as when the sidecar starts second.
	accessGrace = 3 * time.Second
	// maxActions bounds the actions that wait to be told. They are given up after repeatAfter.
	maxActions = 1024
)

// eventQueue decides which event goes next. Notices take turns, one object at a time, so that a crowd of
// pods does not hold up the one pod or node with other news.
type eventQueue struct {
	config  *Config
	view    func() *control.View
	dropped prometheus.Counter
	wake    chan struct{}

	mu      sync.Mutex
	actions []notice

	// The rest belongs to the goroutine that calls next.
	limiter    *rate.Limiter
	conditions []notice
	surveyed   *control.View
	surveyedAt time.Time
	// messages saves wording a plan anew for as long as views share it.
	messages map[*plan.Need]string
	// awsFailedAt is the first of the unbroken run of surveys that found AWS out of reach.
	awsFailedAt time.Time
	told        map[topic]telling
	turn        int
}

// topic is what an event is counted as a repeat of. A condition has one topic for each object and
// reason. An action has one for each message too, since each is about another node or group.
type topic struct{ namespace, name, uid, reason, message string }

// telling is the last event on a topic.
type telling struct {
	message     string
	first, last time.Time
	// serial tells apart the names of events that are made in the same instant.
	serial int
	count  int32
}

func newEventQueue(config *Config, view func() *control.View, dropped prometheus.Counter) *eventQueue {
	return &eventQueue{
		config: config, view: view, dropped: dropped, wake: make(chan struct{}, 1),
		limiter: rate.NewLimiter(eventsPerSecond, eventBurst), told: map[topic]telling{},
	}
}

// NextEvent waits until an event is due and the rate allows it, and returns nil when ctx ends. It gives
// none on a standby or in a dry run. An event whose Count is above one repeats the one of the same name.
// An object's UID is empty where the controller does not know it.
func (r *Reporter) NextEvent(ctx context.Context) *corev1.Event {
	q := r.events
	if q.limiter.Wait(ctx) != nil {
		return nil
	}
	for {
		if event := q.next(time.Now()); event != nil {
			return event
		}
		var survey <-chan time.Time
		if v := q.view(); v != q.surveyed && acting(v) {
			survey = time.After(time.Until(q.surveyedAt.Add(surveyGap)))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-q.wake:
		case <-survey:
		}
	}
}

func (q *eventQueue) add(view *control.View, decisions []control.Decision) {
	fresh := notices{config: q.config, at: view.At}
	for i := range decisions {
		fresh.action(&decisions[i])
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.actions = append(q.actions, fresh.all...)
	for len(q.actions) > maxActions {
		q.dropped.Add(float64(max(len(q.actions[0].pods), 1)))
		q.actions = q.actions[1:]
	}
	signal(q.wake)
}

func (q *eventQueue) next(now time.Time) *corev1.Event {
	view := q.view()
	if !acting(view) {
		q.conditions = nil
		return nil
	}
	if view != q.surveyed && now.Sub(q.surveyedAt) >= surveyGap {
		q.survey(view, now)
	}
	for {
		n, ok := q.take(now)
		if !ok {
			return nil
		}
		if event := q.tell(n, now); event != nil {
			return event
		}
	}
}

// take returns a notice for a single object, from the actions and the conditions in turn.
func (q *eventQueue) take(now time.Time) (notice, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.actions) > 0 && now.Sub(q.actions[0].at) > repeatAfter {
		q.dropped.Add(float64(max(len(q.actions[0].pods), 1)))
		q.actions = q.actions[1:]
	}
	q.turn++
	from := &q.actions
	if len(q.actions) == 0 || len(q.conditions) > 0 && q.turn%2 == 0 {
		from = &q.conditions
	}
	if len(*from) == 0 {
		// Letting go of the arrays frees the pods that they point at.
		q.actions, q.conditions = nil, nil
		return notice{}, false
	}
	n := (*from)[0]
	*from = (*from)[1:]
	if len(n.pods) > 1 {
		rest := n
		rest.pods, n.pods = n.pods[1:], n.pods[:1]
		*from = append(*from, rest)
	}
	return n, true
}

// survey replaces the waiting conditions by those of the view.
func (q *eventQueue) survey(view *control.View, now time.Time) {
	q.surveyed, q.surveyedAt = view, now
	maps.DeleteFunc(q.told, func(about topic, t telling) bool {
		// A condition is remembered for as long as the API server keeps its event, so that repeats add to that one.
		return about.message != "" && now.Sub(t.last) > repeatAfter || now.Sub(t.last) > time.Hour
	})
	if view.AWSFailure == nil {
		q.awsFailedAt = time.Time{}
	} else if q.awsFailedAt.IsZero() {
		q.awsFailedAt = now
	}
	found := notices{config: q.config, at: now, lasting: true}
	found.conditions(view, view.AWSFailure != nil && now.Sub(q.awsFailedAt) >= accessGrace)
	q.conditions = append(found.all, q.unservedNotices(view.Needs, now)...)
}

const notTriggered = "NotTriggerScaleUp"

// unservedNotices tells pods why nothing is bought for them. Nobody hears twice while somebody has not heard at all.
func (q *eventQueue) unservedNotices(needs []plan.Need, now time.Time) []notice {
	firsts, repeats := notices{at: now, lasting: true}, notices{at: now, lasting: true}
	messages := map[*plan.Need]string{}
	for i := range needs {
		need := &needs[i]
		if need.Outcome != plan.Unserved || need.Headroom {
			continue
		}
		message, worded := q.messages[need]
		if !worded {
			message = unservedMessage(need)
		}
		messages[need] = message
		untold, told := q.duePods(need.Pods, message, now)
		firsts.toPods(untold, normal, notTriggered, message)
		repeats.toPods(told, normal, notTriggered, message)
	}
	if q.messages = messages; len(firsts.all) > 0 {
		return firsts.all
	}
	return repeats.all
}

// duePods picks the pods that have never heard why they are unserved, and those that may hear again,
// the longest wait first.
func (q *eventQueue) duePods(pods []*model.Pod, message string, now time.Time) (untold, told []*model.Pod) {
	last := map[*model.Pod]time.Time{}
	for _, pod := range pods {
		t, known := q.told[topic{namespace: pod.Namespace, name: pod.Name, uid: pod.UID, reason: notTriggered}]
		if !known {
			untold = append(untold, pod)
		} else if t.due(message, now) {
			told, last[pod] = append(told, pod), t.last
		}
	}
	slices.SortFunc(told, func(a, b *model.Pod) int { return last[a].Compare(last[b]) })
	return untold, told
}

func (t telling) due(message string, now time.Time) bool {
	waited := now.Sub(t.last)
	return waited >= repeatAfter || waited >= rewordAfter && message != t.message
}

// tell makes the event for a notice to one object, or returns nil if that object has heard it too recently.
func (q *eventQueue) tell(n notice, now time.Time) *corev1.Event {
	if len(n.pods) > 0 {
		n.object = reference("Pod", n.pods[0].Namespace, n.pods[0].Name, n.pods[0].UID)
	}
	about := topic{namespace: n.object.Namespace, name: n.object.Name, uid: string(n.object.UID), reason: n.reason}
	if !n.lasting {
		about.message = n.message
	}
	t, known := q.told[about]
	if known && !t.due(n.message, now) {
		return nil
	}
	if !known || t.message != n.message {
		t = telling{message: n.message, first: now, serial: q.turn}
	}
	t.last, t.count = now, t.count+1
	q.told[about] = t
	return newEvent(n, t)
}

func reference(kind, namespace, name, uid string) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: kind, Namespace: namespace, Name: name, UID: types.UID(uid)}
}

func newEvent(n notice, t telling) *corev1.Event {
	const component = "cluster-autoscaler"
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: n.object.Namespace, Name: eventName(n.object.Name, t)},
		InvolvedObject: n.object, Type: corev1.EventTypeNormal, Reason: n.reason, Message: shorten(n.message, maxMessage),
		Source: corev1.EventSource{Component: component}, ReportingController: component,
		FirstTimestamp: metav1.NewTime(t.first), LastTimestamp: metav1.NewTime(t.last), Count: t.count,
	}
	if n.warning {
		event.Type = corev1.EventTypeWarning
	}
	if event.Namespace == "" {
		event.Namespace = metav1.NamespaceDefault
	}
	return event
}

func eventName(object string, t telling) string {
	// An object's name may already be as long as an event's can be.
	const longestStem = 200
	return fmt.Sprintf("%s.%x", strings.TrimRight(object[:min(len(object), longestStem)], ".-"), t.first.UnixNano()+int64(t.serial))
}
