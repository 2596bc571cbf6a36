package options

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/outrigger-autoscaler/outrigger/pkg/report/inspect"
)

// value is a pflag.Value that parses into a field of Options.
type value struct {
	// form is how the value is written, for help.
	form       string
	repeatable bool
	parse      func(string) error
	last       string
}

// boolForm is the name by which pflag and cobra know a switch.
const boolForm = "bool"

func (v *value) Type() string   { return v.form }
func (v *value) String() string { return v.last }

func (v *value) Set(s string) error {
	v.last = clean(s)
	return v.parse(v.last)
}

// clean drops the spaces and line ends that templates leave around a value, and the quotes that a shell
// would have removed but a container's argument list keeps.
func clean(s string) string {
	s = strings.TrimSpace(s)
	if len(s) >= 2 && s[0] == s[len(s)-1] && (s[0] == '"' || s[0] == '\'') {
		return strings.TrimSpace(s[1 : len(s)-1])
	}
	return s
}

func (v *value) isTrue() bool {
	on, _ := parseBool(v.last)
	return on
}

func (v *value) switchedOn() bool { return v.isTrue() || v.form != boolForm && v.last != "" }

// single is a value of which the last one given wins.
func single[T any](form string, into *T, parse func(string) (T, error)) *value {
	return &value{form: form, parse: func(s string) (err error) {
		*into, err = parse(s)
		return err
	}}
}

// repeated is a value that adds to those given before it.
func repeated(form string, add func(string) error) *value {
	return &value{form: form, repeatable: true, parse: add}
}

// items splits a comma list, leaving out what is blank.
func items(s string) []string {
	var out []string
	for item := range strings.SplitSeq(s, ",") {
		if item = strings.TrimSpace(item); item != "" {
			out = append(out, item)
		}
	}
	return out
}

func text(form string, into *string) *value {
	return single(form, into, func(s string) (string, error) { return s, nil })
}

func unread(form string) *value { return text(form, new(string)) }
func unreadBoolean() *value     { return boolean(new(bool)) }
func boolean(into *bool) *value { return single(boolForm, into, parseBool) }

func parseBool(s string) (bool, error) {
	on, err := strconv.ParseBool(strings.ToLower(s))
	if err != nil {
		return false, errors.New("write true or false")
	}
	return on, nil
}

func oneOf(into *string, choices ...string) *value {
	return single(strings.Join(choices, "|"), into, func(s string) (string, error) {
		if s = strings.ToLower(s); !slices.Contains(choices, s) {
			return "", errors.New("only " + strings.Join(choices, " or ") + " is supported")
		}
		return s, nil
	})
}

func objectName(into *string) *value {
	return single("NAME", into, func(s string) (string, error) {
		if len(validation.IsDNS1123Subdomain(s)) > 0 {
			return "", errors.New("write a Kubernetes name: lower-case letters, digits and dashes")
		}
		return s, nil
	})
}

// names also splits at commas, which no label key or scheduler name can hold.
func names(form string, into *[]string) *value {
	return repeated(form, func(s string) error {
		*into = append(*into, items(s)...)
		return nil
	})
}

// taintKeys takes the key from a taint that was written out whole.
func taintKeys(into *[]string) *value {
	return repeated("KEY", func(s string) error {
		for _, taint := range items(s) {
			key, _, _ := strings.Cut(strings.ReplaceAll(taint, "=", ":"), ":")
			*into = append(*into, key)
		}
		return nil
	})
}

func parseWhole(s string, least int64) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(s), 10, 32)
	if err != nil || n < least {
		return 0, fmt.Errorf("write a whole number from %d to %d in place of %q", least, math.MaxInt32, s)
	}
	return n, nil
}

func count(into *int, least int64) *value {
	return single("N", into, func(s string) (int, error) {
		n, err := parseWhole(s, least)
		return int(n), err
	})
}

func priority(into *int32) *value { return single("N", into, parsePriority) }

func parsePriority(s string) (int32, error) {
	n, err := parseWhole(s, math.MinInt32)
	return int32(n), err
}

// parseNumber reads a number that is not negative. One that ends in a percent sign is divided by scale.
func parseNumber(s string, scale float64) (float64, bool) {
	digits, isPercent := strings.CutSuffix(s, "%")
	x, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if isPercent {
		x /= scale
	}
	return x, err == nil && x >= 0 && !math.IsInf(x, 0)
}

func share(into *float64) *value {
	return single("SHARE", into, func(s string) (float64, error) {
		if x, ok := parseNumber(s, 100); ok {
			return x, nil
		}
		return 0, errors.New("write a share such as 0.5")
	})
}

func saving(into *float64) *value {
	return single("SHARE", into, func(s string) (float64, error) {
		if x, ok := parseNumber(s, 100); ok && x > 0 && x < 1 {
			return x, nil
		}
		return 0, errors.New("write a share between 0 and 1, such as 0.1 for a tenth")
	})
}

func percentage(into *float64) *value {
	return single("PERCENT", into, func(s string) (float64, error) {
		if x, ok := parseNumber(s, 1); ok {
			return x, nil
		}
		return 0, errors.New("write a percentage such as 45")
	})
}

func duration(into *time.Duration) *value { return single("DURATION", into, parseDuration) }

// period is a duration for which zero makes no sense.
func period(into *time.Duration) *value {
	return single("DURATION", into, func(s string) (time.Duration, error) {
		d, err := parseDuration(s)
		if err == nil && d == 0 {
			err = errors.New("it must be longer than zero")
		}
		return d, err
	})
}

func parseDuration(s string) (time.Duration, error) {
	if d, err := time.ParseDuration(strings.ToLower(s)); err == nil && d >= 0 {
		return d, nil
	}
	if _, err := strconv.ParseUint(s, 10, 64); err == nil {
		return 0, fmt.Errorf("it needs a unit, as in %ss or %sm", s, s)
	}
	return 0, errors.New("write a duration such as 90s, 10m or 1h30m")
}

func listenAddress(into *string) *value {
	return single("HOST:PORT", into, func(s string) (string, error) {
		_, err := hostOf(s)
		return s, err
	})
}

func loopbackAddress(into *string) *value {
	return single("HOST:PORT", into, func(s string) (string, error) {
		if s == "" {
			return "", nil
		}
		host, err := hostOf(s)
		if err == nil && !inspect.IsLoopback(host) {
			err = errors.New("its answers name workloads, so it must be on loopback, such as " + inspect.DefaultAddress + "; reach it with kubectl port-forward")
		}
		return s, err
	})
}

func hostOf(address string) (string, error) {
	host, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", errors.New("write a host and a port, such as 127.0.0.1:8085, or :8085 for every interface")
	}
	return host, nil
}

func loopbackURL(into *string) *value {
	return single("URL", into, func(s string) (string, error) {
		u, err := url.Parse(strings.TrimSuffix(s, "/"))
		if err != nil || u.Scheme != "http" || !inspect.IsLoopback(u.Hostname()) || u.String() != "http://"+u.Host {
			return "", errors.New("awsproxy runs in the same pod, so write a loopback URL such as http://127.0.0.1:8086")
		}
		return u.String(), nil
	})
}
