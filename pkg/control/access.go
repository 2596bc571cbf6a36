package control

import (
	"fmt"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/diagnosis"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// accessGrace keeps quiet about a failure that is over in a moment, as when the sidecar starts second.
const accessGrace = 2 * time.Second

// access is what is known of the way to AWS.
type access struct {
	report *diagnosis.Report
	// outdated asks for the proxy's report again.
	outdated, reading bool
	failure           *model.Failure
	// announced is the code of the failure last reported; empty while access works.
	announced string
}

func (c *Controller) noteAccess(failure *model.Failure) {
	a := &c.access
	a.failure = failure
	switch {
	case failure == nil && a.announced != "":
		a.announced = ""
		c.report(Decision{Kind: AccessRestored, Message: "The Auto Scaling groups can be read again."})
	case failure != nil && failureCode(failure) != a.announced && c.now.Sub(c.polling.retry.since) >= accessGrace:
		a.announced = failureCode(failure)
		c.report(Decision{Kind: AccessLost, Failure: failure, Message: "The Auto Scaling groups cannot be read: " + describe(failure)})
	default:
		return
	}
	a.outdated = true
}

func (c *Controller) pollAccess() {
	a := &c.access
	if a.reading || !a.outdated {
		return
	}
	a.reading, a.outdated = true, false
	c.call(&ReadAccess{}, func(r Result) { a.reading, a.report = false, r.Access })
}

func failureCode(f *model.Failure) string {
	if f.Problem != nil {
		return string(f.Problem.Code)
	}
	return "call:" + f.Code
}

// describe words a failure, with the proxy's diagnosis where there is one.
func describe(f *model.Failure) string {
	if p := f.Problem; p != nil {
		return fmt.Sprintf("%s: %s Fix: %s", p.Code, p.Cause, p.Fix)
	}
	return f.Error()
}
