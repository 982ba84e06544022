package target

import (
	"math"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

func TestJudge(t *testing.T) {
	const rows = "# a comment\nours,error,5,0.1\nours,held,75,0.1\nours,noisy,8,8\ntheirs,other,50,1\n"
	known := testkit.Must(knownMisses(rows, "ours"))
	for _, c := range []struct {
		name  string
		mode  Mode
		moved Figure
		line  string
		fails bool
	}{
		{"as listed", AllowKnown, AtMost("error", 0.05, 0.03), "known   error: 5.00%, target at most 3%", false},
		{"as listed, but strict", Strict, AtMost("error", 0.05, 0.03), "known   error", true},
		{"within the slack", AllowKnown, AtMost("error", 0.0509, 0.03), "known   error", false},
		{"better, but still a miss", AllowKnown, AtMost("error", 0.04, 0.03), "known   error", false},
		{"past the slack", AllowKnown, AtMost("error", 0.0511, 0.03), "WORSE   error", true},
		{"lower under a floor", AllowKnown, AtLeast("held", 0.74, 0.85), "WORSE   held: 74.00%, target at least 85%", true},
		{"unknown", AllowKnown, AtLeast("held", math.NaN(), 0.85), "WORSE   held", true},
		{"listed for another check", AllowKnown, AtMost("other", 0.04, 0.03), "MISSED  other", true},
		{"mended", AllowKnown, AtMost("error", 0.03, 0.03), "MENDED  error", true},
		{"mended over a floor", AllowKnown, AtLeast("held", 0.9, 0.85), "MENDED  held", true},
		{"met by luck", AllowKnown, AtMost("noisy", 0.01, 0.03), "met     noisy", false},
	} {
		figures := []Figure{c.moved}
		for _, f := range []Figure{AtMost("error", 0.05, 0.03), AtLeast("held", 0.75, 0.85), AtMost("noisy", 0.08, 0.03), AtMost("fine", 0.01, 0.03)} {
			if f.Name != c.moved.Name {
				figures = append(figures, f)
			}
		}
		if report, err := judge(known, c.mode, figures); (err != nil) != c.fails || !strings.Contains(report, c.line) || strings.Contains(report, "fine") {
			t.Errorf("%s: error %v, report:\n%s", c.name, err, report)
		}
	}
}

func TestACheckPassesOnlyOnWhatItMeasured(t *testing.T) {
	fine := []Figure{AtMost("fine", 0.01, 0.03)}
	if report, err := judge(nil, Strict, fine); err != nil || report != "Every target is met.\n" {
		t.Errorf("error %v, report %q", err, report)
	}
	if report, err := judge(map[string]knownMiss{"gone": {0.05, 0}}, AllowKnown, fine); err == nil || !strings.Contains(report, "STALE   gone") {
		t.Errorf("a row without a figure: error %v, report %q", err, report)
	}
	if _, err := judge(nil, AllowKnown, nil); err == nil {
		t.Error("a check without figures passes")
	}
}

func TestTheListIsReadWholeOrNotAtAll(t *testing.T) {
	testkit.Must(knownMisses(list, ""))
	for _, row := range []string{"theirs,error,5", "theirs,error,5%,0.1", "theirs,error,5,"} {
		if _, err := knownMisses(row, "ours"); err == nil {
			t.Errorf("%q is read", row)
		}
	}
}
