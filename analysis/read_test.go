package analysis

import (
	"fmt"
	"testing"

	"github.com/hindcast/hindcast/analysis/infer"
	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/internal/notation"
	"github.com/hindcast/hindcast/internal/testkit"
)

func TestLaterStagesLeaveEarlierResultsAlone(t *testing.T) {
	rows := []byte("operation_id,workload,started_at,latency_ms,route,outcome,deadline_ms,input_tokens,cache_write_tokens,cache_write_1h_tokens,output_tokens\n")
	for i := range 10 {
		rows = fmt.Appendf(rows, "%d,chat,%d,100,main,rate_limit,5000,,,,\n%[1]d,chat,%[3]d.11,900,main,accepted,5000,900,500,200,50\n", i, 1772323200+i, 1772323202+i)
	}
	store := storeOf(t, string(rows))
	query := trace.Query{Current: policyOf(twoSteps)}
	var checks []func()
	watch := func(stage string, describe func() string) {
		before := describe()
		checks = append(checks, func() {
			if after := describe(); after != before {
				t.Errorf("%s was\n%s\nand is now\n%s", stage, before, after)
			}
		})
	}
	layout := testkit.Must(trace.Survey(t.Context(), store, query))
	watch("the layout", func() string { return fmt.Sprint(layout.Routes, layout.Called, layout.Groups) })
	prices := testkit.Must(price.Settle(layout.Routes, layout.Called, query.Current, query.Candidates, nil, true, notation.Keys{}))
	watch("the sheet", func() string { return fmt.Sprint(*prices) })
	log := testkit.Must(trace.Read(t.Context(), store, layout, prices, trace.Options{Policy: query.Current}))
	watch("the log", func() string { return fmt.Sprint(*log, *log.Trace) })

	infer.Policy(log, query.Policies())
	later := log.WithOwnDeadlines(query.Current).WithRetryAfter(infer.RetryAfter(log, query.Current)).Trace
	if later.DeadlineMS != nil || later.Attempts[0].RetryAfterMS != 2000 {
		t.Errorf("the later trace is %+v", later)
	}
	for _, check := range checks {
		check()
	}
}
