package control

import (
	"cmp"
	"maps"
	"slices"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// warnings holds the standing messages by where they come from, so that each source can replace its own.
type warnings map[warningSource][]string

type warningSource struct{ topic, object string }

// warn sets an object's messages on a topic, and reports those that are new. Empty ones are skipped.
func (c *Controller) warn(topic, object string, messages ...string) {
	source := warningSource{topic, object}
	var standing []string
	for _, message := range messages {
		if message == "" {
			continue
		}
		standing = append(standing, message)
		if slices.Contains(c.warnings[source], message) {
			continue
		}
		if object != "" {
			message = object + ": " + message
		}
		c.report(Decision{Kind: Warned, Object: object, Message: message})
	}
	if len(standing) == 0 {
		delete(c.warnings, source)
	} else {
		c.warnings[source] = standing
	}
}

// warnAll sets a topic's message for every object at once.
func (c *Controller) warnAll(topic string, found []Warning) {
	objects := map[string]bool{}
	for _, w := range found {
		if !objects[w.Object] {
			objects[w.Object] = true
			c.warn(topic, w.Object, w.Message)
		}
	}
	maps.DeleteFunc(c.warnings, func(s warningSource, _ []string) bool { return s.topic == topic && !objects[s.object] })
}

func (c *Controller) forgetWarnings(object string) {
	maps.DeleteFunc(c.warnings, func(s warningSource, _ []string) bool { return s.object == object })
}

func (w warnings) sorted() (all []Warning) {
	for source, messages := range w {
		for _, message := range messages {
			all = append(all, Warning{Object: source.object, Message: message})
		}
	}
	slices.SortFunc(all, func(a, b Warning) int {
		return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(a.Message, b.Message))
	})
	return all
}

// warnOfPods reports annotations that could not be understood, once for each workload.
func (c *Controller) warnOfPods() {
	var found []Warning
	note := func(pods []*model.Pod) {
		for _, pod := range pods {
			if t := pod.Traits; t.Mistake != "" && t.Owner.Kind == "" {
				found = append(found, Warning{Object: "pod " + pod.String(), Message: t.Mistake})
			} else if t.Mistake != "" {
				found = append(found, Warning{Object: t.Owner.Kind + " " + pod.Namespace + "/" + t.Owner.Name, Message: t.Mistake})
			}
		}
	}
	note(c.cluster.Unbound())
	for _, host := range c.cluster.Hosts() {
		note(host.Pods)
	}
	c.warnAll("pods", found)
}

// warnOfGroups reports what is the same for many groups once, not for each.
func (c *Controller) warnOfGroups() {
	var lacks []string
	rebalancing := ""
	for _, g := range c.groups {
		if d := g.definition.value; d != nil {
			lacks = append(lacks, d.Lacks...)
		}
		if g.rebalances() {
			rebalancing = "AZRebalance is active in a group of several zones, so AWS may end a busy node to even them out. Removals keep the zones level; to rule it out, suspend that process or use one group for each zone"
		}
	}
	slices.Sort(lacks)
	c.warn("permissions", "", slices.Compact(lacks)...)
	c.warn("rebalancing", "", rebalancing)
}
