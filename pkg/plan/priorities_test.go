package plan

import (
	"fmt"
	"strings"
	"testing"
)

func TestPrioritiesAsPeopleWriteThem(t *testing.T) {
	const want = "[{50 [.*spot.* ^gpu-]} {10 [.*]}]"
	for name, text := range map[string]string{
		"block":             "10:\n  - .*\n50:\n  - .*spot.*\n  - ^gpu-\n",
		"unindented lists":  "50:\n- .*spot.*\n- ^gpu-\n10:\n- .*",
		"indented as a lot": "    10:\n      - .*\n    50:\n      - .*spot.*\n      - ^gpu-",
		"flow":              `{10: [".*"], 50: [".*spot.*", '^gpu-']}`,
		"JSON":              `{"10":[".*"],"50":[".*spot.*","^gpu-"]}`,
		"quoted priorities": "\"10\":\n  - .*\n'50':\n  - .*spot.*\n  - ^gpu-\n",
		"Windows":           "\ufeff10:\r\n  - .*\r\n50:\r\n  - .*spot.*\r\n  - ^gpu-\r\n",
		"comments":          "---\n# fallback\n10:\n  - .*  # all\n\n50:\n  - .*spot.*\n  # - old\n  - ^gpu-\n  -\n",
		"repeated priority": "50: [.*spot.*]\n10: [.*]\n50: [^gpu-]",
		"lone pattern":      "10: .*\n50: [.*spot.*, ^gpu-]",
		"anchors":           "10: [&all .*]\n50: [.*spot.*, ^gpu-]",
	} {
		if tiers, err := ParsePriorities(text); err != nil || fmt.Sprint(tiers) != want {
			t.Errorf("%s: %v, %v; want %s", name, tiers, err, want)
		}
	}
	if tiers, err := ParsePriorities("-5: [2024]\n0:\n1: [no]"); err != nil || fmt.Sprint(tiers) != "[{1 [no]} {0 []} {-5 [2024]}]" {
		t.Errorf("odd scalars: %v, %v", tiers, err)
	}
}

func TestMistakenPrioritiesNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                "empty",
		"# nothing yet":                   "empty",
		"10:":                             "name no group",
		"- .*":                            "not a map",
		"high:\n  - .*":                   `line 1: the priority "high" is not a whole number`,
		"1.5: [a]":                        "not a whole number",
		"priorities:\n  10:\n    - .*":    `"priorities" is not a whole number`,
		"10:\n  - *spot*":                 "quote patterns that start with *",
		"10:\n  - '*spot*'":               `line 2: "*spot*" is not a regular expression`,
		"10:\n\t- .*":                     "indent with spaces",
		"10:\n  - [abc]":                  "line 2: priority 10 holds something other than a pattern",
		"10:\n  -.*spot\n  -.*gpu":        "a space after each dash",
		"10: [a]\n---\n20: [b]":           "more than one YAML document",
		strings.Repeat("#", 1<<20+1):      "the most is",
		strings.Repeat("1: [a]\n", 10001): "more than 10000 patterns",
	} {
		if tiers, err := ParsePriorities(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: %v, %v; want an error with %q", text, tiers, err, want)
		}
	}
}

func FuzzPriorities(f *testing.F) {
	f.Add("10:\n  - .*\n50: &a [spot, '^gpu']\n60: *a")
	f.Fuzz(func(t *testing.T, text string) {
		tiers, err := ParsePriorities(text)
		if (err == nil) == (len(tiers) == 0) {
			t.Fatalf("tiers %v with error %v", tiers, err)
		}
		for i := 1; i < len(tiers); i++ {
			if tiers[i].Priority >= tiers[i-1].Priority {
				t.Fatalf("tiers out of order: %v", tiers)
			}
		}
	})
}
