package plan

import (
	"testing"
	"time"
)

func TestWindowsOpenAtTheirTimesInUTC(t *testing.T) {
	monday := time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)
	const h = time.Hour
	daily := [7]bool{true, true, true, true, true, true, true}
	weekdays := [7]bool{false, true, true, true, true, true, false}
	on := func(day time.Weekday) (days [7]bool) { days[day] = true; return days }
	for _, test := range []struct {
		windows    []Window
		now, opens time.Duration // after Monday 00:00
	}{
		{nil, 5 * h, 5 * h},
		{[]Window{{daily, 1 * h, 5 * h}}, 1 * h, 1 * h},
		{[]Window{{daily, 1 * h, 5 * h}}, 5 * h, 25 * h},
		{[]Window{{daily, 22 * h, 6 * h}}, 3 * h, 3 * h},
		{[]Window{{weekdays, 22 * h, 6 * h}}, 3 * h, 22 * h},
		{[]Window{{weekdays, 22 * h, 6 * h}}, 123 * h, 123 * h},
		{[]Window{{on(time.Saturday), 0, 0}}, 0, 120 * h},
		{[]Window{{on(time.Saturday), 0, 0}}, 143 * h, 143 * h},
		{[]Window{{on(time.Monday), 1 * h, 2 * h}}, 2 * h, 169 * h},
		{[]Window{{on(time.Wednesday), 1 * h, 2 * h}, {on(time.Tuesday), 1 * h, 2 * h}}, 0, 25 * h},
	} {
		c := Consolidation{Windows: test.windows}
		now := monday.Add(test.now).In(time.FixedZone("far", -9*3600))
		if got := c.Opens(now).Sub(monday); got != test.opens {
			t.Errorf("%v at %v: opens at %v, want %v", test.windows, test.now, got, test.opens)
		}
	}
}
