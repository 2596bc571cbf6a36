package nodetemplate

import (
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTagsAsPeopleWriteThem(t *testing.T) {
	type tag struct{ key, value string }
	for clean, variants := range map[tag][]tag{
		{labelTag + "pool", "Batch"}: {
			{labelTag + "pool ", " Batch\r\n"}, {"K8s.io/Cluster-Autoscaler/Node-Template/Label/pool", `"Batch"`}, {"\ufeff" + labelTag + "pool", "Batch\u00a0"},
		},
		{taintTag + "gpu", "true:NoSchedule"}: {
			{taintTag + "gpu", "true:NO_SCHEDULE"}, {taintTag + "gpu", "true : noschedule"}, {taintTag + "gpu", "gpu=true:NoSchedule"},
		},
		{taintTag + "gpu", ":PreferNoSchedule"}: {{taintTag + "gpu", "PREFER_NO_SCHEDULE"}},
		{resourceTag + "ephemeral-storage", "100Gi"}: {
			{resourceTag + "Ephemeral-Storage", "100 GiB"}, {resourceTag + "ephemeral-storage", "100gi"},
		},
		{resourceTag + "memory", "7G"}: {{resourceTag + "memory", "7GB"}, {resourceTag + "memory", "7g"}},
		{resourceTag + "cpu", "1500m"}: {{resourceTag + "CPU", "1.5"}},
	} {
		build := func(x tag) *Template {
			s := groupOf("m5.large")
			s.Tags[x.key] = x.value
			return s.build(t)
		}
		want := build(clean)
		if len(want.Warnings) > 0 || cmp.Equal(want, groupOf("m5.large").build(t)) {
			t.Errorf("%q has no effect, or warns: %q", clean, want.Warnings)
		}
		for _, variant := range variants {
			if diff := cmp.Diff(want, build(variant)); diff != "" {
				t.Errorf("%q differs from %q: %s", variant, clean, diff)
			}
		}
	}
}

func TestMistakenTagWarnsOnceAndChangesNothing(t *testing.T) {
	for _, c := range []struct{ key, value, hint string }{
		{taintTag + "gpu", "true", "value:Effect"},
		{taintTag + "gpu", "true:NoShedule", "NoSchedule"},
		{labelTag + "team", "data science", "not a value"},
		{labelTag, "x", "not a key"},
		{templateTag + "labels/pool", "x", "label/"},
		{"kubernetes.io/cluster-autoscaler/node-template/label/pool", "x", "must start with k8s.io/"},
		{resourceTag + "memory", "lots", "quantity"},
		{resourceTag + "memory", "-1Gi", "quantity"},
		{resourceTag + "cpu", "1e999999999", "quantity"},
		{resourceTag + "ephemeral-storage", "100", "add a unit"},
		{resourceTag + "gpu", "1", "nvidia.com/gpu"},
		{PriceTag, "0,05", "plain number"},
		{PriceTag, "NaN", "plain number"},
	} {
		s := groupOf("m5.large")
		want := s.build(t)
		s.Tags[c.key] = c.value
		got := s.build(t)
		wantWarning(t, got, strconv.Quote(c.key), c.hint)
		if got.Warnings = nil; !cmp.Equal(want, got) {
			t.Errorf("%s = %s changed the template", c.key, c.value)
		}
	}
}

func FuzzTags(f *testing.F) {
	f.Add("taint/gpu", "true:NoSchedule")
	f.Add("resources/memory", "100 GiB")
	f.Add("resources/cpu", "1.5")
	f.Add("label/a", "b")
	f.Fuzz(func(t *testing.T, key, value string) {
		s := groupOf("m5.large")
		s.Tags[templateTag+key] = value
		template := s.build(t)
		if len(template.Warnings) > 1 {
			t.Errorf("warnings %q", template.Warnings)
		}
		for name, amount := range template.Nodes[0].Allocatable.All() {
			if amount < 0 {
				t.Errorf("%s = %d", name, amount)
			}
		}
	})
}
