package sim

import (
	"testing"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

func TestAGroupThatNoPriorityMatchesIsReportedOnce(t *testing.T) {
	tiers, err := plan.ParsePriorities("{50: [sopt], 10: [demand]}")
	if err != nil {
		t.Fatal(err)
	}
	w := play(t, Scenario{Flags: "--expander=priority", Priorities: tiers, Groups: []Group{{Name: "on-demand", Type: "m5.large"}, {Name: "spot", Type: "m5.large"}}})
	w.Run(5 * time.Minute)
	w.want("warnings", w.reported(control.Warned, "no pattern matches 1 group, such as spot"), 1)
}
