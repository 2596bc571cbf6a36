package fakeaws

import (
	"slices"
	"strings"
	"time"
)

func invalid(format string, args ...any) Refusal {
	return badRequest("ValidationError", format, args...)
}

func (c *Cloud) namedGroup(r *request) (*group, error) {
	g, ok := c.groups[r.params["AutoScalingGroupName"]]
	if !ok {
		return nil, invalid("AutoScalingGroup name not found - AutoScalingGroup '%s' not found", r.params["AutoScalingGroupName"])
	}
	return g, nil
}

func (c *Cloud) describeGroups(r *request) (any, error) {
	names, filters := r.params.list("AutoScalingGroupNames.member"), r.params.filters("Filters.member", "Values.member")
	if len(names) > max(r.params.number("MaxRecords"), 50) {
		return nil, invalid("The number of group names that may be passed in is limited to MaxRecords")
	}
	if len(filters) > 5 || slices.ContainsFunc(filters, func(f filter) bool { return len(f.values) > 5 }) {
		return nil, invalid("At most 5 filters, with 5 values each, may be given")
	}
	matching := slices.DeleteFunc(c.sortedGroups(), func(g *group) bool {
		return len(names) > 0 && !slices.Contains(names, g.Name) ||
			slices.ContainsFunc(filters, func(f filter) bool { return !f.matchesTags(g.Tags) })
	})
	groups, next, err := page(c, r.params, paging{"MaxRecords", 50, 100}, matching)
	result := struct {
		Groups    []groupXML `xml:"AutoScalingGroups>member"`
		NextToken string     `xml:",omitempty"`
	}{NextToken: next}
	for _, g := range groups {
		described := c.groupXML(g)
		if r.params["IncludeInstances"] != "false" {
			described.Instances = c.instancesXML(g.instances)
		}
		result.Groups = append(result.Groups, described)
	}
	return result, err
}

func (f filter) matchesTags(tags map[string]string) bool {
	wanted, byKey := strings.CutPrefix(f.name, "tag:")
	for key, value := range tags {
		if f.name == "tag-key" && slices.Contains(f.values, key) ||
			(f.name == "tag-value" || byKey && key == wanted) && slices.Contains(f.values, value) {
			return true
		}
	}
	return false
}

func (c *Cloud) describeInstances(r *request) (any, error) {
	ids := r.params.list("InstanceIds.member")
	if len(ids) > 50 {
		return nil, invalid("The number of instance ids that may be passed in is limited to 50")
	}
	var matching []*Instance
	for _, g := range c.sortedGroups() {
		for _, i := range slices.Concat(g.instances, g.warm) {
			if len(ids) == 0 || slices.Contains(ids, i.ID) {
				matching = append(matching, i)
			}
		}
	}
	instances, next, err := page(c, r.params, paging{"MaxRecords", 50, 50}, matching)
	return struct {
		Instances []instanceXML `xml:"AutoScalingInstances>member"`
		NextToken string        `xml:",omitempty"`
	}{c.instancesXML(instances), next}, err
}

func (c *Cloud) describeWarmPool(r *request) (any, error) {
	g, err := c.namedGroup(r)
	if err != nil {
		return nil, err
	}
	instances, next, err := page(c, r.params, paging{"MaxRecords", 50, 50}, g.warm)
	return struct {
		WarmPoolConfiguration *warmPoolXML
		Instances             []instanceXML `xml:"Instances>member"`
		NextToken             string        `xml:",omitempty"`
	}{g.warmPoolXML(), c.instancesXML(instances), next}, err
}

func (c *Cloud) describeRefreshes(r *request) (any, error) {
	g, err := c.namedGroup(r)
	if err != nil {
		return nil, err
	}
	type refresh struct {
		ID                                      string `xml:"InstanceRefreshId"`
		AutoScalingGroupName, Status, StartTime string
	}
	var result struct {
		Refreshes []refresh `xml:"InstanceRefreshes>member"`
	}
	if g.Refreshing {
		result.Refreshes = []refresh{{"refresh-" + g.Name, g.Name, "InProgress", timestamp(g.createdAt)}}
	}
	return result, nil
}

func (c *Cloud) describeActivities(r *request) (any, error) {
	groups := c.sortedGroups()
	if r.params["AutoScalingGroupName"] != "" {
		g, err := c.namedGroup(r)
		if err != nil {
			return nil, err
		}
		groups = []*group{g}
	}
	filters := r.params.filters("Filters.member", "Values.member")
	var matching []activity
	for _, g := range groups {
		for _, a := range g.activities {
			if !slices.ContainsFunc(filters, func(f filter) bool { return !f.matchesActivity(a) }) {
				matching = append(matching, a)
			}
		}
	}
	slices.SortFunc(matching, func(a, b activity) int { return strings.Compare(b.ID, a.ID) }) // newest first
	activities, next, err := page(c, r.params, paging{"MaxRecords", 100, 100}, matching)
	return struct {
		Activities []activity `xml:"Activities>member"`
		NextToken  string     `xml:",omitempty"`
	}{activities, next}, err
}

func (f filter) matchesActivity(a activity) bool {
	started, _ := time.Parse(time.RFC3339, a.StartTime) // written by timestamp
	return slices.ContainsFunc(f.values, func(value string) bool {
		bound, err := time.Parse(time.RFC3339, value)
		switch f.name {
		case "StartTimeLowerBound":
			return err == nil && !started.Before(bound)
		case "StartTimeUpperBound":
			return err == nil && !started.After(bound)
		default:
			return f.name == "Status" && value == a.StatusCode
		}
	})
}

func (c *Cloud) setDesiredCapacity(r *request) (any, error) {
	g, err := c.namedGroup(r)
	if err != nil {
		return nil, err
	}
	switch desired := r.params.number("DesiredCapacity"); {
	case desired > g.Max:
		return nil, invalid("New SetDesiredCapacity value %d is above max value %d for the AutoScalingGroup.", desired, g.Max)
	case desired < g.Min:
		return nil, invalid("New SetDesiredCapacity value %d is below min value %d for the AutoScalingGroup.", desired, g.Min)
	default:
		g.Desired, g.retryAt = desired, time.Time{}
	}
	c.reconcile(g)
	return struct{}{}, nil
}

// terminateInstance takes the worst reading of a repeat: while the instance is
// still listed, it lowers desired capacity again.
func (c *Cloud) terminateInstance(r *request) (any, error) {
	g, i := c.findInstance(r.params["InstanceId"])
	if i == nil {
		return nil, invalid("Instance Id not found - No managed instance found for instance ID: %s", r.params["InstanceId"])
	}
	if r.params["ShouldDecrementDesiredCapacity"] == "true" {
		if g.Desired <= g.Min {
			return nil, invalid("Currently, desiredSize equals minSize (%d). Terminating instance without replacement will violate group's min size constraint.", g.Min)
		}
		g.Desired = max(g.Desired-i.units(), g.Min)
	}
	result := struct{ Activity activity }{g.activities[len(g.activities)-1]}
	if i.State == InService {
		result.Activity = c.end(g, i, ByID)
	}
	c.reconcile(g)
	return result, nil
}

func (c *Cloud) setInstanceProtection(r *request) (any, error) {
	g, err := c.namedGroup(r)
	if err != nil {
		return nil, err
	}
	ids := r.params.list("InstanceIds.member")
	if len(ids) > 50 {
		return nil, invalid("The number of instance ids that may be passed in is limited to 50")
	}
	chosen := slices.DeleteFunc(g.inService(), func(i *Instance) bool { return !slices.Contains(ids, i.ID) })
	if len(chosen) < len(ids) {
		return nil, invalid("One of the instances %v is not in InService in Auto Scaling group %s.", ids, g.Name)
	}
	for _, i := range chosen {
		i.Protected = r.params["ProtectedFromScaleIn"] == "true"
	}
	c.reconcile(g)
	return struct{}{}, nil
}
