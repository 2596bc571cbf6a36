package kube

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

func TestLiftingTheMarksLeavesTheNodeAsItWas(t *testing.T) {
	for name, cordoned := range map[string]bool{"open": false, "cordoned by someone else": true} {
		t.Run(name, func(t *testing.T) {
			original := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: cordoned, Taints: []corev1.Taint{{Key: "team", Effect: corev1.TaintEffectNoSchedule}}}}
			node := original.DeepCopy()
			for range 2 { // a new leader writes the taint again
				mark(node, control.Marks{Unneeded: 100, Removing: 200}, true)
			}
			want := append(original.DeepCopy().Spec.Taints,
				corev1.Taint{Key: model.UnneededTaint, Value: "100", Effect: corev1.TaintEffectPreferNoSchedule},
				corev1.Taint{Key: model.RemovalTaint, Value: "200", Effect: corev1.TaintEffectNoSchedule})
			if diff := cmp.Diff(corev1.NodeSpec{Unschedulable: true, Taints: want}, node.Spec); diff != "" {
				t.Errorf("marked (-want +got):\n%s", diff)
			}
			mark(node, control.Marks{}, true)
			if diff := cmp.Diff(original, node, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("lifted (-want +got):\n%s", diff)
			}
		})
	}
}

func TestACordonIsLiftedWithClusterAutoscalersTaintOnlyIfItCordons(t *testing.T) {
	for _, cordons := range []bool{true, false} {
		node := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true, Taints: []corev1.Taint{{Key: model.RemovalTaint, Value: "1"}}}}
		mark(node, control.Marks{Removing: 1}, cordons)
		mark(node, control.Marks{}, cordons)
		if node.Spec.Unschedulable == cordons || len(node.Spec.Taints) > 0 {
			t.Errorf("with cordoning %v the node is left as %+v", cordons, node.Spec)
		}
	}
}

func TestTheSoftTaintLeavesACordonAlone(t *testing.T) {
	node := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true}}
	mark(node, control.Marks{Unneeded: 1}, true)
	mark(node, control.Marks{}, true)
	if !node.Spec.Unschedulable {
		t.Error("the cordon was lifted")
	}
}
