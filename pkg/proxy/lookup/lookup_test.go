package lookup

import (
	"net/url"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// The list may change between pages, as when AWS's data replaces the table's.
func TestPagingNeitherRepeatsNorSkips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfN(rapid.StringMatching(`[a-c]{1,3}`), 0, 20)
		lasting, size := names.Draw(t, "lasting"), rapid.IntRange(1, 5).Draw(t, "size")
		var seen []string
		for token := ""; ; {
			p, err := parsePage(token, size, 5)
			var items []string
			items, token = cut(p, set(slices.Concat(lasting, names.Draw(t, "passing"))), func(s string) string { return s })
			if err != nil || len(items) > size {
				t.Fatalf("got %v, %v", items, err)
			}
			if seen = append(seen, items...); token == "" {
				break
			}
		}
		if !slices.Equal(seen, set(slices.Concat(seen, lasting))) {
			t.Fatalf("saw %v", seen)
		}
	})
}

func FuzzNoParameterIsIgnored(f *testing.F) {
	f.Add("InstanceType.1=a&InstanceType.2=b&Filter.1.Name=hypervisor&Filter.1.Value.1=x*&MaxResults=5")
	f.Add("InstanceType.2=b")
	f.Add("Filter.1.Name=bare-metal&Filter.1.Name=x")
	f.Fuzz(func(t *testing.T, query string) {
		params, _ := url.ParseQuery(query)
		r, err := parseTypeRequest(params)
		if err != nil {
			return
		}
		read := len(form(params).takeList("InstanceType"))
		if read > 0 != r.strict {
			t.Errorf("the names in %q were not used", query)
		}
		for _, name := range []string{"Action", "Version", "MaxResults", "NextToken"} {
			delete(params, name)
		}
		left := len(params)
		for _, filter := range r.filters {
			left -= 1 + len(filter.patterns)
		}
		if left != 0 {
			t.Errorf("%d parameters of %q went unread", left, query)
		}
	})
}

func FuzzProductRequest(f *testing.F) {
	f.Add([]byte(`{"ServiceCode":"AmazonEC2","Filters":[{"Type":"TERM_MATCH","Field":"regionCode","Value":"us-east-1"},
{"Type":"EQUALS","Field":"operatingSystem","Value":"linux"},{"Type":"EQUALS","Field":"preInstalledSw","Value":"NA"},{"Type":"EQUALS","Field":"capacitystatus","Value":"Used"},
{"Type":"EQUALS","Field":"tenancy","Value":"Shared"},{"Type":"ANY_OF","Field":"instanceType","Value":"b,a"}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if r, err := parseProductRequest(body); err == nil && (r.region == "" || r.page.size < 1 || r.page.size > 100 || !slices.IsSorted(r.names)) {
			t.Errorf("%s gave %+v", body, r)
		}
	})
}
