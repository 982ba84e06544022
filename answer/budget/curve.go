package budget

import (
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/sim/experiment"
)

// Curve is the share of requests that still have no accepted answer, as time passes.
type Curve []Waiting

// Waiting is one point of a Curve.
type Waiting struct{ MS, Share float64 }

func curveOf(f *experiment.Forecast) Curve {
	c := Curve{{0, 1}}
	for _, x := range f.AcceptedLatency {
		c = append(c, Waiting{x.Value, 1 - f.AcceptedRate.Value*x.UpTo/f.AcceptedLatency.Weight()})
	}
	return c
}

// floor is the share that is never accepted.
func (c Curve) floor() float64 { return c[len(c)-1].Share }

// at returns the share that is still waiting after d.
func (c Curve) at(d time.Duration) float64 {
	ms := model.Milliseconds(d)
	if i := slices.IndexFunc(c, func(w Waiting) bool { return w.MS > ms }); i >= 0 {
		return c[max(i-1, 0)].Share
	}
	return c.floor()
}

// reaches returns when at most a share is still waiting. Where the curve never gets there, it
// returns when it has all but levelled out, and false.
func (c Curve) reaches(share float64) (d time.Duration, ok bool) {
	const level = 1.02
	if ok = share >= c.floor(); !ok {
		share = level * c.floor()
	}
	i := slices.IndexFunc(c, func(w Waiting) bool { return w.Share <= max(share, c.floor()) })
	return max(time.Duration(c[i].MS*float64(time.Millisecond)), time.Millisecond), ok
}
