package ingest

import (
	"cmp"
	"slices"
	"strconv"
)

// tracedRow is what linking needs of a row. Times are Unix microseconds.
type tracedRow struct {
	id                           int64
	trace, call, route, workload string
	start, end                   int64
	accepted                     bool
	cooldown                     bool  // LiteLLM refused the route, and no call was made
	gapsHidden                   bool  // calls that the log leaves out may lie before this row
	mayCoverAll                  bool  // an answer whose start may be that of the request's first call, as LiteLLM logs streams
	late                         int64 // set by linking: how long after its logged start the call can have begun
}

// chain is the rows of one request, in order.
type chain struct {
	name string
	rows []*tracedRow
}

func (c *chain) last() *tracedRow { return c.rows[len(c.rows)-1] }

// Bounds on the time between two rows of one request.
const (
	maxOverlap   = 100_000       // gateways stamp a failure a little after they have moved on
	maxGap       = 120_000_000   // gateways wait a minute at most
	maxHiddenGap = 1_800_000_000 // three calls at the SDKs' ten-minute timeout
	maxStrayGap  = 500_000       // from a cooldown rejection to the fallback's call
	maxOpen      = 64            // failed requests of one trace that a later row is compared with
)

// splitTraces divides rows into requests. A trace or session id often covers many, so an answer
// closes a request, and the calls of one do not overlap. Rows come by trace, and in each
// trace a failure comes at its start and an answer at its end.
func splitTraces(rows []tracedRow) []*chain {
	var chains, open []*chain
	inTrace := 0
	for i := range rows {
		r := &rows[i]
		if i == 0 || r.trace != rows[i-1].trace {
			open, inTrace = open[:0], 0
		}
		var c *chain
		if at := continued(open, r); at >= 0 {
			c = open[at]
			open = slices.Delete(open, at, at+1)
			if r.accepted && r.start < c.last().end-maxOverlap {
				r.late = min(c.last().end, r.end) - r.start
			}
		} else {
			c = &chain{name: r.trace}
			if inTrace++; inTrace > 1 {
				c.name += "#" + strconv.Itoa(inTrace)
			}
			chains = append(chains, c)
		}
		c.rows = append(c.rows, r)
		if !r.accepted {
			open = append(open[max(0, len(open)-maxOpen):], c)
		}
	}
	return adoptStrays(chains)
}

// continued returns the open chain that r belongs to, or -1: one with the gateway's own id for r, or else the one that failed last.
func continued(open []*chain, r *tracedRow) int {
	best := -1
	for i, c := range open {
		last := c.last()
		if r.call != "" && r.call == last.call {
			return i
		}
		if follows(c, r) && (best < 0 || last.end > open[best].last().end) {
			best = i
		}
	}
	return best
}

func follows(c *chain, r *tracedRow) bool {
	first, last := c.rows[0], c.last()
	gap := r.start - last.end
	switch {
	case r.accepted && r.mayCoverAll && last.mayCoverAll && max(r.start-first.start, first.start-r.start) <= maxOverlap && r.end >= last.end:
		return true
	case r.start < last.start || gap < -maxOverlap:
		return false
	case r.gapsHidden && last.gapsHidden:
		// Such a log has one failure for a request, so a second one begins another.
		return (r.accepted || r.cooldown || last.cooldown) && gap <= maxHiddenGap
	}
	return gap <= maxGap
}

// adoptStrays joins lone cooldown rejections to their requests. LiteLLM's proxy logs many under a
// trace id of their own, and each would count as a failed request beside one that began on a fallback.
// The request is the one with the same call id, or else the next to begin on a route that such
// rejections are seen to fall back to. Failing that, the cooldown ended and the router tried the same route again.
func adoptStrays(chains []*chain) []*chain {
	type hop struct{ from, to string }
	var strays, hosts []*chain
	fallsBack, hasFallback := map[hop]bool{}, map[string]bool{}
	byCall := map[string]*chain{}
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
			byCall[first.call] = c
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
			for i := 0; i < len(hosts) && hosts[i].rows[0].start <= r.start+maxStrayGap; i++ {
				if first := hosts[i].rows[0]; !first.cooldown && first.start >= r.start && fits(first.route) {
					return hosts[i]
				}
			}
			return nil
		}
		host := cmp.Or(byCall[r.call],
			next(func(route string) bool { return fallsBack[hop{r.route, route}] }),
			next(func(route string) bool { return route == r.route && hasFallback[route] }))
		if host != nil {
			host.rows, stray.rows = append(stray.rows, host.rows...), nil
		}
	}
	return slices.DeleteFunc(chains, func(c *chain) bool { return len(c.rows) == 0 })
}
