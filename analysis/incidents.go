package analysis

import (
	"slices"
	"sort"
	"time"

	"github.com/hindcast/hindcast/analysis/incident"
	"github.com/hindcast/hindcast/analysis/model"
)

// Incident is a period in which the model found a route clearly worse than usual.
type Incident struct{ From, To time.Time }

// Incidents returns them all, in order of time. Package [incident] sorts them into causes, effects and blips.
func (in *Inputs) Incidents() (incidents []Incident) {
	if in.Model == nil {
		return nil
	}
	t := in.Trace
	for _, found := range in.Model.Incidents() {
		route, callers := uint16(in.RouteIndex(found.Route)), 0
		first := sort.Search(len(t.Requests), func(i int) bool { return t.Requests[i].Arrival >= found.From })
		for i := first; i < len(t.Requests) && t.Requests[i].Arrival <= found.To; i++ {
			if slices.ContainsFunc(t.AttemptsOf(i), func(a model.Attempt) bool { return a.Route == route }) {
				callers++
			}
		}
		if callers >= incident.FewestCallers {
			incidents = append(incidents, Incident{found.From.UTC(), found.To.UTC()})
		}
	}
	return incidents
}
