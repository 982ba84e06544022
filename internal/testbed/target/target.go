// Package target holds measured figures to the project's targets.
//
// A target never moves. A figure that misses one is listed in known-misses.csv, so that
// a check can tell the miss that is known from one that is new or has got worse.
package target

import (
	_ "embed"
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Figure is a measured share with its target. 0.03 is 3%.
type Figure struct {
	Name         string
	value, bound float64
	floor        bool
}

// AtMost returns a figure that should not be above a bound.
func AtMost(name string, value, bound float64) Figure { return Figure{name, value, bound, false} }

// AtLeast returns a figure that should not be below a bound.
func AtLeast(name string, value, bound float64) Figure { return Figure{name, value, bound, true} }

// past returns how far the figure is on the wrong side of x. An unknown figure is infinitely far.
func (f Figure) past(x float64) float64 {
	switch {
	case math.IsNaN(f.value):
		return math.Inf(1)
	case f.floor:
		return x - f.value
	}
	return f.value - x
}

// Missed reports whether the figure misses its target.
func (f Figure) Missed() bool { return f.past(f.bound) > 0 }

func (f Figure) String() string {
	side := "at most"
	if f.floor {
		side = "at least"
	}
	return fmt.Sprintf("%s: %.2f%%, target %s %.4g%%", f.Name, 100*f.value, side, 100*f.bound)
}

// Mode says which misses fail a check.
type Mode int

const (
	// Strict fails on every miss.
	Strict Mode = iota
	// AllowKnown passes a known miss that is no worse than listed.
	AllowKnown
)

const listPath = "internal/testbed/target/known-misses.csv"

//go:embed known-misses.csv
var list string

// knownMiss is a row of the list: the figure as it was measured, and how far a run may stray from that.
type knownMiss struct{ value, slack float64 }

// Judge holds the figures of a named check to their targets. The report has a line for
// each miss, and for each row of the list that is out of date. The error says that the check fails.
func Judge(check string, mode Mode, figures []Figure) (report string, err error) {
	known, err := knownMisses(list, check)
	if err != nil {
		return "", fmt.Errorf("%s: %w", listPath, err)
	}
	return judge(known, mode, figures)
}

func judge(known map[string]knownMiss, mode Mode, figures []Figure) (report string, err error) {
	failed := len(figures) == 0
	note := func(fails bool, format string, args ...any) {
		failed, report = failed || fails, report+fmt.Sprintf(format+"\n", args...)
	}
	unmeasured := maps.Clone(known)
	for _, f := range figures {
		was, listed := known[f.Name]
		delete(unmeasured, f.Name)
		switch {
		case f.Missed() && !listed:
			note(true, "MISSED  %v", f)
		case f.Missed() && f.past(was.value) > was.slack:
			note(true, "WORSE   %v; listed at %.2f%%", f, 100*was.value)
		case f.Missed():
			note(mode == Strict, "known   %v; listed at %.2f%%", f, 100*was.value)
		case listed && -f.past(was.value) > was.slack:
			note(true, "MENDED  %v; remove its row from %s", f, listPath)
		case listed:
			note(false, "met     %v; listed at %.2f%%, which is within its slack. If it stays so, remove its row from %s", f, 100*was.value, listPath)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unmeasured)) {
		note(true, "STALE   %s: not measured; remove its row from %s", name, listPath)
	}
	switch {
	case failed:
		return report, errors.New("the check fails")
	case report == "":
		report = "Every target is met.\n"
	}
	return report, nil
}

// knownMisses returns one check's rows, by figure.
func knownMisses(list, check string) (map[string]knownMiss, error) {
	reader := csv.NewReader(strings.NewReader(list))
	reader.Comment, reader.FieldsPerRecord = '#', 4
	rows, err := reader.ReadAll()
	if err != nil {
		return nil, err
	}
	known := map[string]knownMiss{}
	for _, row := range rows {
		value, badValue := strconv.ParseFloat(row[2], 64)
		slack, badSlack := strconv.ParseFloat(row[3], 64)
		if err := errors.Join(badValue, badSlack); err != nil {
			return nil, err
		}
		if row[0] == check {
			known[row[1]] = knownMiss{value / 100, slack / 100}
		}
	}
	return known, nil
}
