package plan

import (
	"strings"
	"testing"
	"time"
)

func TestTagsOverrideRemovalOptions(t *testing.T) {
	got, warnings := RemovalOptionsFor(map[string]string{
		"Name": "web",
		optionTagPrefix + "scaledownutilizationthreshold":    "0.7",
		optionTagPrefix + "scaledowngpuutilizationthreshold": " 0 ",
		optionTagPrefix + "scaledownunneededtime":            "1m30s",
		optionTagPrefix + "scaledownunreadytime":             "1h",
		optionTagPrefix + "ignoredaemonsetsutilization":      "True",
	}, RemovalOptions{GPUUtilizationThreshold: 0.5})
	want := RemovalOptions{UtilizationThreshold: 0.7, UnneededTime: 90 * time.Second, UnreadyTime: time.Hour, IgnoreDaemonSetsUtilization: true}
	if got != want || warnings != nil {
		t.Errorf("got %+v and %q, want %+v", got, warnings, want)
	}
}

func TestABadOptionTagKeepsTheDefaultAndWarns(t *testing.T) {
	defaults := RemovalOptions{UtilizationThreshold: 0.5, UnneededTime: time.Minute, IgnoreDaemonSetsUtilization: true}
	for _, test := range []struct{ name, value, hint string }{
		{"scaledownutilizationthreshold", "70", "from 0 to 1"},
		{"scaledownutilizationthreshold", "NaN", "from 0 to 1"},
		{"scaledownunneededtime", "600", "with its unit"},
		{"scaledownunneededtime", "-1m", "with its unit"},
		{"ignoredaemonsetsutilization", "no", "true or false"},
		{"scale-down-unneeded-time", "5m", "scaledownunneededtime"},
	} {
		got, warnings := RemovalOptionsFor(map[string]string{optionTagPrefix + test.name: test.value}, defaults)
		if got != defaults || len(warnings) != 1 || !strings.Contains(warnings[0], test.hint) {
			t.Errorf("%s=%s: got %+v and %q", test.name, test.value, got, warnings)
		}
	}
}
