package ingest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// tracedRow is what linking needs of a row. Times are Unix microseconds.
type tracedRow struct {
	id                                       int64
	trace, call, route, deployment, workload string
	start, end                               int64
	undated, untimed                         bool  // the start, or the latency, is unknown
	attempt                                  int64 // as logged, or -1
	prompt, backoff, retryAfter              int64 // as logged, or 0
	primary, repeats                         bool  // the row says that it is a first call, or a retry or fallback
	accepted, streamed                       bool
	final                                    bool  // a failure that is not retried on its route
	throttled                                bool  // a rate limit, whose Retry-After may have been obeyed after the row
	cooldown                                 bool  // the gateway refused the route, and no call was made
	keepsCall                                bool  // the request's next row has the same call id, or none
	shortBackoff                             bool  // see [gateway.Marks]
	countsRetries                            bool  // the gateway's retries are in this row, but perhaps not the waits between them
	neverReturns                             bool  // a request that leaves this route does not come back to it
	gapsHidden                               bool  // calls that the log leaves out may lie before this row
	mayCoverAll                              bool  // an answer whose start may be that of the request's first call, as LiteLLM logs streams
	late                                     int64 // set by linking: how long after its logged start the call can have begun
}

// chain is the rows of one request, in order.
type chain struct {
	name string
	rows []*tracedRow
	// doubtful is set if nothing but time says that the answer is not that of the session's next request.
	doubtful bool
}

func (c *chain) last() *tracedRow { return c.rows[len(c.rows)-1] }

// maxOpen is how many failed requests of one trace a later row is compared with.
const maxOpen = 64

// splitTraces divides rows into requests, since a trace or session id often covers many. Rows come by trace, and in each
// trace a failure comes at its start, an answer at its end, and undated rows last. loneAnswers counts the log's traces
// that are one answer and nothing else.
func splitTraces(rows []tracedRow, loneAnswers int) []*chain {
	var traces [][]tracedRow
	sessions := 0
	for from, to := 0, 0; from < len(rows); from = to {
		for to < len(rows) && rows[to].trace == rows[from].trace {
			to++
		}
		traces = append(traces, rows[from:to])
		if isSession(rows[from:to]) {
			sessions++
		}
	}
	usual := perhapsShared
	if loneAnswers >= 20*max(sessions, 1) {
		usual = unshared
	}
	split := func(limits map[string]int) (chains []*chain) {
		for _, trace := range traces {
			h := habits{ids: usual, tries: limits}
			if isSession(trace) {
				h.ids = shared
			}
			if filler.MatchString(trace[0].trace) {
				h.ids = noTrace
			}
			chains = append(chains, splitTrace(trace, h)...)
		}
		return chains
	}
	chains := split(nil)
	if limits := tryLimits(chains); len(limits) > 0 && (sessions > 0 || usual != unshared) {
		chains = split(limits)
	}
	return adoptStrays(chains)
}

// isSession reports whether a trace goes on after an answer.
func isSession(rows []tracedRow) bool {
	i := slices.IndexFunc(rows, func(r tracedRow) bool { return r.accepted })
	return i >= 0 && slices.ContainsFunc(rows[i+1:], func(r tracedRow) bool { return r.accepted || !r.undated })
}

func splitTrace(rows []tracedRow, h habits) []*chain {
	var chains, open []*chain
	for i := range rows {
		r := &rows[i]
		r.late = 0
		// Without a time, a row is only known to be of its trace, and an answer never to be a request's second.
		if r.undated && len(chains) > 0 && h.ids != noTrace && (!r.accepted || h.ids != shared) {
			c := chains[len(chains)-1]
			c.rows = append(c.rows, r)
			continue
		}
		var c *chain
		if at := continued(open, r, h); at >= 0 {
			c = open[at]
			open = slices.Delete(open, at, at+1)
			c.doubtful = h.ids == shared && r.accepted && r.gapsHidden && r.route == c.last().route && !sameCall(c, r)
			if r.accepted && !r.untimed && r.start < c.last().end-maxOverlap {
				r.late = min(c.last().end, r.end) - r.start
			}
		} else {
			c = &chain{name: requestName(r.trace, len(chains)+1)}
			chains = append(chains, c)
		}
		c.rows = append(c.rows, r)
		if !r.accepted {
			open = append(open[max(0, len(open)-maxOpen):], c)
		}
	}
	return chains
}

// requestName names the nth request of a trace. One whose id has a # is always numbered, so that it cannot be taken for another's.
func requestName(trace string, n int) string {
	if n == 1 && !strings.Contains(trace, "#") {
		return trace
	}
	return trace + "#" + strconv.Itoa(n)
}

// continued returns the open chain that r belongs to, or -1: one with the gateway's own id for r, or else the one that failed last.
func continued(open []*chain, r *tracedRow, h habits) int {
	best := -1
	for i, c := range open {
		switch {
		case r.undated:
		case sameCall(c, r):
			return i
		case follows(c, r, h) && (best < 0 || c.last().end > open[best].last().end):
			best = i
		}
	}
	return best
}

// adoptStrays joins lone cooldown rejections to their requests. LiteLLM's proxy logs many under a
// trace id of their own, and each would count as a failed request beside one that began on a fallback.
// The request is the one with the same call id, or else the next to begin on a route that such
// rejections are seen to fall back to. Failing that, the cooldown ended and the router tried the same route again.
func adoptStrays(chains []*chain) []*chain {
	type hop struct{ from, to string }
	var strays, hosts []*chain
	fallsBack, hasFallback := map[hop]bool{}, map[string]bool{}
	byCall := map[string][]*chain{}
	for _, c := range chains {
		first := c.rows[0]
		switch called := slices.IndexFunc(c.rows, func(r *tracedRow) bool { return !r.cooldown }); {
		case called < 0:
			strays = append(strays, c)
		case called > 0:
			if to := c.rows[called].route; to != first.route {
				fallsBack[hop{first.route, to}], hasFallback[first.route] = true, true
			}
		case first.call != "":
			byCall[first.call] = append(byCall[first.call], c)
		default:
			hosts = append(hosts, c)
		}
	}
	byStart := func(a, b *chain) int {
		return cmp.Or(cmp.Compare(a.rows[0].start, b.rows[0].start), cmp.Compare(a.name, b.name))
	}
	slices.SortFunc(strays, byStart)
	slices.SortFunc(hosts, byStart)
	for _, stray := range strays {
		r := stray.rows[0]
		for len(hosts) > 0 && hosts[0].last().start < r.start {
			hosts = hosts[1:]
		}
		next := func(fits func(route string) bool) *chain {
			for i := 0; i < len(hosts) && hosts[i].rows[0].start <= r.start+atOnce; i++ {
				if first := hosts[i].rows[0]; !first.cooldown && first.start >= r.start && fits(first.route) {
					return hosts[i]
				}
			}
			return nil
		}
		var called *chain
		for _, c := range byCall[r.call] {
			if gap := c.rows[0].start - r.start; max(gap, -gap) <= maxHiddenGap {
				called = c
			}
		}
		host := cmp.Or(called,
			next(func(route string) bool { return fallsBack[hop{r.route, route}] }),
			next(func(route string) bool { return route == r.route && hasFallback[route] }))
		if host != nil {
			host.rows, stray.rows = append(stray.rows, host.rows...), nil
		}
	}
	return slices.DeleteFunc(chains, func(c *chain) bool { return len(c.rows) == 0 })
}
