package analysis

import (
	"fmt"
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/routing"
)

// proxyConfig stands for a LiteLLM proxy, the one gateway that logs only first failures.
const proxyConfig = `
model_list:
  - {model_name: a, litellm_params: {model: a}}
  - {model_name: b, litellm_params: {model: b}}
router_settings: {num_retries: %d, fallbacks: [a: [b]]}
`

// inferFromGaps gives the inferred policy the proxy's rules, with the number of retries that best explains the gaps.
// The proxy's waits are fixed and long, so the gaps show how many there were.
func (r *reader) inferFromGaps() error {
	const mostRetries, unexplained = 6, -30
	var best *routing.Policy
	bestScore := math.Inf(-1)
	for retries := range mostRetries + 1 {
		proxy, err := gateway.Parse("proxy", fmt.Appendf(nil, proxyConfig, retries))
		if err != nil {
			return err
		}
		p, like := r.Current.Clone(), &proxy.Policy.Workloads[0]
		for i := range p.Workloads {
			w := &p.Workloads[i]
			w.Retry, w.Fallback = like.RetryFor(0), like.Fallback
			for j := range w.Chain {
				w.Chain[j].Retries = retries
			}
		}
		score := 0.0
		for i := range r.gaps {
			score += max(r.explain(&r.gaps[i], workloadOf(p, r.groups[r.gaps[i].group])).score, unexplained)
		}
		// Where the gaps cannot tell, the proxy's own default is the best guess.
		const usualRetries, benefit = 2, 1
		if retries == usualRetries {
			score += benefit
		}
		if score > bestScore {
			best, bestScore = p, score
		}
	}
	r.Current = best
	return nil
}

// inferHints finds the Retry-After that a route's 429s must have carried, in a log that does not hold them:
// waits that the policy's backoff cannot give, and that one whole number of seconds explains.
func (in *Inputs) inferHints() {
	type wait struct {
		ms, extraMS float64
		byBackoff   bool
	}
	waits := make([][]wait, len(in.Routes))
	for i, requests := range in.requestsByWorkload(in.Current) {
		w := &in.Current.Workloads[i]
		in.eachMove(w, requests, func(m *move) {
			if m.Class == routing.RateLimit && m.retried && m.step >= 0 && known(m.waitMS()) {
				rule := w.RetryFor(m.step)
				backoff := rule.Backoff()
				shortest, longest := backoff.Wait(m.nth, routing.Result{}, 0), backoff.Wait(m.nth, routing.Result{}, 1)
				byBackoff := !exceeds(m.waitMS(), longest) && !exceeds(model.Milliseconds(shortest), duration(m.waitMS()))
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
			explained := w.ms >= (1-clockTolerance)*hint && !exceeds(w.ms, duration(hint+w.extraMS))
			fits.count(explained)
			onlyFits.count(explained && !w.byBackoff)
		}
		if hint > 0 && fits.share() >= most && onlyFits.did >= enough && onlyFits.share() >= 1-most {
			hintMS[route] = hint
		}
	}
	if !slices.ContainsFunc(hintMS, func(ms float64) bool { return ms > 0 }) {
		return
	}
	for i := range in.Trace.Attempts {
		if a := &in.Trace.Attempts[i]; a.Class == routing.RateLimit && hintMS[a.Route] > 0 {
			a.RetryAfterMS = float32(hintMS[a.Route])
		}
	}
}
