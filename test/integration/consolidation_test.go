//go:build integration

package integration

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/test/fakeaws"
	"github.com/outrigger-autoscaler/outrigger/test/stack"
)

func TestAnOversizedNodeIsReplacedOnlyOnRequestAndNeverSwappedBack(t *testing.T) {
	big := fakeaws.Group{Name: "big", InstanceType: "m5.4xlarge", Max: 5, Desired: 1}
	small := fakeaws.Group{Name: "small", InstanceType: "m5.large", Max: 5}
	w := newWorld(t, stack.Options{Boot: 2 * time.Second}, big, small)
	web := stack.Workload{Name: "web", Replicas: 1, CPU: "1"}
	w.deploy(web)
	w.run(web)
	flags := append([]string{"--scan-interval=500ms", "--leader-elect=false"}, quickScaleDown...)

	off := w.start("off", flags...)
	w.eventually("the possible saving shows", func() bool {
		_, metrics := get(off.Metrics, "/metrics")
		return strings.Contains(metrics, `possible_saving_per_hour{currency="USD"} 0.67`)
	})
	w.boughtExactly("small", 0)
	off.Kill()

	changes := w.replay()
	w.start("on", append(flags, "--consolidation")...)
	w.awaitDesired("big", 0)
	w.settle(1, web)
	changes(func(pod *corev1.Pod, _ map[string]*corev1.Pod) {
		for _, condition := range pod.Status.Conditions {
			if condition.Reason == corev1.PodReasonUnschedulable {
				t.Errorf("pod %s had to wait for a node", pod.Name)
			}
		}
	})
	time.Sleep(5 * time.Second) // five unneeded periods
	w.boughtExactly("small", 1)
	w.boughtExactly("big", 0)
}
