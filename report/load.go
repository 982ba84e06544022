package report

import (
	"maps"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/sim/experiment"
)

// peakLoads gathers the routes' loads from the workloads' forecasts. A route's load is the same in each.
type peakLoads map[string]experiment.Load

// section sets the most that each route must carry beside the most that it was seen to, and its limit.
func (loads peakLoads) section(d *Document) {
	t := d.Section("").Table("Peak load on each route, of calls that it works on", "route", "peak of", "needed", "seen", "limit")
	for _, name := range slices.Sorted(maps.Keys(loads)) {
		route := Text(name)
		for _, m := range measuresOf(loads[name]) {
			if m.name != tokensAMinute || m.Limit.Known() {
				t.Row(append([]Cell{route}, m.cells()...)...)
				route = Text("")
			}
		}
	}
}

const tokensAMinute = "tokens a minute"

// loadMeasure is one measure of a route's load.
type loadMeasure struct {
	name string
	experiment.Peak
}

func measuresOf(l experiment.Load) []loadMeasure {
	return []loadMeasure{{"calls a minute", l.CallsPerMinute}, {tokensAMinute, l.TokensPerMinute}, {"calls at once", l.AtOnce}}
}

// cells returns its name, the need, what was seen, and the limit.
func (m loadMeasure) cells() []Cell {
	limit := Text("unknown")
	if m.Limit.Known() {
		limit = Count(m.Limit)
	}
	if m.Short() {
		limit = limit.Toned(figure.Fail)
	}
	return []Cell{Text(m.name), Count(m.Needed), Count(m.Seen), limit}
}
