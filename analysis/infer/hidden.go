package infer

import (
	"math"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/gateway/litellm"
	"github.com/hindcast/hindcast/routing"
)

// FromGaps returns the inferred policy with the proxy's rules, with the number of retries that best explains the gaps.
// The proxy's waits are fixed and long, so the gaps show how many there were.
func FromGaps(log *trace.Log, inferred *routing.Policy) (*routing.Policy, error) {
	const mostRetries = 6
	var best *routing.Policy
	bestScore := math.Inf(-1)
	for retries := range mostRetries + 1 {
		like, err := litellm.ProxyRules(retries)
		if err != nil {
			return nil, err
		}
		p := inferred.Clone()
		for i := range p.Workloads {
			w := &p.Workloads[i]
			w.Retry, w.Fallback = like.RetryFor(0), like.Fallback
			for j := range w.Chain {
				w.Chain[j].Retries = retries
			}
		}
		score := log.GapScore(p)
		// Where the gaps cannot tell, the proxy's own default is the best guess.
		const usualRetries, benefit = 2, 1
		if retries == usualRetries {
			score += benefit
		}
		if score > bestScore {
			best, bestScore = p, score
		}
	}
	return best, nil
}

// RetryAfter returns, by route, the hint in milliseconds that its 429s must have carried in a log that does not hold them, or 0.
// It goes by waits that the policy's backoff cannot give, and that one whole number of seconds explains.
func RetryAfter(log *trace.Log, p *routing.Policy) []float64 {
	type wait struct {
		ms, extraMS float64
		byBackoff   bool
	}
	waits := make([][]wait, len(log.Routes))
	for i, requests := range requestsByWorkload(log, p) {
		w := &p.Workloads[i]
		eachMove(log, w, requests, func(m *move) {
			if m.Class == routing.RateLimit && m.retried && m.step >= 0 && trace.Known(m.waitMS()) {
				rule := w.RetryFor(m.step)
				backoff := rule.Backoff()
				shortest, longest := backoff.Wait(m.nth, routing.Result{}, 0), backoff.Wait(m.nth, routing.Result{}, 1)
				byBackoff := !trace.Exceeds(m.waitMS(), longest) && !trace.Exceeds(model.Milliseconds(shortest), trace.Duration(m.waitMS()))
				waits[m.Route] = append(waits[m.Route], wait{m.waitMS(), model.Milliseconds(rule.Extra), byBackoff})
			}
		})
	}
	const enough, most = 5, 0.8
	hintMS := make([]float64, len(waits))
	for route, list := range waits {
		seconds := make([]float64, len(list))
		for i, w := range list {
			seconds[i] = math.Round((w.ms - w.extraMS/2) / 1000)
		}
		hint := 1000 * math.Round(figure.QuantileOf(seconds, 0.5))
		var fits, onlyFits odds
		for _, w := range list {
			explained := w.ms >= (1-clockTolerance)*hint && !trace.Exceeds(w.ms, trace.Duration(hint+w.extraMS))
			fits.count(explained)
			onlyFits.count(explained && !w.byBackoff)
		}
		if hint > 0 && fits.share() >= most && onlyFits.did >= enough && onlyFits.share() >= 1-most {
			hintMS[route] = hint
		}
	}
	return hintMS
}
