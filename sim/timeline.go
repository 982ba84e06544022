package sim

import (
	"slices"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// Timeline is the log's incidents, and what a policy's breakers did about them in one history.
type Timeline struct {
	Incidents []model.Incident
	// Trips holds the periods in which a route's breakers were not closed on some replica.
	Trips []Trip
}

// Trip is a period in which a route was shut off.
type Trip struct {
	Route    string
	From, To routing.Time
}

// Timeline replays a policy once to see its breakers.
func (r *Replayer) Timeline(m *model.Model, p *routing.Policy, seed uint64) (Timeline, error) {
	t, arrivals := Timeline{Incidents: m.Incidents()}, r.traffic.Arrivals
	if len(arrivals) == 0 || !slices.ContainsFunc(p.Routes, func(r routing.Route) bool { return len(r.Breakers) > 0 }) {
		return t, nil
	}
	log := &tripLog{policy: p, end: arrivals[len(arrivals)-1].At, shut: make([]map[int]bool, len(p.Routes)), current: make([]int, len(p.Routes))}
	_, err := r.Run(p, RunOptions{Seed: seed, Hooks: &Hooks{Engine: log}})
	t.Trips = log.trips
	return t, err
}

type tripLog struct {
	policy  *routing.Policy
	end     routing.Time
	shut    []map[int]bool // by route, the replicas that have shut it off
	current []int          // by route, its latest trip
	trips   []Trip
}

func (l *tripLog) BreakerChanged(now routing.Time, route, replica int, state routing.BreakerState) {
	switch {
	case state == routing.Closed:
		if delete(l.shut[route], replica); len(l.shut[route]) == 0 {
			l.trips[l.current[route]].To = now
		}
	case len(l.shut[route]) == 0:
		l.shut[route], l.current[route] = map[int]bool{replica: true}, len(l.trips)
		l.trips = append(l.trips, Trip{l.policy.Routes[route].Name, now, max(l.end, now)})
	default:
		l.shut[route][replica] = true
	}
}

func (*tripLog) PassedOver(*routing.Request, routing.Time, int, int, routing.Reason) {}

func (*tripLog) NoRetry(*routing.Request, routing.Time, routing.Reason) {}
