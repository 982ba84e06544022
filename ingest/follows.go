package ingest

// Bounds on the time between two rows of one request, in microseconds.
const (
	second        = 1_000_000
	maxOverlap    = second / 10   // gateways stamp a failure a little after they have moved on
	atOnce        = second / 2    // a step that has no backoff
	maxFirstWait  = 6 * second    // gateways, SDKs and retry libraries are set to wait 0.5 to 5 s, and add jitter
	maxRetryAfter = 62 * second   // they obey a Retry-After of up to a minute, and add jitter
	maxGap        = 120 * second  // any wait
	maxHiddenGap  = 1800 * second // three calls at the SDKs' ten-minute timeout
)

// sameCall reports whether the gateway gave r the id of c's last row. Ids come round again, so it must also be near.
func sameCall(c *chain, r *tracedRow) bool {
	last := c.last()
	return r.call != "" && r.call == last.call && r.start-last.end <= maxHiddenGap
}

// follows reports whether r can be the next call of c, whose last call failed. What the rows state counts first, and then their times.
func follows(c *chain, r *tracedRow, h habits) bool {
	first, last := c.rows[0], c.last()
	gap := r.start - last.end
	switch {
	case last.keepsCall && r.call != "", r.primary:
		return false
	case r.accepted && r.mayCoverAll && last.mayCoverAll && max(r.start-first.start, first.start-r.start) <= maxOverlap && (r.end >= last.end || r.untimed):
		return true
	case r.start < last.start || gap < -maxOverlap:
		return false
	case last.keepsCall && r.accepted && r.streamed && last.streamed && gap > 0:
		// LiteLLM's proxy times a stream from its request's first call, so this one had no failure before it.
		return false
	case r.repeats || last.attempt >= 0 && r.attempt > last.attempt:
		return gap <= maxHiddenGap
	case h.ids == noTrace, r.route == first.route && r.attempt >= 0 && r.attempt <= first.attempt:
		return false
	case r.gapsHidden && last.gapsHidden && !r.accepted && !r.cooldown && !last.cooldown:
		// Such a log has one failure for a request, so a second one begins another.
		return false
	case h.ids != unshared && c.beginsAnew(r, h.tries[r.route]):
		return false
	}
	return gap <= c.longestWait(r, h.ids)
}

// beginsAnew reports whether r is a call that no retry or fallback would make. limit is the most tries on its route, or 0.
func (c *chain) beginsAnew(r *tracedRow, limit int) bool {
	first, last := c.rows[0], c.last()
	if r.route != last.route {
		return r.route == first.route && first.neverReturns
	}
	if limit > 0 && len(c.rows) >= limit && c.rows[len(c.rows)-limit].route == r.route {
		return true
	}
	sameTarget := r.route != "" && r.deployment == last.deployment
	otherPrompt := r.prompt > 0 && last.prompt > 0 && r.prompt != last.prompt
	return sameTarget && (last.final || otherPrompt)
}

// longestWait is the most time that can pass between c's last failure and r, if r is its retry or fallback.
func (c *chain) longestWait(r *tracedRow, ids sharing) int64 {
	last := c.last()
	moved := r.route != last.route
	// Only an id that may be a session's gives reason to doubt a long wait.
	trusted := ids == unshared || moved && ids != shared
	hidden := r.gapsHidden && last.gapsHidden
	switch {
	case last.untimed, hidden && trusted:
		return maxHiddenGap
	case hidden:
		// The tries that the log leaves out are taken to last as long as the one that it has. LiteLLM's first three waits add up to under 6 s.
		wait := 6*second + 2*(last.end-last.start)
		if last.throttled {
			wait += maxRetryAfter
		}
		if moved {
			wait *= 5
		}
		return min(wait, maxHiddenGap)
	case moved && (trusted || last.countsRetries), trusted && (len(c.rows) == 1 || last.throttled || last.countsRetries):
		return maxGap
	case last.countsRetries:
		return atOnce
	}
	return min(max(c.nextBackoff(), max(r.backoff, last.retryAfter)+second), maxGap)
}

// nextBackoff bounds the wait after c's last failure. Backoff doubles, so the waits before it show its scale.
func (c *chain) nextBackoff() int64 {
	const enough = 8 // doublings that pass maxGap
	last := c.last()
	tries, throttled, longest := 1, 0, int64(0)
	for i := len(c.rows) - 2; i >= max(0, len(c.rows)-enough); i-- {
		longest = max(longest, c.rows[i+1].start-c.rows[i].end)
		if c.rows[i].route == last.route {
			tries++
			if c.rows[i].throttled {
				throttled++
			}
		}
	}
	least := int64(maxFirstWait)
	switch {
	case last.throttled && throttled == 0 && last.retryAfter == 0:
		least = maxRetryAfter
	case tries > 1 && last.shortBackoff:
		// Half a second, doubled each time or raised to a set floor, and up to 0.75 s of jitter. The rest is for a busy process.
		return max(second/2<<(tries-1), longest) + 11*second/10
	case tries > 1:
		least = second<<(tries-1) + 3*second/2
	}
	return max(least, longest*5/2+second)
}
