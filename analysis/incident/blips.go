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

func (s *search) likenessOf(p *spell) likeness {
	return likeness{s.Trace.Routes[p.route.index], p.kind}
}

// setBlipsApart returns the spells that someone should look into, and sums up the rest, the most frequent first.
func (s *search) setBlipsApart(spells []*spell) (incidents []*spell, blips []Blips) {
	usual, alike, lines := s.usualOutside(spells), map[likeness][]*spell{}, map[likeness]*Blips{}
	// A surge of traffic runs into the quotas of all the routes, so those spells are alike wherever they are.
	surge := likeness{}
	for _, p := range spells {
		like := s.likenessOf(p)
		if p.harm = s.harmTo(p.requests, usual); p.class == routing.RateLimit && s.surged(p) {
			like = surge
		}
		alike[like] = append(alike[like], p)
	}
	var all tally
	for i := range s.requests {
		all.add(&s.requests[i], s.weight(i))
	}
	for _, like := range slices.SortedFunc(maps.Keys(alike), likeness.compare) {
		r := routineAmong(alike[like], like == surge)
		for _, p := range alike[like] {
			if !p.isBlip(r, all.failed) {
				incidents = append(incidents, p)
				continue
			}
			own := s.likenessOf(p)
			if lines[own] == nil {
				lines[own] = &Blips{Route: own.route, Kind: own.kind}
			}
			b := lines[own]
			b.Count, b.Seconds, b.ExcessFailed = b.Count+1, b.Seconds+figure.Number(p.length().Seconds()), b.ExcessFailed+p.harm.ExcessFailed
		}
	}
	blips = []Blips{}
	for _, like := range slices.SortedFunc(maps.Keys(lines), likeness.compare) {
		blips = append(blips, *lines[like])
	}
	slices.SortStableFunc(blips, func(a, b Blips) int { return b.Count - a.Count })
	return incidents, blips
}

func (a likeness) compare(b likeness) int {
	return cmp.Or(cmp.Compare(a.route, b.route), cmp.Compare(a.kind, b.kind))
}

// surged reports whether a route was called clearly more often in a spell than in the time around it.
func (s *search) surged(p *spell) bool {
	const more = 1.4
	margin := max(silence, p.length())
	from, to := max(p.from.Add(-margin), routing.At(s.Window.From)), min(p.to.Add(margin), routing.At(s.Window.To))
	during := len(p.route.between(p.from, p.to))
	around := len(p.route.between(from, to)) - during
	return float64(during)*(to.Sub(from)-p.length()).Seconds() > more*float64(around)*p.length().Seconds()
}

// routine is the harm and the length up to which a spell is nothing new.
type routine struct {
	harm   float64
	length time.Duration
}

// routineAmong returns a few times those of the fifth worst of some like spells. With fewer, nothing is routine.
// The 429s of a surge last as long as it does, so their length says nothing.
func routineAmong(spells []*spell, surges bool) routine {
	const often, times = 5, 3
	if len(spells) < often {
		return routine{}
	}
	var harms []float64
	var lengths []time.Duration
	for _, p := range spells {
		harms, lengths = append(harms, p.harm.score), append(lengths, p.length())
	}
	slices.Sort(harms)
	slices.Sort(lengths)
	if surges {
		return routine{times * harms[len(spells)-often], lengths[len(spells)-1]}
	}
	return routine{times * harms[len(spells)-often], times * lengths[len(spells)-often]}
}

// isBlip reports whether a spell is short or only 429s, and did either little harm or no more than is routine. failed counts the log's failed requests.
func (p *spell) isBlip(r routine, failed float64) bool {
	const (
		short = 2 * time.Minute
		// A full quota refuses about this many calls in a row, so 429s are less evidence than they seem.
		clump = 3
		// littleHarm is that of two failed requests.
		littleHarm = 2 * failedWeight
		// To lose this many requests, and this share of all that the log lost, is never routine once it lasts.
		many, largeShare = 10, 0.05
	)
	lost := float64(p.harm.ExcessFailed) >= max(many, largeShare*failed)
	switch {
	case p.evidence < luck, p.class == routing.RateLimit && p.evidence < clump*luck:
		return !lost
	case p.length() < short:
		return p.harm.score <= max(r.harm, littleHarm)
	}
	return p.class == routing.RateLimit && !lost && p.harm.score <= r.harm && p.length() <= r.length
}
