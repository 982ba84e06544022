package incident

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
)

// likeness is what spells share that are reported as one line.
type likeness struct{ route, kind string }

// setBlipsApart returns the spells that someone should look into, and sums up the rest, the most frequent first.
func (s *search) setBlipsApart(spells []*spell) (incidents []*spell, blips []Blips) {
	usual, alike := s.usualOutside(spells), map[likeness][]*spell{}
	for _, p := range spells {
		like := likeness{s.Trace.Routes[p.route.index], p.kind}
		p.harm, alike[like] = s.harmTo(p.requests, usual), append(alike[like], p)
	}
	blips = []Blips{}
	for _, like := range slices.SortedFunc(maps.Keys(alike), func(a, b likeness) int { return cmp.Or(cmp.Compare(a.route, b.route), cmp.Compare(a.kind, b.kind)) }) {
		sum, r := Blips{Route: like.route, Kind: like.kind}, routineAmong(alike[like])
		for _, p := range alike[like] {
			if !p.isBlip(r) {
				incidents = append(incidents, p)
				continue
			}
			sum.Count, sum.Seconds, sum.ExcessFailed = sum.Count+1, sum.Seconds+figure.Number(p.length().Seconds()), sum.ExcessFailed+p.harm.ExcessFailed
		}
		if sum.Count > 0 {
			blips = append(blips, sum)
		}
	}
	slices.SortStableFunc(blips, func(a, b Blips) int { return b.Count - a.Count })
	return incidents, blips
}

// routine is the harm and the evidence up to which a spell is nothing new on its route.
type routine struct{ harm, evidence float64 }

// routineAmong returns a few times those of the fifth worst of some like spells. With fewer, nothing is routine.
func routineAmong(spells []*spell) routine {
	const often, times = 5, 3
	if len(spells) < often {
		return routine{}
	}
	var harms, evidence []float64
	for _, p := range spells {
		harms, evidence = append(harms, p.harm.score), append(evidence, p.evidence)
	}
	slices.Sort(harms)
	slices.Sort(evidence)
	return routine{times * harms[len(spells)-often], times * evidence[len(spells)-often]}
}

// isBlip reports whether a spell is short or only 429s, and did either little harm or no more than is routine on its route.
func (p *spell) isBlip(r routine) bool {
	const (
		short = 2 * time.Minute
		// littleHarm is that of two failed requests.
		littleHarm = 2 * failedWeight
		// Losing this many requests, and this share of them, is never routine once it lasts.
		many, largeShare = 10, 0.1
	)
	lost := p.harm.ExcessFailed >= max(many, largeShare*p.harm.Requests)
	switch {
	case p.evidence < luck:
		return !lost
	case p.length() < short:
		return p.harm.score <= max(r.harm, littleHarm)
	}
	return p.class == routing.RateLimit && !lost && len(p.effects) == 0 && p.harm.score <= r.harm && p.evidence <= r.evidence
}
