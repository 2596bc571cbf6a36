package options

import (
	goflag "flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = goflag.Bool("update", false, "rewrite docs/flags.md")

const pageIntro = `# Flags of autoscaler

<!-- Generated from the table in pkg/options: go test ./pkg/options -update -->

Outrigger takes Cluster Autoscaler 1.36's command line, and the flags that recent releases removed.
[differences.md](differences.md) lists where it behaves otherwise, and [awsproxy.md](awsproxy.md) has the sidecar's flags.

Write --name=value, or the value as the next argument. A switch is given bare or as --name=false. An underscore in a name counts as a dash,
and the last value wins unless the flag may be repeated. An unknown flag or a bad value stops the program with one line
that names it.
`

func page() string {
	mention := regexp.MustCompile(`(?m)(^| )(--[a-z][a-z=-]*[a-z])`)
	prose := func(s string) string { return strings.ReplaceAll(mention.ReplaceAllString(s, "$1`$2`"), "*", `\*`) }
	code := func(s string) string {
		if s == "" {
			return ""
		}
		return "`" + strings.ReplaceAll(s, "|", `\|`) + "`"
	}
	var b strings.Builder
	b.WriteString(prose(pageIntro))
	for _, s := range new(Flags).sections() {
		fmt.Fprintf(&b, "\n## %s\n\n", s.title)
		if s.intro != "" {
			b.WriteString(prose(s.intro) + "\n\n")
		}
		switch s.treatment {
		case honoured:
			b.WriteString("| Flag | Default | Meaning |\n|---|---|---|\n")
			for _, row := range s.flags {
				fmt.Fprintf(&b, "| %s | %s | %s |\n", code(row.synopsis()), code(row.fallback), prose(row.meaning()))
			}
		case builtIn, refused:
			fmt.Fprintf(&b, "| Flag | %s |\n|---|---|\n", map[treatment]string{builtIn: "What Outrigger does", refused: "Outrigger has no"}[s.treatment])
			for _, row := range s.flags {
				fmt.Fprintf(&b, "| %s | %s |\n", code(row.synopsis()), prose(row.help))
			}
		case inert:
			b.WriteString("| Why | Flags |\n|---|---|\n")
			for _, family := range inertFamilies {
				members := slices.DeleteFunc(slices.Clone(s.flags), func(f flag) bool { return f.help != family.reason })
				fmt.Fprintf(&b, "| %s | `%s` |\n", prose(family.reason), strings.Join(flagNames(members), "`, `"))
			}
		}
	}
	return b.String()
}

func TestReferencePageIsCurrent(t *testing.T) {
	const path = "../../docs/flags.md"
	if *update {
		if err := os.WriteFile(path, []byte(page()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	stored, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(page(), string(stored)); diff != "" {
		t.Errorf("run go test ./pkg/options -update:\n%s", diff)
	}
}
