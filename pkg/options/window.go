package options

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

func windows(into *[]plan.Window) *value {
	return repeated("[DAYS] [HH:MM-HH:MM]", func(s string) error {
		w, err := parseWindow(s)
		*into = append(*into, w)
		return err
	})
}

// parseWindow reads days, a stretch of hours, or both. What is left out means all of it.
func parseWindow(s string) (w plan.Window, err error) {
	days, hours := strings.TrimSpace(strings.TrimSuffix(strings.ToLower(s), "utc")), ""
	if days == "" {
		return w, errors.New("write days, hours or both, such as 'Mon-Fri 22:00-06:00'")
	}
	if at := strings.IndexAny(days, "0123456789"); at >= 0 {
		days, hours = days[:at], days[at:]
	}
	if w.Days, err = parseDays(days); err != nil || hours == "" {
		return w, err
	}
	from, until, _ := strings.Cut(hours, "-")
	if w.From, err = parseClock(from); err != nil {
		return w, err
	}
	w.Until, err = parseClock(until)
	return w, err
}

func parseDays(s string) (days [7]bool, _ error) {
	spans := items(s)
	if len(spans) == 0 {
		spans = []string{"sun-sat"}
	}
	for _, span := range spans {
		from, until, isRange := strings.Cut(span, "-")
		if !isRange {
			until = from
		}
		first, okFirst := parseDay(from)
		last, okLast := parseDay(until)
		if !okFirst || !okLast {
			return days, fmt.Errorf("%q is not a day or a range of days, such as Sat or Mon-Fri", span)
		}
		for day := first; day != last; day = (day + 1) % 7 {
			days[day] = true
		}
		days[last] = true
	}
	return days, nil
}

func parseDay(s string) (time.Weekday, bool) {
	s = strings.TrimSpace(s)
	for day := time.Sunday; day <= time.Saturday; day++ {
		if len(s) >= 3 && strings.HasPrefix(strings.ToLower(day.String()), s) {
			return day, true
		}
	}
	return 0, false
}

func parseClock(s string) (time.Duration, error) {
	if s = strings.TrimSpace(s); s == "24:00" {
		return 0, nil
	}
	t, err := time.Parse("15:04", s)
	if err != nil {
		return 0, fmt.Errorf("%q is not a time of day; write the hours in UTC, as in 22:00-06:00", s)
	}
	return time.Duration(t.Hour())*time.Hour + time.Duration(t.Minute())*time.Minute, nil
}
