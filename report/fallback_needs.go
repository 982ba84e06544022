package report

import (
	"fmt"
	"strings"

	"github.com/hindcast/hindcast/sim/experiment"
)

// addFallbackNeeds gives the quota that each fallback needs to ride out its primary's outage. It adds nothing when there are none.
func (d *Document) addFallbackNeeds(needs []experiment.FallbackNeed) {
	if len(needs) == 0 {
		return
	}
	s := d.Section("Quota to ride out an outage")
	t := s.Table("", "fallback", "if out", "peak of", "needed", "seen", "limit")
	var findings []string
	for _, n := range needs[:min(len(needs), mostListed)] {
		route, out := Text(n.Route), Text(strings.Join(n.Out, " and "))
		for _, m := range measuresOf(n.Load) {
			t.Row(append([]Cell{route, out}, m.cells()...)...)
			route, out = Text(""), Text("")
		}
	}
	for _, n := range needs {
		if finding := shortfall(n); finding != "" {
			findings = append(findings, finding)
		}
	}
	s.Add(leftOut(len(needs), mostListed, "fallbacks"), List(shortened(findings)),
		Note("Needed is at the log's busiest time, with the fallback's own traffic and no call refused. Seen is the most that it carried in the log."))
}

// shortfall says where a fallback's limits fall short, or that nothing shows it to have the room.
func shortfall(n experiment.FallbackNeed) string {
	var short []string
	for _, m := range measuresOf(n.Load) {
		if m.Short() {
			short = append(short, fmt.Sprintf("%s %s and has %s", Count(m.Needed), m.name, Count(m.Limit)))
		}
	}
	switch out := strings.Join(n.Out, " and "); {
	case short != nil:
		return fmt.Sprintf("%s falls short in an outage of %s: it needs %s.", n.Route, out, strings.Join(short, ", and "))
	case n.Unseen:
		return fmt.Sprintf("Nothing shows that %s can take over from %s: check that its quota allows %s calls a minute.", n.Route, out, Count(n.CallsPerMinute.Needed))
	}
	return ""
}
