package live

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"time"

	"github.com/tidwall/gjson"

	"github.com/hindcast/hindcast/routing"
)

// Budget is a workload's fallback budget for the current UTC hour or day, as far as it is this replica's.
type Budget struct {
	Workload           string
	Period             string // "hour" or "day"
	LimitUSD, SpentUSD float64
}

// Budgets returns the fallback budgets that the policy sets.
func (t *Transport) Budgets() (budgets []Budget) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, w := range t.plan.policy.Workloads {
		hour, day := t.plan.engine.FallbackSpend(i, t.now())
		if limit := w.Fallback.HourlyBudgetUSD; limit != nil {
			budgets = append(budgets, Budget{w.Name, "hour", *limit, hour})
		}
		if limit := w.Fallback.DailyBudgetUSD; limit != nil {
			budgets = append(budgets, Budget{w.Name, "day", *limit, day})
		}
	}
	return budgets
}

// Ledger charges a transport's fallback budgets with what the logs of earlier runs show, so that
// a restart does not refill them. Use one Ledger for all the logs, before the first request.
type Ledger struct {
	// Since is the start of the current UTC day. Attempts before it do not count.
	Since time.Time
	// Attempts counts those that were charged. Unknown counts those whose cost could not be worked out.
	Attempts, Unknown int

	transport *Transport
	plan      *plan
	seen      map[string]bool // a rotation can leave a row in two files
	later     []gjson.Result  // the attempts after the first step of the request that is being read
}

// Ledger returns a ledger for the transport's current policy.
func (t *Transport) Ledger() *Ledger {
	return &Ledger{Since: t.now().UTC().Truncate(24 * time.Hour), transport: t, plan: t.current(), seen: map[string]bool{}}
}

// Read takes in a log, from any point on. If it fails, the rows before the failure still count.
func (l *Ledger) Read(log io.Reader) error {
	const longestRow = 1 << 20
	defer l.settle(0)
	for lines := bufio.NewReaderSize(log, longestRow); ; {
		line, err := lines.ReadSlice('\n')
		// Most requests never leave the first step, and their rows are not worth parsing.
		if len(l.later) > 0 || bytes.Contains(line, []byte(`fallback"`)) || bytes.Contains(line, []byte(`hedge"`)) {
			l.add(gjson.ParseBytes(line))
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
}

// add takes in a row. A request's rows are together: its attempts as they ended, then its own.
func (l *Ledger) add(row gjson.Result) {
	if !row.IsObject() {
		return
	}
	if len(l.later) > 0 && row.Get("operation_id").Str != l.later[0].Get("operation_id").Str {
		l.settle(0)
	}
	switch kind := row.Get("kind").Str; {
	case row.Get("event").Str == routing.EventRequest:
		l.settle(row.Get("input_tokens").Num)
	case kind == routing.Fallback.String(), kind == routing.Hedge.String(), kind == routing.Retry.String() && len(l.later) > 0:
		l.later = append(l.later, row)
	}
}

// settle charges the attempts of a request, whose input had so many tokens.
func (l *Ledger) settle(inputTokens float64) {
	for _, row := range l.later {
		workload, started := l.workloadOf(row), row.Get("started_at").Time()
		id := row.Get("operation_id").Str + " " + row.Get("attempt").Raw + " " + row.Get("started_at").Str
		if workload < 0 || !l.plan.policy.Workloads[workload].Fallback.Budgeted() || !started.Truncate(24*time.Hour).Equal(l.Since) || l.seen[id] {
			continue
		}
		l.seen[id] = true
		usd := l.costOf(row, l.plan.contracts[workload], inputTokens)
		if math.IsNaN(usd) {
			l.Unknown++
			continue
		}
		l.Attempts++
		l.transport.mu.Lock()
		l.plan.engine.RestoreFallbackSpend(workload, routing.At(started), l.transport.now(), usd)
		l.transport.mu.Unlock()
	}
	l.later = l.later[:0]
}

// workloadOf goes by the workload's name, as a reload does, and by the row's fields if the policy no longer has that.
func (l *Ledger) workloadOf(row gjson.Result) int {
	if i := l.plan.policy.WorkloadIndex(row.Get(policyWorkload).Str); i >= 0 {
		return i
	}
	return l.plan.policy.MatchWorkload(func(name string) string { return row.Get(gjson.Escape(name)).String() })
}

// costOf returns an attempt's bill. Where the log has none, it is the estimate that the engine had kept.
func (l *Ledger) costOf(row gjson.Result, c *contract, inputTokens float64) float64 {
	if billed := row.Get("cost_usd"); billed.Type == gjson.Number && billed.Num >= 0 {
		return billed.Num
	}
	class, err := routing.ParseClass(row.Get("outcome").Str)
	abandoned := class == routing.Timeout || class == routing.Cancelled || class == routing.Ambiguous
	route := l.plan.policy.RouteIndex(row.Get("route").Str)
	switch {
	case err == nil && !abandoned && !class.Answered():
		return 0
	case err != nil || route < 0:
		return math.NaN()
	}
	rates, used := l.plan.policy.Routes[route].Price.Rates(), expectedUsage(c.Contract, inputTokens)
	if abandoned {
		return rates.AbandonedCost(used)
	}
	used.Input, used.Output = cmp.Or(row.Get("input_tokens").Num, used.Input), cmp.Or(row.Get("output_tokens").Num, used.Output)
	return rates.Cost(used)
}
