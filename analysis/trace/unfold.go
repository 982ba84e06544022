package trace

import (
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/routing"
)

// unfoldRows splits each row that stands for several calls into them.
func (r *reader) unfoldRows(q *request, w *routing.Workload) {
	q.opaque = int(q.attempts[len(q.attempts)-1].Number) > len(q.attempts) && !r.Has("upstream_attempts")
	for i := len(q.attempts) - 1; i >= 0; i-- {
		row := &q.attempts[i]
		if row.Covers == coversAttempt {
			continue
		}
		// A count of 1 is also what a log without counts shows.
		uncounted := row.Upstream == 1 && (row.Timing == timingFolded || !r.Has("upstream_attempts"))
		if q.opaque = q.opaque || uncounted; row.Upstream == 1 && !uncounted {
			continue
		}
		if !Known(row.LatencyMS) {
			q.opaque = true
			continue
		}
		q.attempts = slices.Insert(q.attempts, i, r.unfold(q, i, w)...)
	}
}

// hiddenSteps returns the step of each call that a row hides, then the row's own. A row
// that covers a whole request and ends on a later step must have failed on those before.
func hiddenSteps(w *routing.Workload, row *call, step int) []int {
	hidden := int(row.Upstream) - 1
	if hidden == 0 && step >= 0 && row.Timing == timingFolded && timeoutMS(w, step) > 0 && w.RetryFor(step).On().Has(routing.Timeout) {
		// The calls were not counted, but the row took longer than one can.
		for hidden < w.Chain[step].Retries && Exceeds(row.LatencyMS/float64(hidden+1), w.Chain[step].Timeout) {
			hidden++
		}
		return slices.Repeat([]int{step}, hidden+1)
	}
	var steps []int
	for earlier := 0; earlier < step && row.Covers == coversRequest; earlier++ {
		spare := hidden - len(steps) - (step - earlier - 1) // each step between needs a call too
		steps = append(steps, slices.Repeat([]int{earlier}, min(max(spare, 1), w.Chain[earlier].Retries+1, hidden-len(steps)))...)
	}
	return append(steps, slices.Repeat([]int{step}, hidden-len(steps)+1)...)
}

// unfold returns the calls that the i-th row hides, and trims the row to its last call.
//
// Only the count and the total time are known. Calls are taken to have timed out as far as the time
// allows and the policy goes on after that; the others fail quickly, and each waits the policy's mean backoff.
func (r *reader) unfold(q *request, i int, w *routing.Workload) []call {
	row := &q.attempts[i]
	steps := hiddenSteps(w, row, StepOf(w, r.Routes[row.route].Name, 0))
	if step := steps[len(steps)-1]; step >= 0 && len(steps)-slices.Index(steps, step) > MostAttempts(&w.Chain[step]) {
		r.log.Overfolded++
	}
	var calls []call
	var waits []float64
	left, guessed, nth := row.LatencyMS, 0.0, 0
	for j, step := range steps[:len(steps)-1] {
		var rule routing.RetryRule
		limit, retried := math.Inf(1), steps[j+1] == step
		if step >= 0 {
			rule = w.RetryFor(step)
			if ms := timeoutMS(w, step); ms > 0 && (retried && rule.On().Has(routing.Timeout) || !retried && w.Fallback.On().Has(routing.Timeout)) {
				limit = ms
			}
		}
		c, backoff, wait := r.hiddenCall(q, row, w, step, quickFailure(row.Class)), rule.Backoff(), 0.0
		if step < 0 && i == 0 {
			c.route = r.leftRoute(q)
		}
		if !rule.On().Has(c.Class) && !routing.DefaultFallbackClasses.Has(c.Class) {
			c.Class = routing.Overload // the row's own failure would have ended the request
		}
		if retried || rule.WaitAfterLast {
			wait = model.Milliseconds(backoff.Wait(nth, routing.Result{}, 0.5))
		}
		if c.LatencyMS = quickMS; row.Timing == timingFolded && left > limit {
			c.Class, c.Cut, c.LatencyMS, left = routing.Timeout, true, limit, left-limit
		} else {
			guessed += quickMS
		}
		if calls, waits, guessed, nth = append(calls, c), append(waits, wait), guessed+wait, nth+1; !retried {
			nth = 0
		}
	}
	// The guesses must fit the row's own time and leave its last call some, or else fit the time before it.
	room := 0.75 * left
	if row.Timing != timingFolded {
		room = math.Inf(1)
		if i > 0 && row.Start != ingest.NoTime {
			room = max(msBetween(q.attempts[i-1].end(), row.Start), 0)
		} else if q.stated && row.Start != ingest.NoTime {
			room = msBetween(q.arrival, row.Start)
		}
	}
	placeBefore(row, calls, waits, min(room/guessed, 1))
	return calls
}

// placeBefore times the calls that come before a row's last one. scale shrinks all that was guessed.
func placeBefore(row *call, calls []call, waits []float64, scale float64) {
	offsets, total := make([]float64, len(calls)), 0.0
	for j := range calls {
		if !calls[j].Cut {
			calls[j].LatencyMS *= scale
		}
		offsets[j], total = total, total+calls[j].LatencyMS+figure.Or(waits[j]*scale, 0)
	}
	if row.Timing == timingFolded {
		if row.LatencyMS -= total; row.TTFTMS > total {
			row.TTFTMS -= total
		}
		if row.Start != ingest.NoTime {
			row.Start = row.Start.Add(Duration(total))
		}
	}
	row.kindLogged = row.kindLogged && len(calls) == 0
	for j := range calls {
		if row.Start != ingest.NoTime {
			calls[j].Start = row.Start.Add(Duration(offsets[j] - total))
		}
	}
}
