package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

const (
	region = "us-east-1"
	// relaunchEvery is how often AWS tries a failed launch again.
	relaunchEvery = 30 * time.Second
	longAgo       = -24 * time.Hour
)

// Group describes an Auto Scaling group and the nodes that it really produces.
type Group struct {
	Name string
	// Type is what AWS launches. Listed, if set, is what the group's definition names instead.
	Type   string
	Listed []string
	// Zones has a letter for each; the default is "a".
	Zones string
	// These count instances. The default maximum is 20.
	Min, Max, Nodes int
	// Weight is the capacity units of one instance; the default is 1.
	Weight int
	Spot   bool
	// Rebalances leaves the AZRebalance process running.
	Rebalances bool
	// Warm is the number of stopped instances in a warm pool, each of which has left a Node behind.
	Warm int

	// Pool is the value of the nodes' "pool" label, and Taint the key of their taint. Both are declared
	// by tags, unless Untagged.
	Pool, Taint string
	Untagged    bool
	Tags        map[string]string
	// Unreadable groups have no definition.
	Unreadable bool

	// MemoryMiB and MaxPods override what an EKS node would offer.
	MemoryMiB, MaxPods int64
	// Boot is the time from launch to Ready; the default is 40 s. A Node registers at three quarters of it.
	Boot time.Duration
	// A node keeps StartupTaint, and lacks its GPUs, for Warmup after it is Ready.
	StartupTaint string
	Warmup       time.Duration
}

// ASG is a simulated Auto Scaling group. Its sizes are in capacity units.
type ASG struct {
	Group
	// Launched counts the instances started since the world began.
	Launched int
	// Updating is true during a managed update.
	Updating bool
	// Defect afflicts the instances launched from now on.
	Defect Defect

	w         *World
	desired   int
	version   int
	instances []*instance // oldest first, ending ones included
	warm      []*instance
	shortage  *Shortage
	launches  []model.Launch // oldest first
	// history is what reads have been able to see, oldest first.
	history   []snapshot
	reviewing bool
	account   groupAccount
}

// Shortage makes launches fail.
type Shortage struct {
	// Cause is empty if the instances just do not come, and no activity says why.
	Cause model.LaunchCause
	// Left is the number of launches that still succeed.
	Left int
	// Racing makes what is owed launch after all, at the worst moment: as desired capacity is lowered.
	Racing bool
}

// Defect is what keeps an instance from becoming a working node.
type Defect uint8

// The defects.
const (
	Sound Defect = iota
	NeverJoins
	NeverReady
)

type instance struct {
	id, zone, instanceType string
	group                  *ASG
	version                int
	launched               time.Duration
	defect                 Defect
	ending, protected      bool
	// node is nil until it registers, and stays set after the Node is deleted.
	node *node
	// terminated is set once a termination of the autoscaler's has taken effect.
	terminated bool
}

func (w *World) addGroup(spec Group) {
	spec.Zones, spec.Max, spec.Weight, spec.Boot = cmp.Or(spec.Zones, "a"), cmp.Or(spec.Max, 20), max(spec.Weight, 1), cmp.Or(spec.Boot, 40*time.Second)
	g := &ASG{Group: spec, w: w, desired: spec.Nodes * spec.Weight, version: 1}
	g.account = groupAccount{outsideAt: longAgo, lostAt: longAgo, failedAt: longAgo}
	w.groups = append(w.groups, g)
	w.logf("group %+v", spec)
	for range spec.Nodes {
		in := g.newInstance(longAgo)
		g.instances = append(g.instances, in)
		w.register(in, longAgo).becomeReady(longAgo, 0)
	}
	for range spec.Warm {
		in := g.newInstance(longAgo)
		g.warm = append(g.warm, in)
		w.register(in, longAgo)
	}
	g.record()
}

// Group returns the group of that name.
func (w *World) Group(name string) *ASG {
	return w.groups[slices.IndexFunc(w.groups, func(g *ASG) bool { return g.Name == name })]
}

// Size is the number of instances that are not ending.
func (g *ASG) Size() int { return count(g.instances, func(in *instance) bool { return !in.ending }) }

// SizeIn is the same for the zone with that letter.
func (g *ASG) SizeIn(zone string) int {
	return count(g.instances, func(in *instance) bool { return !in.ending && in.zone == region+zone })
}

// Owed is the number of instances that desired capacity still lacks.
func (g *ASG) Owed() int { return max((g.desired+g.Weight-1)/g.Weight-g.Size(), 0) }

func (g *ASG) surplus() bool { return g.Size() > 0 && (g.Size()-1)*g.Weight >= g.desired }

// SetShortage starts a shortage or, given nil, ends it.
func (g *ASG) SetShortage(s *Shortage) {
	g.w.logf("aws: %s has shortage %+v", g.Name, s)
	g.shortage = s
}

// Resize sets the number of instances, as somebody at the console would.
func (g *ASG) Resize(instances int) {
	g.w.logf("operator: resizes %s from %d to %d units", g.Name, g.desired, instances*g.Weight)
	g.account.outsideAt = g.w.now
	g.account.own = max(g.account.own-max(g.desired-instances*g.Weight, 0), 0)
	g.setDesired(instances*g.Weight, false)
}

// SetMin changes the minimum size, which takes desired capacity up with it.
func (g *ASG) SetMin(instances int) {
	g.w.logf("operator: sets the minimum of %s to %d", g.Name, instances)
	g.Min, g.account.outsideAt = instances, g.w.now
	g.setDesired(max(g.desired, instances*g.Weight), false)
}

// SetType moves the launch template on, which the group itself does not show.
func (g *ASG) SetType(name string) {
	g.w.logf("operator: moves %s to %s", g.Name, name)
	g.Type, g.version = name, g.version+1
}

// Reclaim takes the nth instance away as the Spot market does, after Node Termination Handler has had
// the notice, if there is any.
func (g *ASG) Reclaim(nth int, notice time.Duration) {
	in := g.instances[nth]
	g.w.logf("aws: reclaims %s in %s", in.id, notice)
	if n := in.node; n != nil && notice > 0 {
		n.change(func() { n.interrupted = true })
	}
	g.w.After(notice, func() {
		if !in.ending {
			g.account.lostAt = g.w.now
			g.end(in, false)
		}
	})
}

func (g *ASG) setDesired(units int, ours bool) {
	if s := g.shortage; s != nil && s.Racing && units < g.desired {
		for g.Owed() > 0 {
			g.launch()
		}
	}
	hadSurplus := g.surplus()
	if g.desired = units; !hadSurplus || !ours {
		g.account.ourSurplus = ours && !g.w.blind(g.account.outsideAt)
	}
	g.changed()
}

// changed lets reads see the group, and has AWS look at it shortly.
func (g *ASG) changed() {
	g.record()
	g.w.After(g.w.between(200*time.Millisecond, 2*time.Second), g.review)
}

// review is AWS bringing the instances into line with desired capacity.
func (g *ASG) review() {
	for g.surplus() && g.shed() {
	}
	for g.Owed() > 0 && (g.shortage == nil || g.shortage.Left > 0) {
		if g.launch(); g.shortage != nil {
			g.shortage.Left--
		}
	}
	if g.Owed() == 0 {
		return
	}
	if g.account.failedAt = g.w.now; g.shortage.Cause != "" {
		g.w.logf("aws: %s fails to launch %d (%s)", g.Name, g.Owed(), g.shortage.Cause)
		g.launches = append(g.launches, model.Launch{
			At: g.w.time().Truncate(time.Second), Cause: g.shortage.Cause, Type: g.Type, Zone: g.emptiestZone(), Subnet: "subnet-" + g.emptiestZone()[len(region):], Spot: g.Spot,
			Message: "We currently do not have sufficient " + g.Type + " capacity.",
		})
	}
	if !g.reviewing {
		g.reviewing = true
		g.w.After(relaunchEvery, func() { g.reviewing = false; g.review() })
	}
}

// shed ends the oldest unprotected instance of the fullest zone, whatever runs on it.
func (g *ASG) shed() bool {
	var victim *instance
	for _, in := range g.instances {
		if !in.ending && !in.protected && (victim == nil || g.SizeIn(in.zone[len(region):]) > g.SizeIn(victim.zone[len(region):])) {
			victim = in
		}
	}
	if victim != nil {
		g.w.logf("aws: sheds %s of %s", victim.id, g.Name)
		g.w.judgeShedding(victim)
		g.account.lostAt = g.w.now
		g.end(victim, g.account.ourSurplus)
	}
	return victim != nil
}

func (g *ASG) emptiestZone() string {
	best := g.Zones[:1]
	for _, zone := range g.Zones {
		if g.SizeIn(string(zone)) < g.SizeIn(best) {
			best = string(zone)
		}
	}
	return region + best
}

func (g *ASG) newInstance(at time.Duration) *instance {
	return &instance{
		id: fmt.Sprintf("i-%s-%05d", g.Name, g.w.next()), zone: g.emptiestZone(), instanceType: g.Type,
		group: g, version: g.version, launched: at, defect: g.Defect,
	}
}

func (g *ASG) launch() {
	in := g.newInstance(g.w.now)
	if len(g.warm) > 0 {
		in, g.warm = g.warm[0], g.warm[1:]
		in.launched = g.w.now
	}
	g.w.logf("aws: launches %s in %s, defect %d", in.id, in.zone, in.defect)
	g.instances, g.Launched = append(g.instances, in), g.Launched+1
	g.launches = append(g.launches, model.Launch{At: g.w.time().Truncate(time.Second)})
	g.account.own = min(g.account.own, g.Owed()*g.Weight)
	g.record()
	g.w.boot(in)
}

func (g *ASG) end(in *instance, ours bool) {
	in.ending = true
	if in.node != nil {
		in.node.powerOff(ours)
	} else {
		g.account.own += g.Weight // it never served whoever asked for it
	}
	g.changed()
	g.w.After(g.w.between(5*time.Second, time.Minute), func() {
		g.instances = without(g.instances, in)
		g.record()
	})
}

func (g *ASG) instance(id string) *instance {
	if i := slices.IndexFunc(g.instances, func(in *instance) bool { return in.id == id }); i >= 0 {
		return g.instances[i]
	}
	return nil
}
