package compare

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/routing"
)

// perLevel is how many requests of the smaller arm a period or a kind of traffic should hold to be weighted by itself.
const perLevel = 50

const notTogether = "The two versions did not run at the same time, so a difference may be the providers' and not the policy's. " +
	"Run them side by side, or compare their policy files."

// factor sorts the requests of both arms into levels, such as periods or organizations.
type factor struct {
	name   string
	levels int
	of     [2][]int32 // by arm, then request
}

func (t *trial) newFactor(name string, levels int, level func(side int, r *request) int) *factor {
	f := &factor{name: name, levels: levels}
	for side, s := range t.arms {
		f.of[side] = make([]int32, len(s.requests))
		for i := range s.requests {
			f.of[side][i] = int32(level(side, &s.requests[i]))
		}
	}
	return f
}

// balance keeps the requests that have counterparts in the other arm, and weights
// them so that both arms have the same spread over time and the same mix.
func (t *trial) balance(w *Workload) {
	all := t.arms[0].count() + t.arms[1].count()
	switch {
	case len(t.arms[0].requests) == 0:
		w.Doubt("The baseline served none of these requests, so there is nothing to compare them with.")
	case !t.keepSharedPeriod():
		w.Doubt(notTogether)
	default:
		factors := append([]*factor{t.periods()}, t.mixFactors(w)...)
		if size := t.sizes(); size != nil {
			factors = append(factors, size)
		}
		for _, f := range factors {
			w.Canary.BalancedOn = append(w.Canary.BalancedOn, f.name)
		}
		// Versions that took turns share a period, but hardly a moment.
		before := t.smallerArm()
		if t.weigh(factors); t.smallerArm() <= before/10 {
			w.Doubt(notTogether)
		}
	}
	w.Canary.BaselineRequests, w.Requests = math.Round(t.arms[0].count()), math.Round(t.arms[1].count())
	w.Canary.LeftOut = max(math.Round(all)-w.Canary.BaselineRequests-w.Requests, 0)
	w.Canary.Period = t.markBlocks()
}

// keepSharedPeriod drops the requests from before both arms ran and after, unless that leaves next to nothing.
func (t *trial) keepSharedPeriod() bool {
	b, c := t.arms[0].requests, t.arms[1].requests
	// An arm was running for a little before its first request and after its last.
	slack := func(r []request) routing.Time { return (r[len(r)-1].at - r[0].at) / routing.Time(len(r)) }
	from, to := max(b[0].at-slack(b), c[0].at-slack(c)), min(b[len(b)-1].at+slack(b), c[len(c)-1].at+slack(c))
	var kept [2][]request
	for side, s := range t.arms {
		search := func(at routing.Time) int {
			i, _ := slices.BinarySearchFunc(s.requests, at, func(r request, at routing.Time) int { return int(min(max(r.at-at, -1), 1)) })
			return i
		}
		kept[side] = s.requests[search(from):max(search(to+1), search(from))]
		if len(kept[side]) == 0 || len(kept[side]) < min(perLevel, len(s.requests)/10) {
			return false
		}
	}
	t.arms[0].requests, t.arms[1].requests = kept[0], kept[1]
	return true
}

func (t *trial) smallerArm() int { return min(len(t.arms[0].requests), len(t.arms[1].requests)) }

// banded sorts requests into up to so many bands of a value, with equal numbers in each.
func (t *trial) banded(name string, most int, value func(*request) float64) *factor {
	const enough = 100_000
	var values []float64
	stride := (len(t.arms[0].requests)+len(t.arms[1].requests))/enough + 1
	for _, s := range t.arms {
		for i := 0; i < len(s.requests); i += stride {
			if v := value(&s.requests[i]); !math.IsNaN(v) {
				values = append(values, v)
			}
		}
	}
	slices.Sort(values)
	var edges []float64
	for band, bands := 1, min(t.smallerArm()/perLevel, most, len(values)); band < bands; band++ {
		edges = append(edges, values[band*len(values)/bands])
	}
	edges = slices.Compact(edges)
	// A failed request often has no token count. As a band of their own, such requests
	// would be balanced, and the failures with them; so each is dealt into a band at random.
	lots := rand.New(rand.NewPCG(0, 0))
	return t.newFactor(name, len(edges)+1, func(_ int, r *request) int {
		v := value(r)
		if math.IsNaN(v) && len(values) > 0 {
			v = values[lots.IntN(len(values))]
		}
		band, _ := slices.BinarySearch(edges, v)
		return band
	})
}

func (t *trial) periods() *factor {
	const most = 500
	return t.banded("time", most, func(r *request) float64 { return float64(r.at) })
}

// sizes bands the input tokens, unless the arms' providers differ and so count them differently.
func (t *trial) sizes() *factor {
	const most = 10
	if t.arms[0].mainRoute() != t.arms[1].mainRoute() {
		return nil
	}
	if f := t.banded("input size", most, func(r *request) float64 { return float64(r.input) }); f.levels > 1 {
		return f
	}
	return nil
}

// mixFactors returns a factor for each field in which the traffic varies and the arms overlap.
func (t *trial) mixFactors(w *Workload) (factors []*factor) {
	for _, field := range append([]string{"stream", "workload"}, mixFields...) {
		f := t.fieldFactor(field)
		if f.levels < 2 {
			continue
		}
		switch {
		case t.overlap(f) >= 0.5:
			factors = append(factors, t.poolRare(f))
		case field == "environment" || field == "application":
			// A canary deployment often has a name of its own.
			w.Caveats = append(w.Caveats, fmt.Sprintf("The arms differ in %s, so they could not be balanced on it.", field))
		default:
			w.Doubt(fmt.Sprintf("The arms differ in %s, so a difference may be the traffic's and not the policy's. "+
				"Split the traffic at random, or compare the policy files.", field))
		}
	}
	return factors
}

func (t *trial) fieldFactor(field string) *factor {
	if field == "stream" {
		f := t.newFactor("streaming", 2, func(_ int, r *request) int { return int(one(r.stream)) })
		if !slices.Contains(f.of[0], 1) && !slices.Contains(f.of[1], 1) || !slices.Contains(f.of[0], 0) && !slices.Contains(f.of[1], 0) {
			f.levels = 1
		}
		return f
	}
	levels, byGroup := map[string]int{}, [2]map[uint16]int{{}, {}}
	f := t.newFactor(field, 0, func(side int, r *request) int {
		level, ok := byGroup[side][r.group]
		if !ok {
			value := t.arms[side].groups[r.group].Field(field)
			if level, ok = levels[value]; !ok {
				level, levels[value] = len(levels), len(levels)
			}
			byGroup[side][r.group] = level
		}
		return level
	})
	f.levels = len(levels)
	return f
}

// weights adds up each arm's weight in each level.
func (t *trial) weights(f *factor) (sums [2][]float64) {
	for side, s := range t.arms {
		sums[side] = make([]float64, f.levels)
		for i, level := range f.of[side] {
			sums[side][level] += float64(s.requests[i].weight)
		}
	}
	return sums
}

// overlap is the share of the smaller arm that lies in levels which the other has too.
func (t *trial) overlap(f *factor) float64 {
	sums, small := t.weights(f), int(one(len(t.arms[1].requests) < len(t.arms[0].requests)))
	var shared, all float64
	for level, weight := range sums[small] {
		shared, all = shared+weight*one(sums[1-small][level] > 0), all+weight
	}
	return shared / all
}

// poolRare merges the levels that are too small to weight by themselves.
func (t *trial) poolRare(f *factor) *factor {
	counts, all := make([]int, f.levels), len(f.of[0])+len(f.of[1])
	for _, level := range slices.Concat(f.of[0], f.of[1]) {
		counts[level]++
	}
	for _, levels := range f.of {
		for i, level := range levels {
			if counts[level]*t.smallerArm() < perLevel*all/5 {
				levels[i] = int32(f.levels)
			}
		}
	}
	f.levels++
	return f
}

// weigh gives each request its overlap weight: the chance that one like it went to the other
// arm. That makes the arms agree in every factor, needs no large weights, and gives none
// to traffic that only one arm had. The odds are fitted a factor at a time.
func (t *trial) weigh(factors []*factor) {
	const rounds = 6
	var odds [2][]float64 // of going to the candidate
	for side, s := range t.arms {
		odds[side] = slices.Repeat([]float64{1}, len(s.requests))
	}
	for step := range rounds * len(factors) {
		f := factors[step%len(factors)]
		sums := t.weights(f)
		for side, s := range t.arms {
			for i, level := range f.of[side] {
				r, o := &s.requests[i], &odds[side][i]
				if r.weight == 0 || sums[0][level] == 0 || sums[1][level] == 0 {
					r.weight = 0
					continue
				}
				*o *= sums[1][level] / sums[0][level]
				r.weight = r.count * float32([2]float64{*o, 1}[side]/(1+*o))
			}
		}
	}
	for _, s := range t.arms {
		s.requests = slices.DeleteFunc(s.requests, func(r request) bool { return r.weight == 0 })
	}
}

// markBlocks lists the blocks of time that hold a request, and returns the period that they cover.
func (t *trial) markBlocks() trace.Window {
	const most = 20_000
	from, to := routing.Never, routing.Time(0)
	for _, s := range t.arms {
		if n := len(s.requests); n > 0 {
			from, to = min(from, s.requests[0].at), max(to, s.requests[n-1].at)
		}
	}
	// This is about as long as a breaker stays open.
	if t.block = 20 * time.Second; to < from {
		return trace.Window{}
	}
	t.block = max(t.block, to.Sub(from)/most)
	for _, s := range t.arms {
		for i := range s.requests {
			if block := int64(s.requests[i].at) / int64(t.block); len(t.blocks) == 0 || block != t.blocks[len(t.blocks)-1] {
				t.blocks = append(t.blocks, block)
			}
		}
	}
	slices.Sort(t.blocks)
	t.blocks = slices.Compact(t.blocks)
	return trace.Window{From: from.UTC(), To: to.UTC()}
}
