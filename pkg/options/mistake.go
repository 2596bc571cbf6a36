package options

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
)

// Clarify rewrites an error from parsing set as one line that names the flag and the likely intent.
func Clarify(set *pflag.FlagSet, err error) error {
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return fmt.Errorf("--%s=%q: %w", bad.GetFlag().Name, bad.GetValue(), bad.Unwrap())
	}
	if bare, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return fmt.Errorf("--%s needs a value: --%[1]s=%s", bare.GetFlag().Name, bare.GetFlag().Value.Type())
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	name, dashes := unknown.GetSpecifiedName(), "--"
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		name, _, _ = strings.Cut(letters, "=")
		dashes = "-"
	}
	if words := strings.Fields(name); len(words) > 1 && set.Lookup(words[0]) != nil {
		return fmt.Errorf("%q is one argument with a space in it; write --%s=%s", dashes+name, words[0], strings.Join(words[1:], " "))
	}
	var known []string
	set.VisitAll(func(f *pflag.Flag) { known = append(known, f.Name) })
	if likely, ok := closest(name, known); ok {
		return fmt.Errorf("unknown flag %q; did you mean --%s?", dashes+name, likely)
	}
	return fmt.Errorf("unknown flag %q; --help lists them all", dashes+name)
}

// RefuseWords returns an error for the first argument that is not a flag. Cluster Autoscaler skips such
// words, and so reads "--scale-down-enabled false" as true.
func RefuseWords(words []string) error {
	for _, word := range words {
		if _, err := parseBool(word); err == nil {
			return fmt.Errorf("stray argument %q; a switch takes its value after an equals sign, as in --scale-down-enabled=%s", word, word)
		}
		if strings.TrimSpace(word) != "" {
			return fmt.Errorf("%q is neither a command nor a flag; flags start with two plain dashes, and --help lists them", word)
		}
	}
	return nil
}

// closest returns the known name that word is most likely a slip for.
func closest(word string, known []string) (best string, ok bool) {
	const longestName = 80
	if len(word) > longestName {
		return "", false
	}
	word = strings.ToLower(word)
	limit := len(word)/3 + 1
	for _, name := range known {
		d := editDistance(word, name)
		// A name that was cut short, or run on, is further off in letters than in meaning.
		if min(len(word), len(name)) >= 8 && (strings.Contains(name, word) || strings.Contains(word, name)) {
			d = min(d, len(word)/3)
		}
		if d < limit {
			best, limit = name, d
		}
	}
	return best, best != ""
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
