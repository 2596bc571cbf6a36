package plan

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/test/fixture"
)

func TestPodsThatKeepTheirNode(t *testing.T) {
	type options = []func(*corev1.Pod)
	scratch := func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	}
	system := func(pod *corev1.Pod) { pod.Namespace = "kube-system"; ownedBy("Job", "dns")(pod) }
	anywhere := func(pod *corev1.Pod) {
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	gang := func(pod *corev1.Pod) {
		pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: new("gang")}
	}
	budget := func(name string, allowed int) runtime.Object { return fixture.Budget(name, allowed, "app", "web") }
	barelyMet := fixture.Budget("b", 0, "app", "web")
	barelyMet.Status.CurrentHealthy, barelyMet.Status.DesiredHealthy = 2, 2
	readiness := func(status corev1.ConditionStatus) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: status}}
		}
	}
	systemBudget := fixture.Budget("kube-system/dns", 1, "app", "web")
	for name, test := range map[string]struct {
		pod    options
		with   []runtime.Object
		config func(*Config)
		want   KeepCode
		words  string
	}{
		"replica":                    {},
		"mirror":                     {pod: options{unowned, asMirror, scratch}},
		"stuck terminating":          {pod: options{unowned, deletedAgo(time.Hour)}},
		"still terminating":          {pod: options{safeToEvict("false"), deletedAgo(0)}, want: KeepNotSafeToEvict},
		"controller gone":            {pod: options{ownedBy("ReplicaSet", "old"), safeToEvict("true")}, want: KeepControllerGone, words: "ReplicaSet old"},
		"controller not checked":     {pod: options{ownedBy("ReplicaSet", "old")}, config: func(c *Config) { c.SkipCustomControllerPods = false }},
		"few replicas":               {config: func(c *Config) { c.MinReplicaCount = 4 }, want: KeepFewReplicas, words: "3 replicas are fewer than the minimum of 4"},
		"enough replicas":            {config: func(c *Config) { c.MinReplicaCount = 3 }},
		"daemon":                     {pod: options{asDaemon, scratch, safeToEvict("false")}},
		"expendable":                 {pod: options{unowned, fixture.Priority(-11)}},
		"at the cutoff":              {pod: options{unowned, fixture.Priority(-10)}, want: KeepBarePod},
		"bare":                       {pod: options{unowned}, want: KeepBarePod, words: "pod default/p has no controller"},
		"bare but safe":              {pod: options{unowned, scratch, safeToEvict("true")}},
		"bare until complete":        {pod: options{unowned, safeToEvict("on-completion")}},
		"custom controller":          {pod: options{ownedBy("Rollout", "r")}, want: KeepCustomController, words: "Rollout"},
		"custom but allowed":         {pod: options{ownedBy("Rollout", "r")}, config: func(c *Config) { c.SkipCustomControllerPods = false }},
		"not safe":                   {pod: options{safeToEvict("false")}, want: KeepNotSafeToEvict},
		"local data":                 {pod: options{scratch}, want: KeepLocalStorage, words: "volume scratch"},
		"local data given up":        {pod: options{scratch, fixture.Annotated(annotationPrefix+"safe-to-evict-local-volumes", "scratch")}},
		"local data allowed":         {pod: options{scratch}, config: func(c *Config) { c.SkipLocalStorage = false }},
		"young system pod":           {pod: options{system, createdAgo(time.Minute)}, want: KeepSystemPod},
		"system pod with budget":     {pod: options{system, createdAgo(time.Minute)}, with: []runtime.Object{systemBudget}},
		"system pods allowed":        {pod: options{system, createdAgo(time.Minute)}, config: func(c *Config) { c.SkipSystemPods = false }},
		"old system pod":             {pod: options{system}},
		"old system, not safe":       {pod: options{system, safeToEvict("false")}, want: KeepNotSafeToEvict},
		"old system, local data":     {pod: options{system, scratch}, want: KeepLocalStorage},
		"budget spent":               {with: []runtime.Object{budget("b", 0)}, want: KeepBudget, words: "budget default/b"},
		"budget spent, but safe":     {pod: options{safeToEvict("true")}, with: []runtime.Object{budget("b", 0)}, want: KeepBudget},
		"budget of an expendable":    {pod: options{fixture.Priority(-11)}, with: []runtime.Object{budget("b", 0)}, want: KeepBudget},
		"budget of a daemon":         {pod: options{asDaemon}, with: []runtime.Object{budget("b", 0)}},
		"budget met without it":      {pod: options{readiness(corev1.ConditionFalse)}, with: []runtime.Object{barelyMet}},
		"budget met with it":         {pod: options{readiness(corev1.ConditionTrue)}, with: []runtime.Object{barelyMet}, want: KeepBudget},
		"budget left":                {with: []runtime.Object{budget("b", 1)}},
		"two budgets":                {with: []runtime.Object{budget("b", 1), budget("c", 1)}, want: KeepManyBudgets, words: "b, c"},
		"tolerates all":              {pod: options{anywhere}, want: KeepComesBack},
		"tolerates all, with a port": {pod: options{anywhere, fixture.HostPort(80)}},
		"tolerates one":              {pod: options{fixture.Tolerates("gpu")}},
		"unmodelled":                 {pod: options{gang, safeToEvict("true")}, want: KeepUnmodelled},
	} {
		t.Run(name, func(t *testing.T) {
			in := shrinkInput(append(test.with, fourCores("n"), fourCores("fixed"), appPod("p", "n", "1", test.pod...))...)
			in.Cluster.Apply(model.Relist[*model.ReplicaSet]{Records: []*model.ReplicaSet{{Key: model.Key{Namespace: "default", Name: "web"}, Replicas: 3}}})
			in.Cluster.Apply(model.Relist[*model.Job]{Records: []*model.Job{{Key: model.Key{Namespace: "kube-system", Name: "dns"}}}})
			if test.config != nil {
				test.config(in.Config)
			}
			if test.want == "" {
				wantShrink(t, in, "n")
				return
			}
			kept := wantShrink(t, in, "n:"+string(test.want)).Kept[0]
			wantWords(t, kept.String(), "/p", test.words)
		})
	}
}

func TestAKeptNodeSaysWhenItsLastBlockerLapses(t *testing.T) {
	system := func(name string, age time.Duration) *corev1.Pod {
		return appPod("kube-system/"+name, "n", "100m", createdAgo(age))
	}
	in := shrinkInput(fourCores("n"), fourCores("fixed"), fixture.ReplicaSet("kube-system/web", 2), system("a", 50*time.Minute), system("b", 20*time.Minute))
	if kept := wantShrink(t, in, "n:system-pod").Kept[0]; kept.Pod.Name != "b" || !kept.Until.Equal(shrinkNow.Add(40*time.Minute)) {
		t.Errorf("kept by %s until %v", kept.Pod.Name, kept.Until)
	}
	in.Now = shrinkNow.Add(40 * time.Minute)
	wantShrink(t, in, "n")
}

func TestEvictionsLeaveOutWhatCannotBeEvicted(t *testing.T) {
	in := shrinkInput(fourCores("n"), appPod("app", "n", "1m"), appPod("ending", "n", "1m", deletedAgo(0)), appPod("stuck", "n", "1m", deletedAgo(time.Hour)),
		appPod("static", "n", "1m", asMirror), appPod("dns", "n", "1m", asDaemon), appPod("filler", "n", "1m", fixture.Priority(-20)))
	applications, daemons, expendables := Evictions(in, in.Cluster.PodsOn("n"))
	var words []string
	for _, pods := range [][]*model.Pod{applications, daemons, expendables} {
		for _, pod := range pods {
			words = append(words, pod.Name)
		}
		words = append(words, "/")
	}
	if got, want := strings.Join(words, " "), "app ending / dns / filler /"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
