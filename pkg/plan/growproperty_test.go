package plan

import (
	"errors"
	"flag"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/test/fixture"
)

var growSeeds = flag.Uint64("grow-seeds", 80, "how many random clusters each property of scale-up is tried on")

func (w *growWorld) oneIn(n int) bool { return w.chance.IntN(n) == 0 }

func drawFrom[T any](w *growWorld, choices ...T) T { return choices[w.chance.IntN(len(choices))] }

// randomGrowWorld draws groups, flags and running pods, and returns workloads that are yet to be created.
func randomGrowWorld(t *testing.T, seed uint64) (*growWorld, [][]*model.Pod) {
	w := newGrowWorld(t, seed)
	w.Seed, w.Config.Balance.Enabled = seed, w.oneIn(3)
	w.Config.Expanders = drawFrom(w, nil, nil, nil, []Expander{Price}, []Expander{LeastWaste}, []Expander{Priority, MostPods}, []Expander{Random})
	w.priorities("{2: [g0], 1: [g1, g2]}")
	if w.oneIn(2) {
		fixture.Add(w.Cluster, fixture.DaemonSet("agent", fixture.Requests("150m", "200Mi"), toleratesAll))
	}
	for i := range 1 + w.chance.IntN(6) {
		options := []func(*groupSpec){
			inZones(drawFrom(w, []string{"a"}, []string{"a"}, []string{"b"}, []string{"c"}, []string{"a", "b", "c"})...),
			templateTag("label/pool", drawFrom(w, "x", "y")),
		}
		if w.oneIn(6) {
			options = append(options, templateTag("taint/team", "x:NoSchedule"))
		}
		group := w.group(fmt.Sprint("g", i), drawFrom(w, "m5.large", "m5.xlarge", "m5.xlarge", "c5.2xlarge", "r5.xlarge", "m5.4xlarge", "t3.xlarge"), options...)
		w.nodes(group, drawFrom(w, 0, 0, 1, 3))
		group.Room = drawFrom(w, 500, 500, 500, 4)
	}
	if w.oneIn(8) {
		w.Config.Limits.Nodes = 20
	}
	w.pods(w.chance.IntN(10), "running", fixture.Requests("700m", "1Gi"))
	w.scheduleAll()
	workloads := make([][]*model.Pod, 1+w.chance.IntN(8))
	for i := range workloads {
		workloads[i] = w.randomWorkload(fmt.Sprint("app", i))
	}
	return w, workloads
}

func (w *growWorld) randomWorkload(app string) []*model.Pod {
	options := []fixture.PodOption{
		fixture.Requests(drawFrom(w, "100m", "300m", "700m", "1", "1700m", "3"), drawFrom(w, "128Mi", "1Gi", "2Gi", "5Gi", "11Gi")),
		fixture.Priority(drawFrom[int32](w, 0, 0, 0, 100)),
	}
	for _, rule := range []fixture.PodOption{
		fixture.Selects("pool", "x"), fixture.Selects(byZone, "b"), fixture.Tolerates("team"), fixture.HostPort(80),
		fixture.Spread(byZone, 1, "app", app), fixture.Spread(byHost, 2, "app", app), fixture.Avoids(byHost, "app", app),
		drawFrom(w, fixture.Avoids(byHost, "app", "app0"), fixture.Joins(byZone, "app", "app0"), fixture.Avoids(byZone, "app", app)),
	} {
		if w.oneIn(9) {
			options = append(options, rule)
		}
	}
	return w.replicas(1+w.chance.IntN(25), app, options...)
}

func forRandomGrowWorlds(t *testing.T, check func(*growWorld, [][]*model.Pod) error) {
	t.Parallel()
	for seed := range *growSeeds {
		if err := check(randomGrowWorld(t, seed)); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}

func (w *growWorld) buysNothing(when string) error {
	if growth := Grow(w.Input); len(growth.Increases) > 0 {
		return fmt.Errorf("%s, the plan buys %s", when, increasesOf(growth))
	}
	return nil
}

// launchAsPlanned sends the instances of multi-zone groups where the plan expects them. A node in another
// zone than was hoped for is a fair reason to buy again.
func (w *growWorld) launchAsPlanned() {
	g := newGrower(w.Input, &Growth{})
	if !g.prepare(newTriage(w.Input).sort(g.growth)) {
		return
	}
	for _, p := range g.pools {
		known := nodesByZone(w.Cluster, p.Group)
		for _, s := range p.sites {
			for range s.standing - known[s.zone] {
				p.Upcoming[slices.IndexFunc(p.Upcoming, func(u Upcoming) bool { return u.Zone == "" })].Zone = s.zone
			}
		}
	}
}

// eachUpcoming returns the group of each upcoming node, in random order.
func (w *growWorld) eachUpcoming() []*Group {
	var groups []*Group
	for _, group := range w.Groups {
		for range group.Upcoming {
			groups = append(groups, group)
		}
	}
	w.chance.Shuffle(len(groups), func(a, b int) { groups[a], groups[b] = groups[b], groups[a] })
	return groups
}

func TestNothingIsBoughtTwiceWhileABurstIsCreatedAndItsNodesJoin(t *testing.T) {
	forRandomGrowWorlds(t, func(w *growWorld, workloads [][]*model.Pod) error {
		for len(workloads) > 0 {
			w.Now = w.Now.Add(700 * time.Millisecond)
			workloads = w.createSome(workloads, 1+w.chance.IntN(100))
			w.ask()
			if err := w.buysNothing("straight after a purchase"); err != nil {
				return err
			}
		}
		w.Now = w.Now.Add(burstTail)
		w.launchAsPlanned()
		if err := w.buysNothing("once the instances exist"); err != nil {
			return err
		}
		for _, group := range w.eachUpcoming() {
			w.Now = w.Now.Add(time.Duration(w.chance.IntN(20)) * time.Second)
			w.register(group, w.chance.IntN(len(group.Upcoming)))
			w.ready(group, w.chance.IntN(len(group.Upcoming)))
			if err := w.buysNothing("while the nodes join"); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestNothingIsBoughtTwiceWhileTheSchedulerBinds(t *testing.T) {
	forRandomGrowWorlds(t, func(w *growWorld, workloads [][]*model.Pod) error {
		w.createSome(workloads, 1000)
		w.scheduleAll()
		w.ask()
		w.launchAsPlanned()
		w.Now = w.Now.Add(time.Minute)
		w.readyAll(w.Now)
		// A plan may buy half-way only for pods that the scheduler then leaves pending.
		var boughtFor []*model.Pod
		for idle := 0; idle < len(w.queue); {
			for _, increase := range Grow(w.Input).Increases {
				boughtFor = append(boughtFor, increase.Pods...)
			}
			if idle += 7; w.schedule(7) > 0 {
				idle = 0
			}
		}
		if len(boughtFor) > 0 && len(w.queue) == 0 {
			return fmt.Errorf("a node was bought for %s, yet every pod ran without it", boughtFor[0].Name)
		}
		return nil
	})
}

func TestEveryPodRunsOrHasAReasonFromEveryGroup(t *testing.T) {
	forRandomGrowWorlds(t, func(w *growWorld, workloads [][]*model.Pod) error {
		w.createSome(workloads, 1000)
		w.settle()
		if nodes, _, _ := w.fleet(); w.Config.Limits.Nodes > 0 && nodes > w.Config.Limits.Nodes {
			return fmt.Errorf("%d nodes, over the limit", nodes)
		}
		unserved := 0
		for _, need := range Grow(w.Input).Needs {
			deferred := slices.ContainsFunc(need.Obstacles, func(o Obstacle) bool { return o.Code == Deferred })
			if need.Outcome != Unserved || len(need.Obstacles) != len(w.Groups) || deferred {
				return fmt.Errorf("%s is left with %s: %v", need.Pods[0].Name, need.Outcome, need.Obstacles)
			}
			unserved += len(need.Pods)
		}
		if unserved != len(w.queue) {
			return fmt.Errorf("%d pods are pending, and %d explained", len(w.queue), unserved)
		}
		return nil
	})
}

func TestTheSameInputGivesTheSamePlan(t *testing.T) {
	forRandomGrowWorlds(t, func(w *growWorld, workloads [][]*model.Pod) error {
		w.createSome(workloads, 1000)
		first, restarted := Grow(w.Input), *w.Input
		restarted.Cluster = model.Rebuild(w.Cluster.Records())
		if second := Grow(&restarted); !reflect.DeepEqual(first, second) {
			return fmt.Errorf("first %s, then %s", increasesOf(first), increasesOf(second))
		}
		return nil
	})
}

func TestAFleetTooLargeToReplayIsBoughtOnce(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		w := newGrowWorld(t, seed)
		for _, name := range []string{"c6i.2xlarge", "m6a.2xlarge", "r6a.2xlarge"} {
			w.group(name, name)
		}
		workloads := w.services(w.chance, 120, 50)
		w.put(slices.Concat(workloads...)...)
		w.ask()
		if nodes, _, price := w.fleet(); nodes <= sampleSize || price > 1.15*w.priceFloor(workloads) {
			t.Errorf("seed %d: %d nodes at %.2f of the floor", seed, nodes, price/w.priceFloor(workloads))
		}
		asked := w.buysNothing("straight after the purchase")
		w.readyAll(w.Now)
		if err := errors.Join(asked, w.buysNothing("once the nodes are ready")); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}
