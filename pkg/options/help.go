package options

import (
	"fmt"
	"strings"
)

// Help lists every flag, for --help.
func Help() string {
	var b strings.Builder
	for _, s := range new(Flags).sections() {
		fmt.Fprintf(&b, "\n%s:\n%s", s.title, wrap(s.intro, "  "))
		if s.treatment == inert {
			b.WriteString(wrap(strings.Join(flagNames(s.flags), " "), "      "))
			continue
		}
		for _, row := range s.flags {
			heading := row.synopsis()
			if row.fallback != "" {
				heading += " (default " + row.fallback + ")"
			}
			fmt.Fprintf(&b, "  %s\n%s", heading, wrap(row.meaning(), "      "))
		}
	}
	return b.String()
}

func flagNames(flags []flag) []string {
	out := make([]string, len(flags))
	for i, row := range flags {
		out[i] = "--" + row.name
	}
	return out
}

func (f flag) synopsis() string {
	if f.value.form == boolForm {
		return "--" + f.name
	}
	return "--" + f.name + "=" + f.value.form
}

func (f flag) meaning() string {
	if f.value.repeatable {
		return f.help + " May be repeated."
	}
	return f.help
}

func wrap(paragraph, indent string) string {
	const width = 100
	var b strings.Builder
	line := ""
	for word := range strings.FieldsSeq(paragraph) {
		if line != "" && len(indent)+len(line)+len(word) >= width {
			b.WriteString(indent + line + "\n")
			line = ""
		}
		line = strings.TrimPrefix(line+" "+word, " ")
	}
	if line != "" {
		b.WriteString(indent + line + "\n")
	}
	return b.String()
}
