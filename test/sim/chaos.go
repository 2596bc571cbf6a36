package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

const (
	chaosLasts = 6 * time.Minute
	// brokenLeft is how many broken instances outlast the faults: few enough to keep the health gate open.
	brokenLeft = 2
	// shortTimers lets a few simulated minutes hold whole cycles of growth, backoff and removal.
	shortTimers = "--scale-down-unneeded-time=40s --scale-down-unready-time=90s --scale-down-delay-after-failure=30s " +
		"--max-node-provision-time=3m --max-node-startup-time=3m --initial-node-group-backoff-duration=45s --max-node-group-backoff-duration=3m"
)

// Explore makes up a world from the seed, puts it through a time of load and faults, and lets it settle.
func Explore(seed uint64, tamper Tamper, trace io.Writer) *World {
	s := invent(seed)
	s.Tamper, s.Trace = tamper, trace
	w := New(s)
	if w.chance(0.1) {
		w.AddForeignNode("fargate")
	}
	w.pickWeather()
	// Each run draws on a few kinds of mishap only, so that some runs go deep into each.
	mishaps := []func(){w.burst, w.burst, w.lull}
	for _, mishap := range w.mishaps() {
		if w.chance(0.3) {
			mishaps = append(mishaps, mishap)
		}
	}
	for range 4 + w.random.IntN(12) {
		mishap := pick(w.random, mishaps...)
		w.Run(w.between(0, chaosLasts/8))
		// Half of them strike while a write is in flight or just after, where the races are.
		if w.Violation() != nil {
			return w
		}
		if w.chance(0.5) {
			w.atNextWrite(mishap)
		} else {
			mishap()
		}
	}
	w.Run(2*time.Minute + time.Second)
	if w.Violation() == nil {
		w.heal()
		w.Settle()
	}
	return w
}

// pickWeather gives some runs faults from the start, so that most mishaps meet them.
func (w *World) pickWeather() {
	if w.chance(0.5) {
		w.Faults = Faults{
			ReadLag: pick(w.random, 0, time.Second, maxReadLag), WatchLag: pick(w.random, 0, 0, 2*time.Second, maxWatchLag),
			LostReplies: pick(w.random, 0, 0, 0.1), LostRequests: pick(w.random, 0, 0, 0.1), Throttled: pick(w.random, 0, 0, 0.1),
		}
		w.logf("fault: from the start, %+v", w.Faults)
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func invent(seed uint64) Scenario {
	random := rand.New(rand.NewPCG(seed, 2))
	s := Scenario{Seed: seed, Standby: random.IntN(5) == 0}
	flags := []string{shortTimers, pick(random, "--scale-down-delay-after-add=0s", "--scale-down-delay-after-add=1m")}
	for _, flag := range []string{
		"--withdraw-with-scale-in-protection", "--consolidation", "--balance-similar-node-groups", "--max-drain-parallelism=3",
		"--scale-down-delay-type-local", "--enforce-node-group-min-size", "--max-nodes-total=9", "--cordon-node-before-terminating=false",
		pick(random, "--expander=least-waste", "--expander=price", "--expander=random"),
	} {
		if random.IntN(4) == 0 {
			flags = append(flags, flag)
		}
	}
	if s.Flags = strings.Join(flags, " "); random.IntN(20) == 0 {
		s.Shadow = s.Flags + " --dry-run"
	}
	for i := range 1 + random.IntN(3) {
		s.Groups = append(s.Groups, inventGroup(random, string(rune('a'+i))))
	}
	for i := range 1 + random.IntN(3) {
		s.Workloads = append(s.Workloads, inventWorkload(random, string(rune('x'+i)), pick(random, s.Groups...)))
	}
	if random.IntN(3) == 0 {
		s.Workloads = slices.Insert(s.Workloads, 0, Workload{Name: "agent", Daemon: true, MilliCPU: 100, MemoryMiB: 128})
	}
	return s
}

func inventGroup(random *rand.Rand, name string) Group {
	g := Group{
		Name: name, Type: pick(random, "m5.large", "m5.large", "m5.xlarge", "c5.xlarge", "r5.large", "m5.2xlarge"),
		Zones: pick(random, "a", "a", "b", "ab"), Min: pick(random, 0, 0, 1), Max: pick(random, 3, 6, 10), Nodes: random.IntN(3),
		Spot: random.IntN(4) == 0, Boot: pick(random, 20*time.Second, 40*time.Second, 70*time.Second),
	}
	g.Nodes = max(g.Nodes, g.Min)
	switch random.IntN(16) {
	case 0, 1:
		g.Pool = name
	case 2:
		g.Pool, g.Taint = name, "dedicated"
	case 3:
		g.Pool, g.Untagged = name, true
	case 4:
		g.StartupTaint, g.Warmup = pick(random, "node.cilium.io/agent-not-ready", "example.com/warming"), time.Minute
	case 5:
		g.Type, g.Warmup = "g4dn.xlarge", time.Minute
	case 6:
		g.Weight = 2
	case 7:
		g.MaxPods = 3
	case 8:
		g.Unreadable = true
	case 9:
		g.Warm = 1
	}
	return g
}

func inventWorkload(random *rand.Rand, name string, home Group) Workload {
	s := Workload{
		Name: name, Replicas: random.IntN(5), MilliCPU: pick[int64](random, 200, 500, 900, 1500, 3000), MemoryMiB: pick[int64](random, 256, 1024, 3000),
		MaxUnavailable: pick(random, 0, 0, 1, 2), Startup: pick(random, 0, 0, 20*time.Second), Shutdown: pick(random, 0, 0, 5*time.Second, 45*time.Second),
		Pool: pick(random, "", home.Pool), Tolerates: home.Taint,
	}
	switch random.IntN(10) {
	case 0:
		s.Apart = true
	case 1:
		s.Spread = true
	case 2:
		s.Pinned = true
	case 3, 4:
		s.GPUs = int64(launchTypes()[home.Type].GPU.Count)
	}
	return s
}

func (w *World) mishaps() []func() {
	return []func(){
		func() { w.lull(); w.atNextWrite(w.resizeBack) },
		w.rollout, w.stockOut, w.stockOut, w.spotLoss, w.outsideResize, w.badImage, w.kubeletHang, w.cordon, w.pause, w.update, w.newMinimum, w.newType,
		func() { w.Crash(pick(w.random, 0, time.Second, 20*time.Second)) },
		func() { w.Crash(0); w.Forget() },
		func() { w.burst(); w.atNextWrite(func() { w.Crash(0); pick(w.random, w.burst, w.lull, w.rollout)() }) },
		func() { w.lull(); w.atNextWrite(func() { w.LoseLease(0); w.burst() }) },
		func() { w.LoseLease(w.between(0, 15*time.Second)) },
		func() {
			w.SetAPIDown(true)
			w.After(w.between(time.Second, time.Minute), func() { w.SetAPIDown(false) })
		},
		func() { fault(w, "throttled", &w.Faults.Throttled, 0.5) },
		func() { fault(w, "lost requests", &w.Faults.LostRequests, 0.3) },
		func() { fault(w, "lost replies", &w.Faults.LostReplies, 0.3) },
		func() { fault(w, "expired credentials", &w.Faults.Expired, true) },
		func() { fault(w, "terminations denied", &w.Faults.CannotTerminate, true) },
		func() { fault(w, "read lag", &w.Faults.ReadLag, w.between(0, maxReadLag)) },
		func() { fault(w, "watch lag", &w.Faults.WatchLag, w.between(0, maxWatchLag)) },
		func() { fault(w, "bind lag", &w.Faults.BindLag, 3*time.Second) },
	}
}

// atNextWrite waits a minute at most for a write of some kind, and strikes as it is in flight or just after.
func (w *World) atNextWrite(mishap func()) {
	before, toGroup := w.judge.wrote, w.chance(0.5)
	w.RunUntil(time.Minute, func() bool { return w.judge.wrote != before && (!toGroup || groupWritten(w.judge.wrote) != "") })
	if w.Run(w.between(0, 100*time.Millisecond)); w.Violation() == nil {
		mishap()
	}
}

// forAWhile undoes a mishap within two minutes.
func (w *World) forAWhile(undo func()) { w.After(w.between(5*time.Second, 2*time.Minute), undo) }

func fault[T any](w *World, name string, field *T, value T) {
	w.logf("fault: %s = %v", name, value)
	*field = value
	w.forAWhile(func() {
		var none T
		w.logf("fault: %s ends", name)
		*field = none
	})
}

func (w *World) anyApp() *App {
	return pick(w.random, slices.DeleteFunc(slices.Clone(w.apps), func(a *App) bool { return a.Daemon })...)
}

func (w *World) anyGroup() *ASG { return pick(w.random, w.groups...) }

func (w *World) burst() {
	a := w.anyApp()
	a.Scale(min(a.Replicas+1+w.random.IntN(6), 14))
}

func (w *World) lull() {
	a := w.anyApp()
	a.Scale(w.random.IntN(a.Replicas/2 + 1))
}

func (w *World) rollout() { w.anyApp().Roll(w.between(0, 8*time.Second)) }

func (w *World) stockOut() {
	g := w.anyGroup()
	g.SetShortage(&Shortage{
		Cause: pick(w.random, model.NoCapacity, model.NoCapacity, model.OverQuota, model.SubnetFull, model.BadTemplate, ""),
		Left:  pick(w.random, 0, 0, 1, 2), Racing: w.chance(0.3),
	})
	w.After(w.between(10*time.Second, chaosLasts), func() { g.SetShortage(nil) })
	w.burst()
}

func (w *World) spotLoss() {
	if g := w.anyGroup(); len(g.instances) > 0 {
		g.Reclaim(w.random.IntN(len(g.instances)), pick(w.random, 0, 2*time.Minute))
	}
}

func (w *World) outsideResize() {
	g := w.anyGroup()
	g.Resize(min(max(g.Size()+g.Owed()+pick(w.random, -2, -1, 1, 2), g.Min), g.Max))
}

// resizeBack returns a group to its size before the last change, which is what a trailing read would show.
func (w *World) resizeBack() {
	g := w.anyGroup()
	for _, s := range slices.Backward(g.history) {
		if s.group.Desired != g.desired {
			g.Resize(max(s.group.Desired/g.Weight, g.Min))
			return
		}
	}
}

func (w *World) newMinimum() { w.anyGroup().SetMin(w.random.IntN(3)) }

func (w *World) newType() { w.anyGroup().SetType(pick(w.random, "m5.large", "m5.xlarge")) }

func (w *World) badImage() {
	g := w.anyGroup()
	fault(w, "defect of "+g.Name, &g.Defect, pick(w.random, NeverJoins, NeverReady))
	w.burst()
}

func (w *World) update() {
	g := w.anyGroup()
	fault(w, "update of "+g.Name, &g.Updating, true)
}

func (w *World) workingNode(do func(*node)) {
	if working := slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { return !n.alive() || n.warming || n.instance == nil }); len(working) > 0 {
		do(pick(w.random, working...))
	}
}

func (w *World) kubeletHang() {
	w.workingNode(func(n *node) {
		w.logf("fault: the kubelet of %s hangs", n.name)
		if n.silence(); w.chance(0.5) {
			w.forAWhile(n.instance.repair)
		}
	})
}

func (w *World) cordon() {
	w.workingNode(func(n *node) {
		w.logf("operator: cordons %s", n.name)
		n.change(func() { n.cordoned = !n.ourCordon })
		w.forAWhile(func() { n.change(func() { n.cordoned = false }) })
	})
}

func (w *World) pause() {
	p := control.Pause{Group: pick(w.random, "", w.anyGroup().Name), All: w.chance(0.5), Since: w.time(), Reason: fmt.Sprint("test ", w.next())}
	if w.chance(0.5) {
		p.Until = w.time().Add(w.between(5*time.Second, 2*time.Minute))
	} else {
		w.forAWhile(func() { w.SetPauses() })
	}
	w.SetPauses(p)
}

// repair has a broken instance become a working node after all.
func (in *instance) repair() {
	w := in.group.w
	if in.defect = Sound; in.ending || in.node != nil && in.node.ready {
		return
	}
	w.logf("%s is repaired", in.id)
	if in.node == nil {
		w.register(in, w.now)
	}
	in.node.becomeReady(w.now, 0)
}

// heal ends the faults that do not end by themselves.
func (w *World) heal() {
	w.logf("the faults stop")
	w.Faults = Faults{}
	broken := 0
	for _, g := range w.groups {
		g.shortage = nil
		for _, in := range g.instances {
			if !in.ending && (in.defect != Sound || in.node != nil && !in.node.ready && !in.node.warming) {
				if broken++; broken > brokenLeft {
					in.repair()
				}
			}
		}
	}
}
