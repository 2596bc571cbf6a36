package asg

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/catalog"
	"github.com/outrigger-autoscaler/outrigger/pkg/catalog/fetch"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

const (
	namesPerCall = 100
	// catalogueRest is short because the proxy starts from its built-in table and fetches AWS's behind.
	catalogueRest = 50 * time.Second
)

// describe fills in the types from the proxy's catalogue, or else from the built-in table, and leaves
// out those that neither knows.
func (q *inquiry) describe(ctx context.Context, types []model.LaunchType) []model.LaunchType {
	known := map[string]catalog.InstanceType{}
	for names := range slices.Chunk(typeNames(types), namesPerCall) {
		found, _ := q.types.get(ctx, q.Client, strings.Join(names, ","), catalogueRest, func(ctx context.Context) (map[string]catalog.InstanceType, error) {
			found, _, err := fetch.InstanceTypes(ctx, q.ec2, names...)
			return found, err
		})
		maps.Copy(known, found)
	}
	var described []model.LaunchType
	for _, t := range types {
		record, found := known[t.Name]
		if !found {
			record, found = catalog.BuiltinType(t.Name)
		}
		if !found {
			q.note(&missing{note: fmt.Sprintf("instance type %q is in neither AWS's list nor the built-in table; check its name, and allow ec2:DescribeInstanceTypes", t.Name)})
			continue
		}
		t.InstanceType, t.Units = record, cmp.Or(t.Units, unitsOf(record, q.group.Source.Unit))
		described = append(described, t)
	}
	return described
}

func typeNames(types []model.LaunchType) []string {
	names := make([]string, len(types))
	for i := range types {
		names[i] = types[i].Name
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// price adds the former types, and the prices of all. It cannot fail: the built-in table stands in.
func (q *inquiry) price(ctx context.Context, d *model.Definition) {
	former := slices.DeleteFunc(liveTypes(q.group), func(name string) bool { return includes(d.Types, name) })
	all := append(d.Types, q.describe(ctx, named(former, 0, model.Boot{}))...)
	list := map[string]catalog.Price{}
	var spot []catalog.SpotPrice
	for names := range slices.Chunk(typeNames(all), namesPerCall) {
		key := strings.Join(names, ",")
		found, _ := q.listPrices.get(ctx, q.Client, key, catalogueRest, func(ctx context.Context) (map[string]catalog.Price, error) {
			return fetch.OnDemandPrices(ctx, q.pricing, q.region, names...)
		})
		maps.Copy(list, found)
		if d.Spot {
			markets, _ := q.spotPrices.get(ctx, q.Client, key, catalogueRest, func(ctx context.Context) ([]catalog.SpotPrice, error) {
				return fetch.SpotPrices(ctx, q.ec2, q.region, names...)
			})
			spot = append(spot, markets...)
		}
	}
	for i := range all {
		t := &all[i]
		if t.OnDemand = list[t.Name]; t.OnDemand.Amount == 0 {
			t.OnDemand = catalog.BuiltinPrices(q.region).Price(t.InstanceType)
		}
		t.SpotPrice = meanSpotPrice(spot, t.Name, q.group.Zones)
	}
	d.Types, d.Former = slices.Clip(all[:len(d.Types)]), all[len(d.Types):]
	if len(d.Types) > len(q.group.Source.Overrides) && !d.Guessed {
		// Among types selected by their attributes, AWS prefers the lowest price for a unit.
		slices.SortStableFunc(d.Types, func(a, b model.LaunchType) int {
			return cmp.Compare(a.OnDemand.Amount/float64(a.Units), b.OnDemand.Amount/float64(b.Units))
		})
	}
}

func meanSpotPrice(markets []catalog.SpotPrice, instanceType string, zones []string) (mean catalog.Price) {
	sum, count := 0.0, 0.0
	for _, m := range markets {
		if m.InstanceType == instanceType && slices.Contains(zones, m.Zone) {
			sum, count = sum+m.Amount, count+1
			mean = m.Price
			mean.Amount = sum / count
		}
	}
	return mean
}
