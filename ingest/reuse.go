package ingest

import (
	"slices"

	"github.com/hindcast/hindcast/routing"
)

// idRow is what is needed of a row to tell which of the requests that share its operation_id it belongs to.
type idRow struct {
	stem, name uint64 // hashes of the id up to its first #, and of the whole id as it was logged
	taken      bool   // the store has a request of that name
	highest    int32  // the highest number in a name with this stem
	part       int32
	id, origin int64
	// number is that of a stored row's request, from 1. It is 0 for a new row.
	number     int32
	start, end int64
	// waited is the backoff that it states, and retryAfter the wait that it was told.
	waited, retryAfter        int64
	attempt                   int32 // negative if unknown
	kind                      int32 // a routing.Kind, or negative if unknown
	class                     routing.Class
	whole                     bool // a request row
	coversAll                 bool // a gateway's line for the whole request, which may lie over those of its calls
	instance, route, workload uint64
	prompt                    uint64 // its input tokens, or 0
	wording                   wording
}

func (r *idRow) saysLater() bool { return r.kind > int32(routing.Primary) || r.attempt > 1 }

// idRequest is the rows of one request, in order of start.
type idRequest struct {
	number         int32
	rows           []*idRow
	whole, last    *idRow // its request row, and its latest attempt
	answer         *idRow
	highestAttempt int32
	instance       uint64
	quietFrom      int64 // when its last row ended, and any wait that it was told
}

// Bounds on the silence within one request, besides the waits that its rows state.
const (
	maxSilence = hour
	// maxSilenceIfReused holds for a row that does not say that it is a later attempt, where ids are known to be reused.
	maxSilenceIfReused = maxGap
)

// reuse is what the log shows of its ids.
type reuse int

const (
	// notReused trusts an id to be of one request until its rows rule that out.
	notReused reuse = iota
	// reusedInTime is for ids that come round again after a while.
	reusedInTime
	// reusedAtOnce is for those of sessions, where the next request may come as soon as a retry would.
	reusedAtOnce
	// noID is for what stands in for an id. It joins only the rows that say that they are later attempts.
	noID
)

// idHabits is what the log as a whole shows of an id. The zero value trusts it.
type idHabits struct {
	reuse    reuse
	replicas replicas
	pauses   pauses
}

// splitReused divides the rows of one id into requests. They come in order of start, a request row before its attempts
// and a failure before an answer; rows without a start come last.
func splitReused(rows []idRow, ids idHabits) []*idRequest {
	var requests []*idRequest
	for i := range rows {
		r := &rows[i]
		var best *idRequest
		var least [2]int64
		for _, q := range requests[max(0, len(requests)-maxTried):] {
			if d := q.distance(r); (best == nil || slices.Compare(d[:], least[:]) <= 0) && q.admits(r, ids) {
				best, least = q, d
			}
		}
		if best == nil {
			best = &idRequest{highestAttempt: -1, quietFrom: noStart}
			requests = append(requests, best)
		}
		best.add(r)
	}
	return requests
}

func (q *idRequest) add(r *idRow) {
	q.rows, q.quietFrom = append(q.rows, r), max(q.quietFrom, r.end+r.retryAfter)
	if q.number == 0 {
		q.number = r.number
	}
	if r.instance != 0 {
		q.instance = r.instance
	}
	if r.whole {
		q.whole = r
		return
	}
	q.last, q.highestAttempt = r, max(q.highestAttempt, r.attempt)
	if r.class == routing.Accepted && q.answer == nil {
		q.answer = r
	}
}

// continues reports whether the row's number is the next of the request's.
func (q *idRequest) continues(r *idRow) bool {
	return q.highestAttempt >= 0 && r.attempt == q.highestAttempt+1
}

// distance ranks the requests that could take a row: by how many signs speak against each, and then by time.
func (q *idRequest) distance(r *idRow) [2]int64 {
	var against int64
	// The weightier signs come first.
	for _, sign := range []bool{
		differ(q.instance, r.instance),
		q.answer != nil,
		r.attempt > 1 && !q.continues(r),
		q.rows[0].origin != r.origin,
	} {
		if against *= 2; sign {
			against++
		}
	}
	expected := q.rows[0].start
	if q.last != nil && !r.whole {
		expected = q.last.end + r.waited
	}
	return [2]int64{against, max(r.start-expected, expected-r.start)}
}

// admits reports whether the row can be of the request.
func (q *idRequest) admits(r *idRow, ids idHabits) bool {
	reused, later := ids.reuse != notReused, r.saysLater() || q.continues(r)
	silence := int64(maxSilence)
	if reused && !later {
		silence = maxSilenceIfReused
	}
	timed := r.start != noStart && q.quietFrom > noStart/2
	switch {
	case q.number != 0 && r.number != 0 && q.number != r.number:
		return false
	case differ(q.instance, r.instance) && !q.continues(r): // a caller's retry may reach another replica
		return false
	case !later && ids.replicas.sideBySide(r, q.rows[0]):
		return false
	case timed && r.start-r.waited-q.quietFrom > silence:
		return false
	case r.whole:
		return q.whole == nil && (!timed || r.class != routing.Skipped && !reused || r.start <= q.quietFrom+r.slack())
	case q.whole != nil && timed && !later && (reused || q.whole.class == routing.Skipped) && r.start > q.whole.end+r.slack():
		return false
	case q.last == nil || r.saysLater() && r.attempt <= 1: // some logs count each route's attempts from 1
		return true
	case r.attempt > 0 && slices.ContainsFunc(q.rows[max(0, len(q.rows)-maxTried):], func(o *idRow) bool { return !o.whole && o.attempt == r.attempt }):
		return false
	case r.attempt >= 0 && r.attempt < q.highestAttempt:
		return !timed || r.start <= q.last.start+r.slack()
	case later:
		return true
	case r.attempt < 0 && r.kind == int32(routing.Primary) && q.last.kind >= 0:
		return false
	}
	return q.admitsUnmarked(r, ids)
}

// admitsUnmarked judges by times and routes an attempt that does not say whether it is the first.
func (q *idRequest) admitsUnmarked(r *idRow, ids idHabits) bool {
	other, accepted, reused := q.last, r.class == routing.Accepted, ids.reuse != notReused
	if q.answer != nil {
		other = q.answer
	}
	hedged := differ(r.route, other.route) || r.class == routing.Cancelled || other.class == routing.Cancelled
	switch {
	case ids.reuse == noID, ids.reuse == reusedAtOnce && q.asksSomethingElse(r):
		return false
	case r.start == noStart || other.start == noStart:
		return q.answer == nil || !accepted
	case q.answer == nil:
		beside := r.start > other.start && r.start+r.slack() < other.end
		return !reused || (!beside || hedged) && ids.pauses.judge(other, r) != likelyNew
	case accepted:
		return r.start < other.end && (hedged || r.coversAll != other.coversAll)
	case hedged:
		return r.start < other.end+r.slack()
	}
	return r.start < other.end && !reused
}

// asksSomethingElse reports whether the row has another workload or prompt than the request, or comes later than a retry would.
func (q *idRequest) asksSomethingElse(r *idRow) bool {
	const doublings = 5 // that pass maxGap
	wait := int64(maxFirstWait) << min(len(q.rows)-1, doublings)
	if q.last.class == routing.RateLimit && q.last.retryAfter == 0 {
		wait = max(wait, maxRetryAfter)
	}
	// Providers count one prompt differently, and an answer that failed validation may be asked for again with a longer one.
	sameCount := !differ(r.route, q.last.route) && q.last.class != routing.Validation || r.class == routing.Accepted && q.answer != nil
	return differ(r.workload, q.last.workload) || sameCount && differ(r.prompt, q.last.prompt) || r.start-r.waited-q.quietFrom > wait
}

// slack is how far the row's start may be from the truth.
func (r *idRow) slack() int64 {
	if r.start%second == 0 {
		return second
	}
	return maxOverlap
}
