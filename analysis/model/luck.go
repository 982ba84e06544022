package model

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hindcast/hindcast/internal/warning"
)

// Two answers to one request differ in length: a little for most models, and a lot for one that reasons.
// Lengths are compared as normal scores among prompts of like size. Luck is the share of a score's
// variance that is the call's own, and the rest is the request's.

// luckLaw is what the log shows of one workload's luck.
type luckLaw struct {
	// shares is the range that the log allows.
	shares *ladder
	mean   float64
	// lean is 1 where the first answer and the next are alike in luck, and 0 where all of it is the next one's.
	lean float64
	// Luck counts for more among long answers where their lengths lie further apart, as in a second hump.
	// stretch is, by route, the logarithm of that factor on the odds of luck, and trust how far it applies.
	stretch []float64
	trust   estimate
}

// muchLuck is the share above which luck shapes the lengths. Below it their shape is the requests', and luck a plain factor.
const muchLuck = 0.3

func (l *luckLaw) mayBeMuch() bool { return l.shares.at(1) > muchLuck }

// nextAnswer says where the score of a request's next answer falls: it keeps a part of the last one's, and spreads about that.
type nextAnswer struct{ kept, spread float64 }

func (l *luckLaw) given(share float64) nextAnswer {
	lost := min(share*l.lean, 1)
	return nextAnswer{1 - lost, math.Sqrt(max(2*share-lost*lost, 0))}
}

// on returns the next answer on a route. It is right for long answers, since those are the ones that get retried or hedged.
func (l *luckLaw) on(route int, share, trust float64) nextAnswer {
	if l.stretch != nil {
		share /= share + (1-share)*math.Exp(-trust*l.stretch[route])
	}
	return l.given(share)
}

// pooled returns the one score that tells as much of the next answer as several do.
func (n nextAnswer) pooled(scores moments) float64 { return scores.sum / (1 + (scores.n-1)*n.kept) }

// luckDraw is a workload's luck in one variant.
type luckDraw struct {
	// routes has a single draw where all routes are alike.
	routes []answerDraw
	// guessed scales the lengths that were guessed for cut attempts.
	guessed float64
}

// answerDraw splits a next answer's spread. A part is shared by all of a request's, since one answer does not tell its size.
type answerDraw struct{ kept, shared, own float64 }

func (d *luckDraw) on(route int) *answerDraw { return &d.routes[min(route, len(d.routes)-1)] }

func (s *sizeLaw) draw(l lot, key uint64, routes int) luckDraw {
	d := luckDraw{guessed: max(1+s.guessDoubt*l.normal(key), 0)}
	if s.ladders == nil {
		return d
	}
	share, trust := s.luck.shares.at(l.normal(key+1)), s.luck.trust.mean+s.luck.trust.sd*l.normal(key+2)
	if s.luck.stretch == nil {
		routes = 1
	}
	for route := range routes {
		n := s.luck.on(route, share, trust)
		shared := n.kept / (1 + n.kept) * min(s.luck.lean, 1)
		d.routes = append(d.routes, answerDraw{n.kept, n.spread * math.Sqrt(shared), n.spread * math.Sqrt(1-shared)})
	}
	return d
}

// evenScores holds equally likely normal scores, which are quicker to pick than to draw.
var evenScores = func() (scores [1024]float64) {
	for i := range scores {
		scores[i] = scoreExceededBy((float64(i) + 0.5) / float64(len(scores)))
	}
	return scores
}()

// drawSize draws the size of an answer that the log does not hold.
func (h *history) drawSize(q *asked) float64 {
	law, size := &h.workloads[q.workload].sizes, float64(h.size[q.request])
	if !known(size) || law.ladders == nil {
		return size
	}
	band, d := law.bands.of(q.logged.InputTokens), h.luck[q.workload].on(q.Route)
	const n = uint64(len(evenScores))
	score := d.kept*law.ladders[band].scoreOf(math.Log(size)) + d.shared*evenScores[q.requestKey%n] + d.own*evenScores[q.key%n]
	return law.sizeAt(band, q.Route, score)
}

// usualLuck is the scale of the prior on luck, as a standard deviation in logs. The prior is half a Cauchy law, so any share
// stays possible. Long answers are more often those of a model that reasons.
func usualLuck(outputTokens float64) float64 {
	const most, reasoningTokens = 0.8, 1200
	return min(max(most*outputTokens/reasoningTokens, usualNoise), most)
}

// fitLuck weighs each share of luck by the requests that were answered twice, and by those that were cut and tried again.
func (m *Model) fitLuck(law *sizeLaw) {
	// However many the pairs, they count as at most mostPairs, since luck need not have the form that is assumed.
	const steps, mostPairs, enoughPairs = 200, 400, 100
	p := m.pairsOf(law)
	byCuts := func(float64) float64 { return 0 }
	if law.lucky && p.n < enoughPairs { // cuts mislead unless the ladders have the true shape
		byCuts = m.weighCuts(law)
	}
	weight := max(p.n-float64(index(p.crossed)), 0) / max(p.n, 1) / (1 + p.n/mostPairs) // a verbosity was fitted to them too
	var shares, weights [steps]float64
	for i := range shares {
		root := (float64(i) + 0.5) / steps // the steps are fine near 0, where a few pairs settle it closely
		share := math.Pow(root, 4)
		apart, together := (p.xx+p.yy)/2-p.xy, (p.xx+p.yy)/2+p.xy
		pairs := -(p.n*math.Log(share*(2-share)) + apart/share + together/(2-share)) / 2
		shares[i], weights[i] = share, math.Log(root)-math.Log1p(share*law.spread*law.spread/(law.usualLuck*law.usualLuck))+weight*pairs+byCuts(share)
	}
	total := floats.LogSumExp(weights[:])
	for i := range weights {
		weights[i] = math.Exp(weights[i] - total)
	}
	l := luckLaw{mean: floats.Dot(shares[:], weights[:]), lean: 1}
	floats.CumSum(weights[:], weights[:])
	l.shares = ladderOf(func(score float64) float64 {
		i, _ := slices.BinarySearch(weights[:steps-1], shareAbove(-score))
		return shares[i]
	})
	if !law.lucky && p.xx > 0 {
		const doubt = 0.4 // one route may be the noisier
		lean := estimate{1, doubt}.combine(estimate{(1 - p.xy/p.xx) / l.mean, math.Sqrt(2 / l.mean / p.xx)})
		l.lean = min(max(lean.mean, 0), 2)
	}
	if law.lucky {
		m.fitStretch(law, &l, p)
	}
	law.luck = l
}

// longScore is where long answers begin.
const longScore = 0.5

// fitStretch takes the shape of the lengths for that of luck, as far as the answers that followed long ones bear that out.
func (m *Model) fitStretch(law *sizeLaw, l *luckLaw, p pairSums) {
	stretchOn := func(route int) float64 {
		const reach = 1.9
		var long, all float64
		for band := range law.ladders {
			at := func(score float64) float64 { return math.Log(law.sizeAt(band, route, score)) }
			long, all = long+(at(reach)-at(longScore))/(reach-longScore), all+(at(reach)-at(-reach))/(2*reach)
		}
		const most = 1
		return min(max(orZero(math.Log(long/all)), -most), most)
	}
	const anyRoute, doubt = -1, 0.4
	first := stretchOn(anyRoute)
	for route := range m.routes {
		own := first
		if law.shapes[route] != nil {
			own = stretchOn(route)
		}
		l.stretch = append(l.stretch, first+own)
	}
	l.trust = estimate{1, doubt}
	if effect := first * l.mean * (1 - l.mean); p.longXX > 0 && effect != 0 {
		l.trust = l.trust.combine(estimate{(1 - p.longXY/p.longXX - l.mean) / effect, 1 / math.Sqrt(p.longXX) / math.Abs(effect)})
	}
}

// pairSums adds up the scores x and y of two answers to one request.
type pairSums struct {
	n, xx, xy, yy float64
	// longXX and longXY count only the pairs whose first answer was long.
	longXX, longXY float64
	// crossed: some came from two routes.
	crossed bool
}

func (m *Model) pairsOf(law *sizeLaw) (p pairSums) {
	const most = 5000
	for _, pair := range thin(law.pairs, most) {
		x, y := m.scoreOf(pair.request, pair.attempts[0]), m.scoreOf(pair.request, pair.attempts[1])
		p.n, p.xx, p.xy, p.yy = p.n+1, p.xx+x*x, p.xy+x*y, p.yy+y*y
		if x > longScore {
			p.longXX, p.longXY = p.longXX+x*x, p.longXY+x*y
		}
		p.crossed = p.crossed || m.trace.Attempts[pair.attempts[0]].Route != m.trace.Attempts[pair.attempts[1]].Route
	}
	return p
}

// sayLuck tells of each workload whose lengths are surely mostly luck.
func (m *Model) sayLuck() {
	const surely = -1.645
	for w := range m.workloads {
		if law := &m.workloads[w].sizes; law.ladders != nil && law.luck.shares.at(surely) > 0.5 {
			m.warnf(warning.Note, "the length of an answer to %q is about %.0f%% luck, so a retry or a hedge of a long one is often shorter. Predictions keep to that",
				m.trace.Groups[slices.Index(m.workloadOf, w)].Workload, 5*math.Round(20*law.luck.mean))
		}
	}
}
