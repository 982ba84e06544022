package ingest

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestAStreamWithoutItsEndIsJudgedByLikeCalls(t *testing.T) {
	t.Parallel()
	const (
		head                     = "started_at,latency_ms,model,status_code,stream,finish_reason,output_tokens,outcome\n"
		whole, bare, zero, used  = "%d,9,m,200,true,stop,50,", "%d,9,m,200,true,,,", "%d,9,m,200,true,,0,", "%d,9,m,200,true,,50,"
		wasCut, mayBeCut, silent = "were probably cut", "may be streams that were cut", ""
	)
	between := func(n int, row string) string {
		return repeated(15, 0, whole) + repeated(n, 15, row) + repeated(15, 100, whole)
	}
	for name, c := range map[string]struct{ log, failures, warning string }{
		"a few among many":       {repeated(1, -1, bare) + between(2, zero) + repeated(1, 200, bare), "4", wasCut},
		"with usage":             {between(2, used), "0", mayBeCut},
		"too many to be sure":    {between(20, bare), "0", mayBeCut},
		"too few to go by":       {repeated(5, 0, whole) + repeated(1, 5, bare), "0", mayBeCut},
		"no call has usage":      {strings.ReplaceAll(between(2, bare), "stop,50", "stop,"), "0", mayBeCut},
		"no longer logged":       {between(0, bare) + repeated(5, 200, bare), "0", mayBeCut},
		"logged from part way":   {repeated(5, -5, bare) + between(0, bare), "0", silent},
		"never logged":           {repeated(30, 0, bare), "0", silent},
		"another model's":        {between(2, "%d,9,embed,200,true,,,"), "0", silent},
		"not streamed":           {between(2, "%d,9,m,200,false,,,"), "0", silent},
		"the log vouches for it": {between(2, bare+"accepted"), "0", silent},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, summary := loaded(t, Options{}, saveTemp(t, "log.csv", head+c.log))
			wantRows(t, s, "SELECT count(*) FROM log WHERE outcome = 'ambiguous' AND rule = 'finish missing' AND output_tokens IS NULL", c.failures)
			if wantWarning(t, summary, c.warning); c.warning == silent && len(summary.Warnings) > 0 {
				t.Errorf("warnings: %q", summary.Warnings)
			}
		})
	}
	db, log := filepath.Join(t.TempDir(), "store.duckdb"), saveTemp(t, "log.csv", head+between(2, zero))
	loadInto(t, db, Options{}, log)
	loadInto(t, db, Options{}, log)
	wantStored(t, db, "SELECT outcome, count(*) FROM log GROUP BY 1 ORDER BY 1", "accepted 30\nambiguous 2")
}
