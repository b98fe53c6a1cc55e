package main

import "testing"

func TestAChangeOfSpeedBetweenTurnsMovesNoRatio(t *testing.T) {
	turn := 0
	side := func(work float64) func() float64 {
		return func() float64 {
			if turn++; turn > 5 { // between the two turns of the middle round
				return 2 * work
			}
			return work
		}
	}
	if a, b := alternate(5, side(10), side(30), func(micros float64) float64 { return micros }); b/a != 3 {
		t.Errorf("got %v and %v, want a ratio of 3", a, b)
	}
}
