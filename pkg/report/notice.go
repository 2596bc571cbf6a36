package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

// maxMessage is the most bytes in an event's message.
const maxMessage = 2048

// notice is an event yet to be sent, to one object or to each of many pods.
type notice struct {
	object          corev1.ObjectReference
	pods            []*model.Pod
	warning         bool
	reason, message string
	at              time.Time
	// lasting is true of a condition, whose message may drift while it stays the same news.
	lasting bool
}

// notices gathers what is to be said, and knows the objects to say it to.
type notices struct {
	config  *Config
	at      time.Time
	lasting bool
	all     []notice
}

// The types of event.
const (
	normal  = false
	warning = true
)

func (n *notices) to(object corev1.ObjectReference, warning bool, reason, message string) {
	n.all = append(n.all, notice{object: object, warning: warning, reason: reason, message: message, at: n.at, lasting: n.lasting})
}

func (n *notices) toPods(pods []*model.Pod, warning bool, reason, message string) {
	if len(pods) > 0 {
		n.all = append(n.all, notice{pods: pods, warning: warning, reason: reason, message: message, at: n.at, lasting: n.lasting})
	}
}

func (n *notices) toNode(node *model.Node, warning bool, reason, message string) {
	if node != nil {
		n.to(reference("Node", "", node.Name, node.UID), warning, reason, message)
	}
}

func (n *notices) toStatus(warning bool, reason, message string) {
	if n.config.WriteStatus {
		n.to(reference("ConfigMap", n.config.Namespace, n.config.StatusConfigMap, ""), warning, reason, message)
	}
}

// toOperator also tells the autoscaler's own pod, which is where people look first.
func (n *notices) toOperator(warning bool, reason, message string) {
	n.toStatus(warning, reason, message)
	if self := n.config.Control.Self; self.Name != "" {
		n.to(reference("Pod", self.Namespace, self.Name, ""), warning, reason, message)
	}
}

// action gives a decision the events that Cluster Autoscaler would, and one of its own where that has none.
func (n *notices) action(d *control.Decision) {
	switch d.Kind {
	case control.ScaledUp:
		n.toStatus(normal, "ScaledUpGroup", d.Message)
		n.toPods(d.Pods, normal, "TriggeredScaleUp", "pod triggered scale-up: "+d.Message)
	case control.ScaleUpRefused:
		n.toStatus(warning, "FailedToScaleUpGroup", d.Message)
	case control.LaunchFailed:
		if failureReason(d.Cause) == timeout {
			n.toStatus(warning, "ScaleUpTimedOut", d.Message)
		} else {
			n.toStatus(warning, "ScaleUpFailed", d.Message)
		}
	case control.Withdrew:
		n.toStatus(normal, "ScaleUpWithdrawn", d.Message)
	case control.WithdrawalFailed:
		n.toStatus(warning, "FailedToRevertScaleUp", d.Message)
	case control.StrayRemoved:
		n.toStatus(normal, "DeleteUnregistered", d.Message)
	case control.StrayFailed:
		n.toStatus(warning, "DeleteUnregisteredFailed", d.Message)
	case control.SwapStarted, control.SwapEnded:
		n.toStatus(normal, "Consolidation", d.Message)
	case control.AccessRestored:
		n.toOperator(normal, "AWSAccessRestored", d.Message)
	default:
		n.removal(d)
	}
}

func (n *notices) removal(d *control.Decision) {
	switch d.Kind {
	case control.RemovalStarted, control.Removed:
		n.toNode(d.Node, normal, "ScaleDown", d.Message)
		if d.Removal == control.Empty {
			n.toStatus(normal, "ScaleDownEmpty", d.Message)
		} else {
			n.toStatus(normal, "ScaleDown", d.Message)
		}
	case control.RemovalAdopted:
		n.toNode(d.Node, normal, "ScaleDown", d.Message)
	case control.RemovalAbandoned:
		n.toNode(d.Node, normal, "ClusterAutoscalerCleanup", d.Message)
	case control.RemovalFailed:
		n.toNode(d.Node, warning, "ScaleDownFailed", d.Message)
	case control.Evicted:
		n.toPods(d.Pods, normal, "ScaleDown", "deleting pod for node scale down: "+d.Message)
	case control.EvictionFailed:
		n.toPods(d.Pods, warning, "ScaleDownFailed", "failed to delete pod for ScaleDown: "+d.Message)
	default:
	}
}

// conditions tells of what lasts. It reads the view and not the decisions, since a condition may have
// begun while this replica was a standby, and must be told again before its event expires.
func (n *notices) conditions(v *control.View, awsLost bool) {
	if awsLost {
		n.toOperator(warning, "AWSAccessFailed", Halted(v))
	}
	if v.Waiting == "" && !v.Healthy {
		n.toStatus(warning, "ClusterUnhealthy", "Cluster is unhealthy: "+unhealthyMessage)
	}
	if heldBy(v.Needs, plan.NodeLimit) {
		n.toStatus(warning, "MaxNodesTotalReached", fmt.Sprintf("Max total nodes in cluster reached: %d", n.config.Control.Plan.Limits.Nodes))
	}
	for _, w := range v.Warnings {
		if reason := priorityReasons[w.Object]; reason != "" {
			n.to(reference("ConfigMap", n.config.Namespace, model.PriorityConfigMap, ""), warning, reason, w.Message)
		}
	}
}

// priorityReasons is by the object of a warning.
var priorityReasons = map[string]string{"priority ConfigMap": "PriorityConfigMapInvalid", "priority expander": "PriorityConfigMapNotMatchedGroup"}

// unservedMessage gives each group's reason, and the remedies if there is room for them.
func unservedMessage(need *plan.Need) string {
	const opening, closing = "pod didn't trigger scale-up: ", "; `autoscaler explain pod` has the other groups"
	refusals := Refusals(need.Obstacles)
	if len(refusals) == 0 {
		return opening + "no group is managed"
	}
	var reasons, remedies []string
	length := len(opening) + len(closing)
	for _, r := range refusals {
		reason := strings.TrimPrefix(List(r.Groups)+": "+r.Reason, ": ")
		if length += len(reason) + len("; "); length > maxMessage && len(reasons) > 0 {
			return opening + strings.Join(reasons, "; ") + closing
		}
		reasons = append(reasons, reason)
		if r.Remedy != "" && !slices.Contains(remedies, r.Remedy) {
			remedies = append(remedies, r.Remedy)
		}
	}
	message := opening + strings.Join(reasons, "; ")
	if need.Omitted > 0 {
		message += fmt.Sprintf("; and %d other groups", need.Omitted)
	}
	if full := message + ". To change that: " + strings.Join(remedies, "; or "); len(remedies) > 0 && len(full) <= maxMessage {
		return full
	}
	return message
}
