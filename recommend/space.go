package recommend

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/hindcast/hindcast/routing"
)

// space is the policies that may be recommended, as a list of knobs to turn.
type space struct {
	knobs []knob
	// frozen holds, by their index in the policy, the workloads that no knob may act on.
	frozen map[int]bool
	// build returns the policy at a point.
	build func(point) (*routing.Policy, error)
}

// point is one policy of a space: for each knob, a byte that indexes its values.
type point string

func (p point) with(knob, rung int) point {
	return p[:knob] + point([]byte{byte(rung)}) + p[knob+1:]
}

// from returns p with some knobs as they are at another point.
func (p point) from(other point, knobs []int) point {
	rungs := []byte(p)
	for _, i := range knobs {
		rungs[i] = other[i]
	}
	return point(rungs)
}

// knob is one setting that the search may change.
type knob struct {
	ladder
	// name is the setting's place in the user's file; key is the policy key that it amounts to.
	name, key string
	// current indexes values.
	current int

	// workloads are those that it acts on, by their index in the policy.
	workloads []int
	// step is its place in the chain and route its route, where it has them: else -1 and "".
	step  int
	route string
	// breaker is the path of the breaker that it belongs to, or "".
	breaker string
	// setting indexes the settings of a gateway's config, in a space made from one.
	setting int
	// needs lists knobs of which one must be on for this one to matter. Empty: it always does.
	needs []int
	// implied is set when the current value is not the default, yet is not in the file either.
	implied bool
	// outOfBounds is set when the current value lies outside the user's own bounds.
	outOfBounds bool

	// set writes a value into a policy; describe, when given, words one.
	set      func(*routing.Policy, float64)
	describe func(float64) string
}

// add appends a knob that now has the given value, unless there is nothing else to try.
func (s *space) add(k knob, current float64) (added bool) {
	k.values = append(k.values, current)
	slices.Sort(k.values)
	k.values = slices.Compact(k.values)
	k.current = slices.Index(k.values, current)
	if added = (len(k.values) > 1 || k.implied) && !slices.ContainsFunc(k.workloads, func(w int) bool { return s.frozen[w] }); added {
		s.knobs = append(s.knobs, k)
	}
	return added
}

// origin is the current policy.
func (s *space) origin() point {
	p := make([]byte, len(s.knobs))
	for i := range s.knobs {
		p[i] = byte(s.knobs[i].current)
	}
	return point(p)
}

func (s *space) value(p point, knob int) float64 { return s.knobs[knob].values[p[knob]] }

// matters reports whether a knob has any effect at a point.
func (s *space) matters(p point, knob int) bool {
	needs := s.knobs[knob].needs
	return len(needs) == 0 || slices.ContainsFunc(needs, func(i int) bool { return s.value(p, i) != off })
}

// tidy turns back the knobs that have no effect, so that one policy has one point.
func (s *space) tidy(p point) point {
	for i := range s.knobs {
		if current := s.knobs[i].current; int(p[i]) != current && !s.matters(p, i) {
			p = p.with(i, current)
		}
	}
	return p
}

// What a change must gain to earn its place, as a share of the goal.
const (
	changeCharge  = 0.002
	unroundCharge = 0.0007
	// outOfBoundsCharge moves a value into its bounds unless that costs much or breaks a limit.
	outOfBoundsCharge = 0.2
)

// charge is the price of having the knob at a rung: a line for a reviewer to read.
func (k *knob) charge(rung int) float64 {
	switch {
	case rung == k.current && k.outOfBounds:
		return outOfBoundsCharge
	case rung == k.current:
		return 0
	case isRound(k.values[rung]):
		return changeCharge
	}
	return changeCharge + unroundCharge
}

func (s *space) charge(p point) (sum float64) {
	for i := range s.knobs {
		sum += s.knobs[i].charge(int(p[i]))
	}
	return sum
}

func (k *knob) format(x float64) string {
	if k.describe != nil {
		return k.describe(x)
	}
	return formatValue(k.key, x)
}

// guess returns the rung at u, in [0, 1), of the way through the knob's likely values.
func (k *knob) guess(u float64) int {
	from, _ := slices.BinarySearch(k.values, k.low)
	to, exact := slices.BinarySearch(k.values, k.high)
	if exact {
		to++
	}
	return min(from+int(u*float64(max(to-from, 1))), len(k.values)-1)
}

// prominence is, for each key, the chance that a first guess changes it. The keys
// that usually matter most also get the most tries afterwards.
var prominence = map[string]float64{
	"hedge": 0.6, "timeout": 0.4, "first_token_timeout": 0.3, "retries": 0.6, "base": 0.4, "cap": 0.2, "budget": 0.15,
	"failure_rate": 0.65, "consecutive_failures": 0.35, "failure_count": 0.7,
	"min_samples": 0.8, "window": 0.7, "open_for": 0.8, "probes": 0.7, "classes": 0.1, "chain": 0.3,
}

// away returns the rung that lies some strides above another, or below, and at least one rung from it.
func (k *knob) away(from int, strides float64) int {
	const ratio = 1.2
	by := max(int(math.Abs(strides)*float64(k.stride)), 1)
	if k.stride == byRatio {
		rung, _ := slices.BinarySearch(k.values, k.values[from]*math.Pow(ratio, strides))
		by = max(rung-from, from-rung, 1)
	}
	return min(max(from+int(math.Copysign(float64(by), strides)), 0), len(k.values)-1)
}

// tries returns the rungs worth trying from one, at most the given strides away.
func (k *knob) tries(from int, strides float64, rng *rand.Rand) []int {
	rungs := []int{k.current}
	switch u := rng.Float64(); {
	case prominence[k.key] == 0 && from == k.current:
		rungs = append(rungs, k.guess(u))
	case k.values[from] == off:
		rungs = append(rungs, k.guess(u/2), k.guess((1+u)/2))
	case k.stride == byRatio:
		for _, share := range []float64{0.5 + u/2, 0.2 + u/4, u / 8} {
			rungs = append(rungs, k.away(from, -share*strides), k.away(from, share*strides))
		}
		rungs = append(rungs, k.guess(rng.Float64()))
	default:
		rungs = append(rungs, k.away(from, -strides), k.away(from, strides), int(u*float64(len(k.values))))
	}
	slices.Sort(rungs)
	return slices.DeleteFunc(slices.Compact(rungs), func(rung int) bool { return rung == from })
}
