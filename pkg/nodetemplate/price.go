package nodetemplate

import (
	"fmt"
	"slices"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/catalog"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

const (
	// spotDiscount is taken off the On-Demand price where no Spot price is known.
	spotDiscount = 0.6
	// SourceTag marks a price that a group's tag states.
	SourceTag catalog.Source = "tag"
)

// Prices is an instance's On-Demand price per hour, and what it really costs.
type Prices struct{ List, Real catalog.Price }

// PriceOf returns the prices of one of the group's instances. Those of a new node stand in, as
// estimates, for a type that the template has not heard of.
func (t *Template) PriceOf(instanceType string) (list, real catalog.Price) {
	if p, known := t.Prices[instanceType]; known {
		return p.List, p.Real
	}
	list, real = t.ListPrice, t.Price
	list.Estimated, real.Estimated = true, true
	return list, real
}

func (d *draft) price() {
	d.Prices = map[string]Prices{}
	for _, t := range slices.Concat(d.definition.Former, d.types) {
		d.Prices[t.Name] = d.pricesOf(t)
	}
	// AWS launches its preferred type when it can, and a node may be only a part of that.
	first := d.types[0]
	share := float64(d.Units) / float64(max(first.Units, 1))
	d.ListPrice, d.Price = d.Prices[first.Name].List, d.Prices[first.Name].Real
	d.ListPrice.Amount *= share
	d.Price.Amount *= share
	d.priceFigure("list price", d.ListPrice, "")
	if d.Spot && d.tags.price == 0 {
		how := "Spot, "
		if first.SpotPrice.Amount == 0 {
			how = fmt.Sprintf("Spot taken as %.0f%% off the list price, ", spotDiscount*100)
		}
		d.priceFigure("price", d.Price, how)
	}
}

func (d *draft) pricesOf(t model.LaunchType) Prices {
	if d.tags.price > 0 {
		stated := catalog.Price{
			Amount: d.tags.price * float64(max(t.Units, d.Units)) / float64(d.Units), Currency: t.OnDemand.Currency,
			Origin: catalog.Origin{Source: SourceTag},
		}
		return Prices{stated, stated}
	}
	if !d.Spot {
		return Prices{t.OnDemand, t.OnDemand}
	}
	real := t.SpotPrice
	if real.Amount == 0 || real.Currency != t.OnDemand.Currency {
		real = t.OnDemand
		real.Amount, real.Estimated = real.Amount*(1-spotDiscount), true
	}
	// Which of a blended group's instances are Spot cannot be told, so each counts at the mean.
	if share := float64(d.definition.OnDemandPercent) / 100; share > 0 {
		real.Amount, real.Estimated = real.Amount*(1-share)+t.OnDemand.Amount*share, true
	}
	return Prices{t.OnDemand, real}
}

func (d *draft) priceFigure(name string, p catalog.Price, how string) {
	source := how + string(p.Source)
	if !p.AsOf.IsZero() {
		source += " as of " + p.AsOf.UTC().Format(time.DateOnly)
	}
	if p.Estimated {
		source += ", estimated"
	}
	d.figure(name, fmt.Sprintf("%.4f %s an hour", p.Amount, p.Currency), source)
}
