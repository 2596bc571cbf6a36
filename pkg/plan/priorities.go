package plan

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// maxPrioritiesBytes is what a ConfigMap can hold.
	maxPrioritiesBytes = 1 << 20
	maxPatterns        = 10_000
)

const prioritiesShape = `write a priority, then a list of patterns: 10: [".*spot.*"]`

// ParsePriorities reads the value of the key "priorities" in the priority expander's ConfigMap: YAML
// or JSON that maps whole numbers to lists of regular expressions. The tiers come highest first.
//
// Beyond what Cluster Autoscaler accepts, a priority may be quoted or repeated, and a lone pattern
// needs no list.
func ParsePriorities(text string) ([]PriorityTier, error) {
	if len(text) > maxPrioritiesBytes {
		return nil, fmt.Errorf("the priorities take %d bytes, and the most is %d", len(text), maxPrioritiesBytes)
	}
	root, err := onlyDocument(text)
	if err != nil {
		return nil, err
	}
	if root.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("line %d: the priorities are not a map; %s", root.Line, prioritiesShape)
	}
	var tiers []PriorityTier
	patterns := 0
	for pair := range slices.Chunk(root.Content, 2) {
		tier, err := parseTier(pair[0], pair[1])
		if err != nil {
			return nil, err
		}
		if patterns += len(tier.Groups); patterns > maxPatterns {
			return nil, fmt.Errorf("the priorities have more than %d patterns", maxPatterns)
		}
		tiers = append(tiers, tier)
	}
	if patterns == 0 {
		return nil, errors.New("the priorities name no group; " + prioritiesShape)
	}
	return mergeTiers(tiers), nil
}

// onlyDocument returns the one YAML document that is not empty.
func onlyDocument(text string) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the priorities are empty; " + prioritiesShape)
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, fmt.Errorf("the priorities are not valid YAML (indent with spaces, and quote patterns that start with * or [): %w", err)
		case document.Content[0].ShortTag() == "!!null":
		case root != nil:
			return nil, fmt.Errorf("line %d: the priorities have more than one YAML document; remove the ---", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

func parseTier(key, value *yaml.Node) (PriorityTier, error) {
	var tier PriorityTier
	if key.Decode(&tier.Priority) != nil || key.ShortTag() != "!!int" {
		var err error
		if tier.Priority, err = strconv.Atoi(strings.TrimSpace(key.Value)); err != nil {
			return tier, fmt.Errorf("line %d: the priority %q is not a whole number; %s", key.Line, key.Value, prioritiesShape)
		}
	}
	entries := []*yaml.Node{value}
	if list := unalias(value); list.Kind == yaml.SequenceNode {
		entries = list.Content
	} else if isRunOn(list) {
		return tier, fmt.Errorf("line %d: a list needs a space after each dash: %q", list.Line, list.Value)
	}
	for _, entry := range entries {
		entry = unalias(entry)
		if entry.Kind != yaml.ScalarNode {
			return tier, fmt.Errorf("line %d: priority %d holds something other than a pattern; quote it", entry.Line, tier.Priority)
		}
		if entry.ShortTag() == "!!null" {
			continue // its patterns are commented out
		}
		pattern, err := regexp.Compile(entry.Value)
		if err != nil {
			return tier, fmt.Errorf("line %d: %q is not a regular expression (for any text write .* and not *): %w", entry.Line, entry.Value, err)
		}
		tier.Groups = append(tier.Groups, pattern)
	}
	return tier, nil
}

// isRunOn reports whether a value is a list whose dashes lack their spaces, which YAML reads as one text.
func isRunOn(value *yaml.Node) bool {
	return value.Kind == yaml.ScalarNode && value.Style == 0 && strings.HasPrefix(value.Value, "-")
}

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// mergeTiers sorts tiers, highest first, and joins those of one priority.
func mergeTiers(tiers []PriorityTier) []PriorityTier {
	slices.SortStableFunc(tiers, func(a, b PriorityTier) int { return cmp.Compare(b.Priority, a.Priority) })
	merged := tiers[:1]
	for _, tier := range tiers[1:] {
		if last := &merged[len(merged)-1]; last.Priority == tier.Priority {
			last.Groups = append(last.Groups, tier.Groups...)
		} else {
			merged = append(merged, tier)
		}
	}
	return merged
}
