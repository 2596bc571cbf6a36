package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

const optionTagPrefix = "k8s.io/cluster-autoscaler/node-template/autoscaling-options/"

// RemovalOptionsFor applies a group's autoscaling-options tags to the defaults. A tag that cannot be
// understood changes nothing and gives a warning.
func RemovalOptionsFor(tags map[string]string, defaults RemovalOptions) (RemovalOptions, []string) {
	options := defaults
	var warnings []string
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		name, ok := strings.CutPrefix(key, optionTagPrefix)
		if !ok {
			continue
		}
		if err := options.set(name, strings.TrimSpace(tags[key])); err != nil {
			warnings = append(warnings, fmt.Sprintf("tag %s=%q is ignored: %v", key, tags[key], err))
		}
	}
	return options, warnings
}

func (o *RemovalOptions) set(name, value string) error {
	switch name {
	case "scaledownutilizationthreshold":
		return setShare(&o.UtilizationThreshold, value)
	case "scaledowngpuutilizationthreshold":
		return setShare(&o.GPUUtilizationThreshold, value)
	case "scaledownunneededtime":
		return setDuration(&o.UnneededTime, value)
	case "scaledownunreadytime":
		return setDuration(&o.UnreadyTime, value)
	case "ignoredaemonsetsutilization":
		on, err := strconv.ParseBool(value)
		if err != nil {
			return errors.New("write true or false")
		}
		o.IgnoreDaemonSetsUtilization = on
		return nil
	}
	return errors.New("the options are scaledownutilizationthreshold, scaledowngpuutilizationthreshold, " +
		"scaledownunneededtime, scaledownunreadytime and ignoredaemonsetsutilization")
}

func setShare(field *float64, value string) error {
	if share, err := strconv.ParseFloat(value, 64); err == nil && share >= 0 && share <= 1 {
		*field = share
		return nil
	}
	return errors.New("write a number from 0 to 1, such as 0.5")
}

func setDuration(field *time.Duration, value string) error {
	if d, err := time.ParseDuration(value); err == nil && d >= 0 {
		*field = d
		return nil
	}
	return errors.New("write a duration with its unit, such as 10m")
}
