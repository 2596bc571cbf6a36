package plan

import "time"

const wholeDay = 24 * time.Hour

// Opens returns the first time, from now on, at which the windows let a swap start.
func (c *Consolidation) Opens(now time.Time) time.Time {
	if len(c.Windows) == 0 {
		return now
	}
	midnight := now.UTC().Truncate(wholeDay)
	first := now.Add(7 * wholeDay)
	for _, w := range c.Windows {
		length := w.Until - w.From
		if length <= 0 {
			length += wholeDay
		}
		for day := -1; day <= 7; day++ {
			start := midnight.AddDate(0, 0, day).Add(w.From)
			if w.Days[start.Weekday()] && start.Add(length).After(now) && start.Before(first) {
				first = start
			}
		}
	}
	if first.Before(now) {
		return now
	}
	return first
}
