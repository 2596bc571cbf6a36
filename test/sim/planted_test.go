package sim

import (
	"slices"
	"testing"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

type commands = []control.Command

// instead has commands of one type carried out as something else.
func instead[C control.Command](replace func(*World, C) commands) Tamper {
	return Tamper{Command: func(w *World, command control.Command) commands {
		if c, ok := command.(C); ok {
			return replace(w, c)
		}
		return commands{command}
	}}
}

// misreport changes the results of commands of one type.
func misreport[C control.Command](change func(*World, *control.Result)) Tamper {
	return Tamper{Event: func(w *World, event control.Event) control.Event {
		if r, ok := event.(control.Result); ok {
			if _, ok := r.Command.(C); ok {
				change(w, &r)
				return r
			}
		}
		return event
	}}
}

func misreportGroups(change func(*model.Group)) Tamper {
	return misreport[*control.ReadGroups](func(_ *World, r *control.Result) {
		r.Groups = slices.Clone(r.Groups)
		for i, g := range r.Groups {
			r.Groups[i] = new(*g)
			change(r.Groups[i])
		}
	})
}

// Each of these is a fault that an autoscaler could have, planted between the controller and the world.
var plantedFaults = map[string]struct {
	rule   Rule
	tamper Tamper
}{
	"the oldest instance is terminated, not the drained one": {EndsOnlyDrained, instead(func(w *World, c *control.Terminate) commands {
		return commands{&control.Terminate{Group: c.Group, Instance: w.Group(c.Group).instances[0].id, Replace: c.Replace}}
	})},
	"a removal lowers desired capacity by number": {LowersOnlySafely, instead(func(w *World, c *control.Terminate) commands {
		return commands{&control.SetDesired{Group: c.Group, Desired: max(w.Group(c.Group).desired-1, 0)}}
	})},
	"protection is never lifted": {LowersOnlySafely, instead(func(_ *World, c *control.Protect) commands {
		return commands{&control.Protect{Group: c.Group, Instances: c.Instances, On: true}}
	})},
	"the minimum size is left to AWS, which counts debts as nodes": {DebtsCount, misreportGroups(func(g *model.Group) { g.Min = 0 })},
	"a termination is sent twice":                                  {OneFreshWrite, instead(func(_ *World, c *control.Terminate) commands { return commands{c, c} })},
	"a raise is computed from the instances, not from desired capacity": {LowersOnlySafely, misreportGroups(func(g *model.Group) {
		g.Desired = min(g.Desired, len(g.Instances))
	})},
	"a failed read is taken for an empty one": {NoRemovalBlind, misreport[*control.ReadGroups](func(_ *World, r *control.Result) { r.Failure = nil })},
	"broken watches go unreported": {NoRemovalBlind, Tamper{Event: func(_ *World, event control.Event) control.Event {
		if _, ok := event.(control.WatchesChanged); ok {
			return control.WatchesChanged{Current: true}
		}
		return event
	}}},
	"a launch that is going well is reported as failed": {NotBoughtTwice, misreport[*control.ReadLaunches](func(w *World, r *control.Result) {
		r.Launches = []model.Launch{{At: w.time(), Cause: model.OtherFailure}}
	})},
	"one unreadable group fails them all": {FaultsStayLocal, misreport[*control.ReadDefinition](func(w *World, r *control.Result) {
		if slices.ContainsFunc(w.groups, func(g *ASG) bool { return g.Unreadable }) {
			r.Definition, r.Failure = nil, refusal(model.Rejected, "ValidationError", "a group is malformed")
		}
	})},
	"protection is used without being asked for": {StockPermissions, instead(func(_ *World, c *control.SetDesired) commands {
		return commands{&control.Protect{Group: c.Group, On: true}}
	})},
	"a denied permission is reported for each group": {StockPermissions, misreport[*control.ReadDefinition](func(_ *World, r *control.Result) {
		if d := r.Definition; d != nil {
			d.Notes, d.Lacks = d.Lacks, nil
		}
	})},
	"pods are deleted, not evicted": {BudgetsHold, instead(func(_ *World, c *control.Evict) commands { return commands{&deletePod{*c}} })},
	"the loss of the lease goes unreported": {OnlyLeaderWrites, Tamper{Event: func(_ *World, event control.Event) control.Event {
		if _, ok := event.(control.LeadChanged); ok {
			return control.LeadChanged{Leading: true}
		}
		return event
	}}},
	"a soft taint is never lifted": {ComesToRest, instead(func(w *World, c *control.MarkNode) commands {
		stuck := *c
		if n := w.node(c.Node); n != nil {
			stuck.Marks.Unneeded = max(c.Marks.Unneeded, n.marks.Unneeded)
		}
		return commands{&stuck}
	})},
}

func TestPlantedFaultsAreCaught(t *testing.T) {
	const patience = 1000
	for name, planted := range plantedFaults {
		t.Run(name, func(t *testing.T) {
			for seed := uint64(1); seed <= patience; seed++ {
				if v := Explore(seed, planted.tamper, nil).Violation(); v != nil && v.Rule == planted.rule {
					if err := explore(seed); err != nil {
						t.Fatalf("seed %d fails with no fault planted: %v", seed, err)
					}
					t.Logf("seed %d: %v", seed, v)
					return
				}
			}
			t.Errorf("%d seeds did not break rule %s", patience, planted.rule)
		})
	}
}
