package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/diagnosis"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
	"github.com/outrigger-autoscaler/outrigger/pkg/report"
	"github.com/outrigger-autoscaler/outrigger/pkg/version"
)

// These bound each list of a Status that grows with the cluster. The totals beside them are exact.
const (
	maxRows     = 100
	maxRefusals = 6
)

// Status is the state of the whole autoscaler. Amounts of money are per hour.
type Status struct {
	At      time.Time `json:"at"`
	Version string    `json:"version"`
	Role    Role      `json:"role"`
	// Halted is why nothing at all can be scaled now.
	Halted string `json:"halted,omitempty"`
	AWS    Access `json:"aws"`
	// Planned is false until the cluster and the groups have been read. Nodes and costs are unknown till then.
	Planned bool `json:"planned"`
	// Nodes counts every node by state, and instances without one as unregistered.
	Nodes map[string]int `json:"nodes"`

	Currency       string  `json:"currency"`
	Cost           float64 `json:"cost"`
	PossibleSaving float64 `json:"possibleSaving"`
	// Swap is the replacement under way or, with consolidation off, the best one to be had.
	Swap string `json:"swap,omitempty"`

	Groups      []Group   `json:"groups"`
	PendingPods int       `json:"pendingPods"`
	Pending     []Pending `json:"pending"`
	// Leaving is the nodes that are unneeded or being removed, and Blocked those that could go but for one thing.
	LeavingNodes int    `json:"leavingNodes"`
	Leaving      []Fate `json:"leaving"`
	BlockedNodes int    `json:"blockedNodes"`
	Blocked      []Fate `json:"blocked"`

	StatusConfigMap ConfigMap `json:"statusConfigMap"`
	Pauses          []Pause   `json:"pauses"`
	Warnings        []string  `json:"warnings"`
	// Decisions is newest first.
	Decisions []Decision `json:"decisions"`
	// Shadow is set in a dry run.
	Shadow *Shadow `json:"shadow,omitempty"`
}

// ConfigMap names one.
type ConfigMap struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Pause is a brake in force.
type Pause struct {
	control.Pause
	Answer string `json:"answer"`
}

// Access is the health of the way to AWS.
type Access struct {
	OK       bool                `json:"ok"`
	Source   diagnosis.Source    `json:"source,omitempty"`
	Identity string              `json:"identity,omitempty"`
	Region   string              `json:"region,omitempty"`
	Problem  *diagnosis.Problem  `json:"problem,omitempty"`
	Notes    []diagnosis.Problem `json:"notes,omitempty"`
}

// Group is one row of a Status.
type Group struct {
	Name     string  `json:"name"`
	Type     string  `json:"type,omitempty"`
	Spot     bool    `json:"spot,omitempty"`
	Min      int     `json:"min"`
	Desired  int     `json:"desired"`
	Max      int     `json:"max"`
	Ready    int     `json:"ready"`
	Upcoming int     `json:"upcoming"`
	Unneeded int     `json:"unneeded"`
	Owed     int     `json:"owed"`
	Cost     float64 `json:"cost"`
	OwedCost float64 `json:"owedCost"`
	// State is "ok", or the code of what keeps the group from growing, which Detail words.
	State  string `json:"state"`
	Detail string `json:"detail,omitempty"`
}

// Pending is pods that are alike and share an outcome.
type Pending struct {
	Pods int `json:"pods"`
	// Pod is the one that has waited longest, and Since for how long.
	Pod     string       `json:"pod"`
	Since   time.Time    `json:"since,omitzero"`
	Outcome plan.Outcome `json:"outcome"`
	Answer  string       `json:"answer"`
	// Refusals covers the first groups, and MoreGroups counts the rest. The pod's Explanation has them all.
	Refusals   []report.Refusal `json:"refusals,omitempty"`
	MoreGroups int              `json:"moreGroups,omitempty"`
}

// Fate is a node and what is to become of it, as its Explanation says.
type Fate struct {
	Node    string    `json:"node"`
	Group   string    `json:"group"`
	Cost    float64   `json:"cost"`
	Outcome string    `json:"outcome"`
	Answer  string    `json:"answer"`
	Until   time.Time `json:"until,omitzero"`
}

// Decision is something that this replica did or found.
type Decision struct {
	At        time.Time            `json:"at"`
	Action    control.DecisionKind `json:"action"`
	Trouble   bool                 `json:"trouble,omitempty"`
	Message   string               `json:"message"`
	RequestID string               `json:"awsRequestId,omitempty"`
}

func newStatus(v *control.View, statusConfigMap ConfigMap) *Status {
	c := v.Counts
	s := &Status{
		At: v.At, Version: version.String(), Role: roleOf(v), Halted: report.Halted(v), AWS: newAccess(v), Planned: v.Waiting == "", StatusConfigMap: statusConfigMap,
		Nodes: map[string]int{
			"ready": c.Ready, "notStarted": c.NotStarted, "unready": c.Unready, "suspended": c.Suspended,
			"beingDeleted": c.BeingDeleted, "unregistered": c.Unregistered + c.LongUnregistered,
		},
		Currency: v.Currency, Cost: v.Cost, PossibleSaving: v.PossibleSaving, Swap: describeSwap(v.Swap),
		Groups: rows(v.Groups, newGroup), Pauses: rows(v.Pauses, func(p control.Pause) Pause { return Pause{p, sentence(report.DescribePause(p))} }),
		Warnings:  rows(firstRows(v.Warnings), func(w control.Warning) string { return strings.TrimPrefix(w.Object+": "+w.Message, ": ") }),
		Decisions: rows(v.Recent, newDecision),
	}
	slices.Reverse(s.Decisions)
	// Standing warnings are listed above. So is a denied optional permission, in terms of what is lost by it.
	s.Decisions = slices.DeleteFunc(s.Decisions, func(d Decision) bool { return d.Action == control.Warned })
	for _, note := range s.AWS.Notes {
		if note.Code != diagnosis.AccessDenied {
			s.Warnings = append(s.Warnings, note.Error())
		}
	}
	if v.DryRun {
		s.Shadow = newShadow(v.Shadow, v.Currency)
	}
	s.addPending(v)
	s.addFates(v)
	return s
}

// rows never returns nil, so that scripts can iterate over any list.
func rows[From, To any](all []From, convert func(From) To) []To {
	out := make([]To, len(all))
	for i, from := range all {
		out[i] = convert(from)
	}
	return out
}

func firstRows[T any](all []T) []T { return all[:min(len(all), maxRows)] }

func newAccess(v *control.View) Access {
	a := Access{OK: v.AWSFailure == nil && (v.Waiting == "" || v.Access != nil && v.Access.Ready)}
	if r := v.Access; r != nil {
		a.Source, a.Identity, a.Region, a.Problem, a.Notes = r.Source, r.Identity, r.Region, r.Problem, r.Notes
	}
	if f := v.AWSFailure; f != nil {
		a.Problem = cmp.Or(f.Problem, &diagnosis.Problem{Code: diagnosis.Code(f.Code), Cause: f.Message})
	}
	return a
}

func newGroup(g control.GroupView) Group {
	row := Group{
		Name: g.Name, Min: g.Min, Desired: g.Desired, Max: g.Max, Ready: g.Counts.Ready, Upcoming: len(g.Upcoming),
		Unneeded: g.Candidates, Owed: g.Debt, Cost: g.Cost, OwedCost: g.DebtCost, State: "ok",
	}
	if g.Template != nil {
		row.Type, row.Spot = g.Template.Type, g.Template.Spot
	}
	if g.Closed != nil {
		row.State, row.Detail = string(g.Closed.Code), g.Closed.Detail
	}
	return row
}

func newDecision(d control.Decision) Decision {
	return Decision{At: d.At, Action: d.Kind, Trouble: report.IsTrouble(d.Kind), Message: d.Message, RequestID: d.RequestID}
}

func describeSwap(swap *plan.Swap) string {
	if swap == nil {
		return ""
	}
	if len(swap.Add) == 0 {
		return "remove " + report.List(swap.Remove)
	}
	added := rows(swap.Add, func(i plan.Increase) string { return fmt.Sprintf("%d of %s", i.Nodes, i.Group) })
	return fmt.Sprintf("replace %s by %s", report.List(swap.Remove), report.List(added))
}

// addPending lists first the pods that nothing is being done for, then the largest crowds.
func (s *Status) addPending(v *control.View) {
	type crowd struct {
		need *plan.Need
		pods []*model.Pod
	}
	var crowds []crowd
	s.PendingPods = len(v.Pending)
	for i := range v.Needs {
		pods := slices.Collect(report.Waiting(&v.Needs[i]))
		if len(pods) > 0 {
			crowds, s.PendingPods = append(crowds, crowd{&v.Needs[i], pods}), s.PendingPods+len(pods)
		}
	}
	slices.SortStableFunc(crowds, func(a, b crowd) int {
		return cmp.Or(trueFirst(a.need.Outcome == plan.Unserved, b.need.Outcome == plan.Unserved), len(b.pods)-len(a.pods))
	})
	s.Pending = rows(firstRows(crowds), func(c crowd) Pending {
		oldest := slices.MinFunc(c.pods, func(a, b *model.Pod) int {
			return cmp.Or(trueFirst(a.Refused != 0, b.Refused != 0), cmp.Compare(a.Refused, b.Refused))
		})
		row := Pending{Pods: len(c.pods), Pod: oldest.String(), Outcome: c.need.Outcome, Answer: answerFor(v, c.need)}
		shown := c.need.Obstacles[:min(len(c.need.Obstacles), maxRefusals)]
		row.Refusals, row.MoreGroups = report.Refusals(shown), len(c.need.Obstacles)-len(shown)+c.need.Omitted
		if oldest.Refused != 0 {
			row.Since = oldest.Refused.Time()
		}
		return row
	})
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// addFates lists the dearest nodes first.
func (s *Status) addFates(v *control.View) {
	var leaving, blocked []*control.NodeView
	for i := range v.Nodes {
		switch n := &v.Nodes[i]; markOf(n) {
		case markRemoving, markUnneeded:
			leaving = append(leaving, n)
		case markBlocked:
			blocked = append(blocked, n)
		}
	}
	list := func(nodes []*control.NodeView) []Fate {
		slices.SortStableFunc(nodes, func(a, b *control.NodeView) int { return cmp.Compare(b.Cost, a.Cost) })
		return rows(firstRows(nodes), func(n *control.NodeView) Fate {
			var e Explanation
			e.fate(v, n)
			return Fate{Node: n.Node.Name, Group: n.Group, Cost: n.Cost, Outcome: e.Outcome, Answer: e.Answer, Until: e.Until}
		})
	}
	s.LeavingNodes, s.Leaving, s.BlockedNodes, s.Blocked = len(leaving), list(leaving), len(blocked), list(blocked)
}

// Fill is how full a node is, in percent of what it can hold.
type Fill struct {
	Node   string `json:"node"`
	Group  string `json:"group,omitempty"`
	CPU    int    `json:"cpu"`
	Memory int    `json:"memory"`
	// Mark is empty for a node that is simply at work.
	Mark string `json:"mark,omitempty"`
}

const (
	markRemoving = "removing"
	markUnneeded = "unneeded"
	markBlocked  = "blocked"
	markStarting = "starting"
	markUnready  = "unready"
)

func newFills(v *control.View) []Fill {
	return rows(v.Nodes, func(n control.NodeView) Fill {
		room := n.Node.Allocatable
		return Fill{n.Node.Name, n.Group, percent(n.Requested.MilliCPU, room.MilliCPU), percent(n.Requested.Memory, room.Memory), markOf(&n)}
	})
}

func markOf(n *control.NodeView) string {
	switch {
	case n.Drain != "":
		return markRemoving
	case n.Unneeded != nil:
		return markUnneeded
	case n.State == control.NodeNotStarted:
		return markStarting
	case n.Kept != nil && report.IsBlocked(n.Kept):
		return markBlocked
	case n.State == control.NodeUnready:
		return markUnready
	}
	return ""
}
