package recommend

import (
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/experiment"
)

// figures is what one workload gets under a candidate.
type figures struct {
	// value is by measure, and then the deadline. A measure that the workload does not have is 0.
	value [measures + 1]float64
	// Attempts per request: all, those that rest on extrapolation, those to a route that
	// the log never saw answer, and those that a quota or a full queue refuses.
	attempts, extrapolated, unseen, refused float64
	// diverted is the share of the requests that go on past the first step.
	diverted float64
	// unvouched is 1 when a figure that was known no longer is, or the prediction is inconclusive.
	unvouched float64
}

// estimate is figures with how they stand to the limits.
type estimate struct {
	figures
	// excess is how far each measure is from keeping its limit with a margin, and
	// later the same in a bad period. Below zero it is the room that is left.
	excess, later [measures]float64
	// excessDoubt and laterDoubt are how far those may be out. A race leaves none.
	excessDoubt, laterDoubt [measures]float64
	// typical is the goal's value in a typical period.
	typical float64
}

// add adds other, so many times.
func (f *figures) add(times float64, other *figures) {
	for m := range f.value {
		f.value[m] += times * other.value[m]
	}
	f.attempts += times * other.attempts
	f.extrapolated += times * other.extrapolated
	f.unseen += times * other.unseen
	f.refused += times * other.refused
	f.diverted += times * other.diverted
	f.unvouched += times * other.unvouched
}

func (e *estimate) add(times float64, other *estimate) {
	e.figures.add(times, &other.figures)
	for m := range measures {
		e.excess[m] += times * other.excess[m]
		e.later[m] += times * other.later[m]
		e.excessDoubt[m] += times * other.excessDoubt[m]
		e.laterDoubt[m] += times * other.laterDoubt[m]
	}
	e.typical += times * other.typical
}

// figuresOf reads the measures, by a function that gives any standard figure.
func (w *workload) figuresOf(p *routing.Policy, value func(figure.Name) float64) figures {
	f := figures{attempts: value(figure.AttemptsPerRequest), diverted: value(figure.FallbackRate)}
	f.value[deadline] = p.Workloads[w.index].Contract.Deadline.Seconds()
	for m := range measures {
		if !w.has(m) {
			continue
		}
		if f.value[m] = m.shown(value(w.figure(m))); math.IsNaN(f.value[m]) {
			f.value[m], f.unvouched = m.shown(w.baseline.At(w.figure(m)).Value), 1
			if m == Cost && value(figure.AcceptedRate) > 0 {
				w.metUnpriced.Store(true)
			}
		}
	}
	return f
}

// tallied reads one replay. A quantile takes in those on either side, so that a policy gets no credit for standing just short of a cliff.
func (s *search) tallied(w *workload, p *routing.Policy, t *sim.Tally) figures {
	const nearby, fewest = 0.07, 10 // of the tail; requests
	if t.Requests < fewest {
		return s.predicted(w, p, w.baseline) // the sample says nothing of it
	}
	f := w.figuresOf(p, func(n figure.Name) float64 {
		of, level := n.Quantile()
		if level == 0 {
			return t.Value(n)
		}
		r, by := t.Ranking(of), nearby*(1-level)
		return (r.Quantile(level-by) + r.Quantile(level) + r.Quantile(level+by)) / 3
	})
	for _, i := range w.routes {
		r := &t.Routes[i]
		f.extrapolated += r.Attempts[model.Extrapolated] / t.Requests
		if f.refused += r.Refused / t.Requests; s.neverAnswered[i] {
			f.unseen += r.Attempts.Total() / t.Requests
		}
	}
	return f
}

// predicted reads a forecast.
func (s *search) predicted(w *workload, p *routing.Policy, forecast *experiment.Forecast) figures {
	f := w.figuresOf(p, func(n figure.Name) float64 { return forecast.At(n).Value })
	f.extrapolated = f.attempts * figure.Or(float64(forecast.Evidence.Extrapolated), 0)
	for _, i := range w.routes {
		use := forecast.Routes[s.Replayer.Traffic().Routes[i].Name]
		if f.refused += float64(use.Refused) / forecast.Requests; s.neverAnswered[i] {
			f.unseen += float64(use.Attempts) / forecast.Requests
		}
	}
	return f
}

// estimates returns what is known of a candidate in each workload, or nil if it is no valid policy.
// That is its race, if it had one, and else its figures on the sample, corrected by the races of others.
func (s *search) estimates(c candidate) []estimate {
	if raced := s.raced.of[c]; raced != nil {
		return raced
	}
	s.sample(c)
	estimates := slices.Grow([]estimate(nil), len(s.sampled.of[c]))
	for w := range s.sampled.of[c] {
		estimates = append(estimates, s.corrected(w, c, &s.sampled.of[c][w]))
	}
	return estimates
}

// correction is what a race showed of a candidate beyond its figures on the sample:
// how far those were out, and how much margin its intervals and other periods call for.
type correction struct {
	// values are those of the knobs that can move the workload.
	values   string
	switches switches
	sampled  figures
	raced    estimate
	offset   estimate
}

func (s *search) uncorrected(f *figures) estimate {
	values := [measures]float64(f.value[:])
	return estimate{figures: *f, excess: values, later: values, typical: f.value[s.goal]}
}

// racedAs returns the index of the correction from a race in which a workload had the same values and figures, or -1.
func (s *search) racedAs(w int, values string, f *figures) int {
	for i := range s.corrections[w] {
		if known := &s.corrections[w][i]; known.values == values && known.sampled == *f {
			return i
		}
	}
	return -1
}

func (s *search) learn(from candidate, sampled []figures, raced []estimate) {
	for w := range sampled {
		values := s.valuesFor(w, from)
		c, plain := correction{values, s.switchesOf(w, values), sampled[w], raced[w], raced[w]}, s.uncorrected(&sampled[w])
		c.offset.add(-1, &plain)
		// The latest race holds, since other workloads have come nearer to their winners. The first is the current policy's.
		if i := s.racedAs(w, values, &sampled[w]); i < 0 {
			s.corrections[w] = append(s.corrections[w], c)
		} else if i > 0 {
			s.corrections[w][i] = c
		}
	}
}

// corrected applies the corrections, each the more the nearer its figures are. Where they disagree, that is the doubt.
func (s *search) corrected(w int, of candidate, f *figures) estimate {
	values := s.valuesFor(w, of)
	if i := s.racedAs(w, values, f); i >= 0 {
		return s.corrections[w][i].raced
	}
	switches := s.switchesOf(w, values)
	var offset estimate
	var total float64
	var excessSquares, laterSquares [measures]float64
	for i := range s.corrections[w] {
		c := &s.corrections[w][i]
		d := distance(f, &c.sampled, switches != c.switches)
		offset.add(1/(d*d), &c.offset)
		total += 1 / (d * d)
		for m := range measures {
			excessSquares[m] += c.offset.excess[m] * c.offset.excess[m] / (d * d)
			laterSquares[m] += c.offset.later[m] * c.offset.later[m] / (d * d)
		}
	}
	e := s.uncorrected(f)
	e.add(1/total, &offset)
	spread := func(sum, squares float64) float64 { return math.Sqrt(max(squares-sum*sum/total, 0) / total) }
	for m := range measures {
		e.excessDoubt[m], e.laterDoubt[m] = spread(offset.excess[m], excessSquares[m]), spread(offset.later[m], laterSquares[m])
	}
	e.unvouched = max(math.Round(e.unvouched), f.unvouched)
	return e
}

// switches says which means a policy uses. A hedge, a breaker and a timeout may give the same figures, but not with the same risks.
type switches struct{ hedge, breaker bool }

func (s *search) switchesOf(w int, values string) (on switches) {
	for i, knob := range s.knobsOf[w] {
		if k := &s.knobs[knob]; k.values[values[i]] != off && k.values[len(k.values)-1] == off {
			on.hedge, on.breaker = on.hedge || k.key == "hedge", on.breaker || k.breaker != ""
		}
	}
	return on
}

// distance is a sum of squares, in which each term is 1 where two policies act clearly unlike. It is never quite 0.
func distance(a, b *figures, otherMeans bool) float64 {
	// No one figure sets them further apart than far, and other means count for as much as three such.
	const tiny, far = 1e-12, 9
	least := 0.01
	if otherMeans {
		least += 3 * far
	}
	apart := func(x, y, floor, clearly float64) float64 {
		d := 2 * (x - y) / (x + y + floor) / clearly
		return min(d*d, far)
	}
	return least + apart(a.value[P99], b.value[P99], tiny, 0.1) + apart(a.value[Cost], b.value[Cost], tiny, 0.03) +
		apart(a.value[Failures], b.value[Failures], 0.002, 0.3) + apart(a.attempts, b.attempts, tiny, 0.03) +
		apart(a.diverted, b.diverted, 0.01, 0.3) + apart(a.extrapolated, b.extrapolated, 0.002, 0.5)
}
