package options

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/asg"
	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

func parseRange(least, most string) (plan.Range, error) {
	low, errLow := strconv.ParseUint(strings.TrimSpace(least), 10, 63)
	high, errHigh := strconv.ParseUint(strings.TrimSpace(most), 10, 63)
	switch {
	case errLow != nil || errHigh != nil:
		return plan.Range{}, fmt.Errorf("the minimum and maximum must be whole numbers without a unit, not %q and %q", least, most)
	case low > high:
		return plan.Range{}, fmt.Errorf("the minimum %d is above the maximum %d", low, high)
	}
	// Far beyond any cluster, and low enough that GiB can be turned into bytes.
	const ceiling = 1<<31 - 1
	return plan.Range{Min: int64(min(low, ceiling)), Max: int64(min(high, ceiling))}, nil
}

func bounds(into *plan.Range) *value {
	return single("MIN:MAX", into, func(s string) (plan.Range, error) {
		least, most, ok := strings.Cut(s, ":")
		if !ok {
			return plan.Range{}, errors.New("write MIN:MAX, such as 0:1000")
		}
		return parseRange(least, most)
	})
}

func gpuBounds(into *map[string]plan.Range) *value {
	return repeated("TYPE:MIN:MAX", func(s string) (err error) {
		parts := strings.Split(s, ":")
		if len(parts) != 3 || parts[0] == "" {
			return errors.New("write TYPE:MIN:MAX, such as nvidia-tesla-t4:0:16")
		}
		if *into == nil {
			*into = map[string]plan.Range{}
		}
		(*into)[strings.TrimSpace(parts[0])], err = parseRange(parts[1], parts[2])
		return err
	})
}

func namedGroups(into *asg.Discovery) *value {
	return repeated("MIN:MAX:NAME", func(s string) error {
		parts := strings.SplitN(s, ":", 3)
		if len(parts) != 3 || parts[2] == "" {
			return errors.New("write MIN:MAX:NAME, such as 1:10:workers")
		}
		size, err := parseRange(parts[0], parts[1])
		if err != nil {
			return err
		}
		if into.Named == nil {
			into.Named = map[string]asg.Bounds{}
		}
		into.Named[strings.TrimSpace(parts[2])] = asg.Bounds{Min: int(size.Min), Max: int(size.Max)}
		return nil
	})
}

func discoveryTags(into *asg.Discovery) *value {
	return repeated("asg:tag=KEY[=VALUE],...", func(s string) error {
		kind, list, _ := strings.Cut(s, "=")
		tags := items(list)
		if !strings.EqualFold(strings.ReplaceAll(kind, " ", ""), "asg:tag") || len(tags) == 0 {
			return errors.New("write asg:tag= and the tags, such as asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/CLUSTER")
		}
		if into.Tags == nil {
			into.Tags = map[string]string{}
		}
		for _, tag := range tags {
			key, wanted, _ := strings.Cut(tag, "=")
			if key == "" {
				return fmt.Errorf("the tag %q has no key", tag)
			}
			into.Tags[strings.TrimSpace(key)] = strings.TrimSpace(wanted)
		}
		return nil
	})
}

func expanders(into *[]plan.Expander) *value {
	known := []string{string(plan.Price), string(plan.Priority), string(plan.LeastWaste), string(plan.MostPods), string(plan.LeastNodes), string(plan.Random)}
	return single("NAME,...", into, func(s string) (chain []plan.Expander, _ error) {
		for _, name := range items(strings.ToLower(s)) {
			switch {
			case name == "grpc":
				return nil, errors.New("the gRPC expander is not supported; use priority or price, or leave the flag out")
			case !slices.Contains(known, name):
				if likely, ok := closest(name, known); ok {
					return nil, fmt.Errorf("there is no expander %q; did you mean %s?", name, likely)
				}
				return nil, fmt.Errorf("there is no expander %q; choose from %s", name, strings.Join(known, ", "))
			case slices.Contains(chain, plan.Expander(name)):
				return nil, fmt.Errorf("%s is there twice; keep the first", name)
			case slices.Contains(chain, plan.Random):
				return nil, fmt.Errorf("random leaves nothing for %s to choose; put random last", name)
			}
			chain = append(chain, plan.Expander(name))
		}
		return chain, nil
	})
}

func drainTiers(into *[]control.DrainTier) *value {
	return single("PRIORITY:SECONDS,...", into, func(s string) (tiers []control.DrainTier, _ error) {
		for _, item := range items(s) {
			from, grace, _ := strings.Cut(item, ":")
			level, errLevel := parsePriority(from)
			seconds, errSeconds := parseWhole(grace, 0)
			if errLevel != nil || errSeconds != nil {
				return nil, fmt.Errorf("%q is not PRIORITY:SECONDS, as in 0:60,1000:120", item)
			}
			if slices.ContainsFunc(tiers, func(t control.DrainTier) bool { return t.Priority == level }) {
				return nil, fmt.Errorf("priority %d is there twice; keep one", level)
			}
			tiers = append(tiers, control.DrainTier{Priority: level, Grace: time.Duration(seconds) * time.Second})
		}
		slices.SortFunc(tiers, func(a, b control.DrainTier) int { return cmp.Compare(a.Priority, b.Priority) })
		return tiers, nil
	})
}
