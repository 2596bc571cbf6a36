package plan

import (
	"strings"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// recoveryTime is how long after a pod's creation its budget may be put down to its being new.
const recoveryTime = 10 * time.Minute

// budgetsFor returns the budgets that a drain's eviction of a pod would draw on. The API server lets a
// pod that is not ready go for nothing, if its budget says so or is met without it.
func (in *Input) budgetsFor(pod *model.Pod) []*model.Budget {
	if role := in.roleOf(pod); role != application && role != expendable || !mustEvict(pod) {
		return nil
	}
	budgets := in.Cluster.Budgets(pod)
	if len(budgets) == 1 && !pod.Ready {
		if b := budgets[0]; b.EvictsUnready || b.Desired > 0 && b.Healthy >= b.Desired {
			return nil
		}
	}
	return budgets
}

// budgetBlocker finds a pod that the Eviction API would refuse now, unless its budget is excused. The
// API server enforces budgets whatever a pod's annotations say, so none of them waives this rule.
func (in *Input) budgetBlocker(pods []*model.Pod, excused func(*model.Budget) bool) *Kept {
	for _, pod := range pods {
		switch budgets := in.budgetsFor(pod); {
		case len(budgets) > 1:
			names := make([]string, len(budgets))
			for i, budget := range budgets {
				names[i] = budget.Name
			}
			return &Kept{Code: KeepManyBudgets, Pod: pod, Subject: strings.Join(names, ", ")}
		case len(budgets) == 1 && budgets[0].Allowed < 1 && !excused(budgets[0]):
			return &Kept{Code: KeepBudget, Pod: pod, Subject: budgets[0].String()}
		}
	}
	return nil
}

func noBudget(*model.Budget) bool    { return false }
func everyBudget(*model.Budget) bool { return true }

// recoveringBudgets returns a test for budgets that our own drains may have used up for the moment: those
// that cover a terminating pod, or one new enough to be a replacement that is still starting.
func (in *Input) recoveringBudgets() func(*model.Budget) bool {
	var recovering map[*model.Budget]bool
	lately := model.Instant(in.Now.Add(-recoveryTime).Unix())
	note := func(pods []*model.Pod) {
		for _, pod := range pods {
			if pod.Created >= lately || pod.Deleted != 0 {
				for _, budget := range in.Cluster.Budgets(pod) {
					recovering[budget] = true
				}
			}
		}
	}
	return func(budget *model.Budget) bool {
		if recovering == nil {
			recovering = map[*model.Budget]bool{}
			note(in.Cluster.Unbound())
			for _, host := range in.Cluster.Hosts() {
				note(host.Pods)
			}
		}
		return recovering[budget]
	}
}

// disruptions counts, by budget, the evictions that are decided on but that its status does not show yet.
type disruptions map[*model.Budget]int

func (d disruptions) add(in *Input, node string) {
	for _, pod := range in.Cluster.PodsOn(node) {
		for _, budget := range in.budgetsFor(pod) {
			d[budget]++
		}
	}
}

// forbid finds a budget that cannot afford a further drain. A drain that needs more than a budget ever
// gives at once may have it to itself, and is then paced by it.
func (d disruptions) forbid(in *Input, node string) *Kept {
	needed := disruptions{}
	needed.add(in, node)
	for _, pod := range in.Cluster.PodsOn(node) {
		for _, budget := range in.budgetsFor(pod) {
			left := max(int(budget.Allowed)-d[budget], 0)
			if alone := d[budget] == 0 && left > 0; needed[budget] > left && !alone {
				return &Kept{Code: KeepBudgetInUse, Pod: pod, Subject: budget.String(), Have: float64(left), Limit: float64(needed[budget])}
			}
		}
	}
	return nil
}
