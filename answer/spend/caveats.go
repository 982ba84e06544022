package spend

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/sim/experiment/resample"
)

// Reading is a month's ordinary spend if the log is read another way.
type Reading struct {
	If  string        `json:"if"`
	USD figure.Number `json:"usd"`
}

// otherReadings covers what no log can tell: whether a silence is missing or idle, and whether a new level will last.
func (e evidence) otherReadings(days *resample.Days) (readings []Reading) {
	const farApart, recent = 1.25, 2
	usual := e.ordinaryMonth(days)
	if stretched := (e.observed + e.missing) / e.observed; stretched > farApart {
		readings = append(readings, Reading{"the gaps in the log were really idle", figure.Number(usual / stretched)})
	}
	if len(days.Offsets) < enoughDays {
		return readings
	}
	earlier, last := days.Offsets[:len(days.Offsets)-recent], days.Offsets[len(days.Offsets)-recent:]
	apart := slices.Min(last) > slices.Max(earlier) || slices.Max(last) < slices.Min(earlier)
	month := 0.0
	for _, d := range e.days[len(e.days)-recent:] {
		month += d.Amount * MonthDays / recent
	}
	if apart && max(month/usual, usual/month) > farApart {
		readings = append(readings, Reading{"traffic stays as in its last two days", figure.Number(month)})
	}
	return readings
}

func (e evidence) caveats(f *Forecast, days *resample.Days) []string {
	caveats := []string{}
	say := func(format string, args ...any) { caveats = append(caveats, fmt.Sprintf(format, args...)) }
	switch {
	case e.observed*float64(day) < float64(shortestLog):
		say("The log is too short for a forecast: it covers under %.0f minutes. Load a week or more.", shortestLog.Minutes())
		return caveats
	case len(e.days) == 0:
		say("The log is too short: it has no whole day, so the month repeats its hours, and is assumed to be off by about %.0f%%. Load a week or more.", 100*days.Spread)
	case days.Offsets == nil:
		say("The log is too short to show how days differ, which is assumed to be by about %.0f%%. Load a week or more.", 100*days.Spread)
	case f.TooShort:
		say("The log is too short to show a week's pattern: it has %d whole days. Load a week or more.", len(e.days))
	}
	if f.TooCalm {
		say("The log is too calm to show what incidents cost: it has %d, and a bad month may cost more than it suggests.", len(e.extras))
	}
	switch hours := 24 * e.missing; {
	case hours >= 48:
		say("%.0f days without any request are taken to be missing from the log, and are left out.", e.missing)
	case hours >= 2:
		say("%.0f hours without any request are taken to be missing from the log, and are left out.", hours)
	}
	if e.strays > 0 {
		say("Requests without a start time, or with one far from the rest, are in the bill but not in the month: %.0f.", e.strays)
	}
	if growth := growthOf(days); growth != 0 {
		f.Trend = figure.Number(math.Expm1(growth * meanMonthDays / resample.Week))
		say(trendWords+" %+.0f%% a week in the log, or %+.0f%% a month. No trend is projected but the one that --growth gives.", 100*growth, 100*f.Trend)
	}
	return caveats
}

const trendWords = "Spend changes by"

// dropTrend is for a log with a step, through which a line says nothing.
func (f *Forecast) dropTrend() {
	f.Trend, f.Caveats = 0, slices.DeleteFunc(f.Caveats, func(c string) bool { return strings.HasPrefix(c, trendWords) })
}

// growthOf returns the change in a week, as a share, or 0 unless it is both sure and large.
func growthOf(m *resample.Days) float64 {
	const sure, large = 4, 0.02
	if len(m.Offsets) < enoughDays {
		return 0
	}
	order := make([]float64, len(m.Offsets))
	for i := range order {
		order[i] = float64(i)
	}
	_, slope := stat.LinearRegression(order, m.Offsets, nil, false)
	r := stat.Correlation(order, m.Offsets, nil)
	if r*r*(m.Freedom-1) > sure*sure*(1-r*r) && math.Abs(7*slope) >= large {
		return 7 * slope
	}
	return 0
}
