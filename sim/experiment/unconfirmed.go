package experiment

import (
	"fmt"
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
)

// unconfirmed is what becomes of a forecast if the quotas that the log could not confirm are none.
type unconfirmed struct {
	// refused counts, by route, the calls that are then refused no more.
	refused map[string]float64
	// shift is how far each figure then moves.
	shift [figure.Names]float64
}

// weighUnconfirmed replays the first history again without those quotas, if any of them refused a call in it.
func weighUnconfirmed(r *sim.Replayer, p *routing.Policy, runs Runs, first []digest) error {
	bindings, err := sim.BindRoutes(r.Traffic(), p)
	bindings = slices.DeleteFunc(bindings, func(b sim.Binding) bool {
		return !b.Doubted || !slices.ContainsFunc(first, func(d digest) bool { return d.on(b.Index).Refused > 0 })
	})
	if len(bindings) == 0 {
		return err
	}
	o := runs.History(0)
	o.SureQuotas = true
	without, _, err := replay(r, p, o)
	for w := range without {
		u := &first[w].detail.unconfirmed
		u.refused = map[string]float64{}
		for _, b := range bindings {
			u.refused[r.Traffic().Routes[b.Index].Name] = first[w].on(b.Index).Refused - without[w].on(b.Index).Refused
		}
		for n := range u.shift {
			u.shift[n] = figure.Or(without[w].values[n]-first[w].values[n], 0)
		}
	}
	return err
}

// reach makes an interval cover a shift.
func reach(x figure.Figure, shift float64) figure.Figure {
	x.Low, x.High = x.Low+min(shift, 0), x.High+max(shift, 0)
	return x
}

// either makes an interval cover another. Two doubts that each take away the same fallbacks must not be added up.
func either(x, other figure.Figure) figure.Figure {
	x.Low, x.High = min(x.Low, other.Low), max(x.High, other.High)
	return x
}

// unconfirmedGaps says what hangs on a route's unconfirmed quota, if that moves the forecast.
func unconfirmedGaps(f *Forecast, route string) []Gap {
	const aPart = 0.1 // of its refusals; fewer are the luck of those that a sure rate makes
	u := &f.unconfirmed
	moves := func(n figure.Name) bool {
		return math.Abs(u.shift[n]) > Matters(n.Unit(), f.At(n).Value, f.Counted(), figure.Negligible)
	}
	if u.refused[route] <= max(FewRequests, aPart*float64(f.Routes[route].Refused)) ||
		!slices.ContainsFunc([]figure.Name{figure.AcceptedRate, figure.FallbackRate, figure.AcceptedP99}, moves) {
		return nil
	}
	without := func(n figure.Name) float64 { return max(f.At(n).Value+u.shift[n], 0) }
	then := fmt.Sprintf("%s of the requests fail and %s fall back",
		figure.Share.Format(max(1-without(figure.AcceptedRate), 0)), figure.Share.Format(without(figure.FallbackRate)))
	return []Gap{{
		route, fmt.Sprintf("%q refuses %.0f calls for being over its stated rate, which the log never saw it reach. If such rates are only weights, %s. The intervals reach that far.",
			route, u.refused[route], then),
		"Check the rate against the provider's quota.",
	}}
}
