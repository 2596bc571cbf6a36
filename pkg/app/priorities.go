package app

import (
	"context"
	"sync"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

// followPriorities returns after the first attempt to read them, so that no plan is made in ignorance
// of priorities that can be had.
func (a *app) followPriorities(ctx context.Context) {
	tried := make(chan struct{})
	markTried := sync.OnceFunc(func() { close(tried) })
	var known bool
	go a.kube.FollowConfigMap(ctx, a.options.Namespace, model.PriorityConfigMap, func(data map[string]string, err error) {
		defer markTried()
		switch {
		case err == nil:
			known = true
			a.send(a.parsePriorities(data))
		case !known: // otherwise the last ones read stay in force
			a.send(control.PrioritiesChanged{Mistake: "it cannot be read, so all groups rank equally: " + err.Error()})
		}
	})
	select {
	case <-tried:
	case <-ctx.Done():
	}
}

func (a *app) parsePriorities(data map[string]string) control.PrioritiesChanged {
	text, found := data[model.PrioritiesKey]
	if !found {
		return control.PrioritiesChanged{Mistake: a.options.Namespace + "/" + model.PriorityConfigMap + " is missing or has no key \"" + model.PrioritiesKey + "\", so all groups rank equally"}
	}
	tiers, err := plan.ParsePriorities(text)
	if err != nil {
		return control.PrioritiesChanged{Tiers: tiers, Mistake: err.Error()}
	}
	return control.PrioritiesChanged{Tiers: tiers}
}
