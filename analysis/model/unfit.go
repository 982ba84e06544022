package model

import (
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/internal/notation"
	"github.com/hindcast/hindcast/routing"
)

// A route may react to its load in a way that the log shows but the fit cannot follow. It still replays as
// logged, but nothing can be said of another load there. Each reason reads on from the route's name.

// fewThrottled is the fewest 429s that say anything of their cause.
const fewThrottled = 30

// findUnfit notes why each route's reaction to load cannot be followed, where that is so.
func (m *Model) findUnfit() {
	t := m.trace
	counted, coarse := slices.ContainsFunc(t.Requests, func(r Request) bool { return r.InputTokens > 0 }), t.tick() == time.Second
	var failed moments
	throttled := make([]int, len(m.routes))
	for i := range t.Requests {
		failed.add(float64(index(t.Requests[i].Outcome != routing.Accepted)))
	}
	for i := range t.Attempts {
		throttled[t.Attempts[i].Route] += index(t.Attempts[i].Class == routing.RateLimit)
	}
	const manyFailed = 0.05 // so many that callers' resends could be much of the load
	for _, r := range m.routes {
		v, rationed := r.server, r.limits.Stated() && throttled[r.index] >= fewThrottled
		follows := throttled[r.index] >= fewThrottled && t.Weight == nil && m.refusalsFollowLoad(r.calls)
		switch r.crowded = v.pools != nil || rationed || follows; {
		case rationed && r.limits.TokensPerMinute != nil && !counted:
			r.unfit = "runs into a quota of tokens, and the log has no token counts. Log input_tokens and output_tokens"
		case coarse && (v.pools != nil || follows):
			r.unfit = "reacts to the calls that it holds, and start times in whole seconds do not show how many that was. Log milliseconds"
		case follows:
			r.unfit = "returns 429s when it is busy, but they fit no quota and no number of places. If it is several replicas, log each as a route of its own"
		case v.overtaken:
			r.unfit = "answers calls out of turn for its stated limits.concurrency. Correct that, or if it is several replicas, log each as a route of its own"
		case v.ranOn > manyCut:
			r.unfit = "went on with many calls that were cut, and the log does not show when those ended. Have it stop cut calls, or log a period with a longer timeout"
		case v.cutsUnexplained:
			r.unfit = "had many calls cut in its queue, and the log does not show whether it was down or still busy with them. " +
				m.keys.Either("If it stops cut calls, state limits.keeps_cut_calls: false", "Log a period with a longer timeout, or "+notation.Convert+" and state there that it stops cut calls")
		case r.crowded && !counted && failed.mean() > manyFailed:
			r.unfit = "is at its limit, and without token counts the log does not show which requests were failed ones sent again. Log input_tokens"
		}
	}
}

// refusalsFollowLoad reports whether the 429s among some calls came when their route held more than it did for the calls around them.
func (m *Model) refusalsFollowLoad(calls []call) bool {
	const block, sure, most = 64, 5, 200_000 // calls; standard errors; calls
	var held, throttled moments
	var blocks moments
	var product, variance float64
	m.eachHeld(calls[:min(len(calls), most)], func(_ call, a *Attempt, others int) {
		x, y := float64(others), float64(index(a.Class == routing.RateLimit))
		held.add(x)
		throttled.add(y)
		if product += x * y; held.n == block {
			blocks.add(product - held.sum*throttled.mean())
			variance += held.scatter() * throttled.scatter() / (block - 1)
			held, throttled, product = moments{}, moments{}, 0
		}
	})
	return blocks.sum > sure*math.Sqrt(max(variance, blocks.scatter()))
}
