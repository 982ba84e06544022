package experiment

import (
	"slices"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
)

// Timeline is the log's incidents, and what a policy's breakers did about them in one history.
type Timeline struct {
	Incidents []model.Incident
	// Shut holds, by route, the periods in which its breakers were not closed on some replica.
	Shut map[string][]model.Stretch
}

// Timeline replays a deployed policy once to see its breakers.
func (e *Experiment) Timeline(p *routing.Policy) (Timeline, error) {
	t, arrivals := Timeline{Incidents: e.Model.Incidents(), Shut: map[string][]model.Stretch{}}, e.Replayer.Traffic().Arrivals
	if e.Log.Sampled() { // its stretches show neither how long incidents lasted nor what lay between them
		return Timeline{}, nil
	}
	if !slices.ContainsFunc(p.Routes, func(r routing.Route) bool { return len(r.Breakers) > 0 }) {
		return t, nil
	}
	var trips []*sim.Trip
	o := e.Runs.History(0)
	o.Hooks = &sim.Hooks{Trip: func(trip *sim.Trip) { trips = append(trips, trip) }}
	_, err := e.Replayer.Run(p, o)
	for _, trip := range trips {
		name, to := p.Routes[trip.Route].Name, min(trip.To, max(arrivals[len(arrivals)-1].At, trip.From))
		if shut := t.Shut[name]; len(shut) > 0 && trip.From <= shut[len(shut)-1].To {
			shut[len(shut)-1].To = max(shut[len(shut)-1].To, to)
		} else {
			t.Shut[name] = append(shut, model.Stretch{From: trip.From, To: to})
		}
	}
	return t, err
}
