package fetch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/pricing"

	"github.com/outrigger-autoscaler/outrigger/pkg/catalog"
)

// priceList answers for each type named in the request with the given pricePerUnit objects.
type priceList struct {
	t     *testing.T
	rates []string
}

func (l priceList) GetProducts(_ context.Context, in *pricing.GetProductsInput, _ ...func(*pricing.Options)) (*pricing.GetProductsOutput, error) {
	names := *in.Filters[len(in.Filters)-1].Value
	if len(names) > 1024 {
		l.t.Errorf("a filter of %d characters", len(names))
	}
	out := &pricing.GetProductsOutput{}
	for name := range strings.SplitSeq(names+",unasked.large", ",") {
		for _, rate := range l.rates {
			out.PriceList = append(out.PriceList, fmt.Sprintf(`{"product":{"attributes":{"instanceType":%q,"vcpu":"2"}},"terms":{
				"OnDemand":{"A.B":{"priceDimensions":{"A.B.C":{"unit":"Hrs","pricePerUnit":%s}}}},
				"Reserved":{"A.D":{"priceDimensions":{"A.D.E":{"unit":"Quantity","pricePerUnit":{"USD":"999"}}}}}}}`, name, rate))
		}
	}
	return out, nil
}

func TestOnlyAPositiveOnDemandRateIsAPrice(t *testing.T) {
	for _, c := range []struct {
		region string
		rates  []string
		want   string
	}{
		{"us-east-1", []string{`{"USD":"0.0960000000"}`, `{"USD":"0.0000000000"}`}, "0.096 USD"},
		{"cn-north-1", []string{`{"USD":"0.1","CNY":"0.7"}`}, "0.7 CNY"},
		{"eusc-de-east-1", []string{`{"EUR":"0.11"}`}, "0.11 EUR"},
		{"us-east-1", []string{`{"USD":"NaN"}`, `{"USD":"-1"}`, `{}`}, "0 "},
	} {
		prices, err := OnDemandPrices(t.Context(), priceList{t, c.rates}, c.region, "m5.large")
		if p := prices["m5.large"]; err != nil || fmt.Sprintf("%v %s", p.Amount, p.Currency) != c.want || p.Estimated {
			t.Errorf("%s: got %+v, %v", c.rates, prices, err)
		}
	}
}

func TestManyNamesAreAskedForInParts(t *testing.T) {
	var names []string
	for it := range catalog.BuiltinTypes() {
		names = append(names, it.Name)
	}
	prices, err := OnDemandPrices(t.Context(), priceList{t, []string{`{"USD":"1"}`}}, "us-east-1", names...)
	if err != nil || !slices.Equal(slices.Sorted(maps.Keys(prices)), names) {
		t.Errorf("got %d prices for %d names, error %v", len(prices), len(names), err)
	}
}
