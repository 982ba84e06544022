package recommend

import (
	"cmp"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/sim"
)

// block is a run of requests. Logs are sampled in blocks, because
// breakers and quotas react to what came just before.
type block struct {
	from, to int
	// troubled counts the requests whose first attempt did not simply succeed.
	troubled int
	// weight is what its requests stand for, as a multiple of the mean. It is 1 unless they are stretches of a longer log.
	weight float64
}

func (b block) size() int { return b.to - b.from }

func (b block) trouble() float64 { return float64(b.troubled) / float64(b.size()) }

// blocks cuts the traffic into runs of about some length, most troubled first.
func blocks(traffic *model.Traffic, length time.Duration) []block {
	const fewest, most = 50, 2500
	arrivals, weight := traffic.Arrivals, 0.0
	largest := min(most, max(len(arrivals)/16, 1))
	var all []block
	for from := 0; from < len(arrivals); {
		b := block{from: from, to: from}
		for ; b.to < len(arrivals) && b.size() < largest && (b.size() < fewest || arrivals[b.to].At.Sub(arrivals[from].At) < length); b.to++ {
			if b.weight += traffic.StandsFor(b.to); arrivals[b.to].Route == model.NoPromise {
				b.troubled++
			}
		}
		all, from, weight = append(all, b), b.to, weight+b.weight
	}
	for i := range all {
		all[i].weight /= float64(all[i].size()) * (weight / float64(len(arrivals)))
	}
	slices.SortStableFunc(all, func(a, b block) int { return cmp.Compare(b.weight*b.trouble(), a.weight*a.trouble()) })
	return all
}

func totals(of []block) (requests, troubled float64) {
	for _, b := range of {
		requests, troubled = requests+b.weight*float64(b.size()), troubled+b.weight*float64(b.troubled)
	}
	return requests, troubled
}

// sample picks blocks that hold about size requests, and weights them to stand
// for the rest. A block's chance grows with its trouble, which keeps the incidents.
func sample(of []block, size int) (spans []sim.Span, picked []block) {
	requests, troubled := totals(of)
	// Calm blocks get at least a fifth of the sample, and about half when incidents are few.
	usual := max(of[len(of)/2].trouble(), troubled/requests/4, 1e-3)
	interest := func(b block) float64 { return b.weight * (b.trouble() + usual) }
	left, mass := float64(size), troubled+usual*requests
	// Blocks that are sure to be picked come first, and leave the others a little more room.
	sure := 0
	for ; sure < len(of) && (requests <= float64(size) || interest(of[sure])*left >= mass); sure++ {
		left -= float64(of[sure].size())
		mass -= interest(of[sure]) * float64(of[sure].size())
	}
	due := 0.5
	for i, b := range of {
		chance := 1.0
		if i >= sure {
			chance = min(interest(b)*left/mass, 1)
		}
		if due += chance; due >= 1 {
			due--
			spans, picked = append(spans, sim.Span{From: b.from, To: b.to, Weight: 1 / chance}), append(picked, b)
		}
	}
	slices.SortFunc(spans, func(a, b sim.Span) int { return cmp.Compare(a.From, b.From) })
	return spans, picked
}
