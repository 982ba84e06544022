package cmd

import (
	"testing"
	"time"
)

func TestATimeMayBeALengthBeforeNow(t *testing.T) {
	now := time.Date(2026, 3, 15, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"24h": "03-14 12:00", "-24h": "03-14 12:00", " 24H": "03-14 12:00", "90m": "03-15 10:30", "1.5d": "03-14 00:00", "2w": "03-01 12:00",
		"1d12h": "03-14 00:00", "3600s": "03-15 11:00", "now": "03-15 12:00", "2026-03-02": "03-02 00:00",
	} {
		var got time.Time
		if err := timeOrAgeInto(&got, now)(text); err != nil || got.Format("01-02 15:04") != want {
			t.Errorf("%q gave %v and %v, want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-", "24", "h", "+24h", "--24h", "1M", "1mo", "1y", "500ms", "1e3h", "24h5", "99999999999w"} {
		var got time.Time
		if err := timeOrAgeInto(&got, now)(text); err == nil {
			t.Errorf("%q was taken for %v", text, got)
		}
	}
}
