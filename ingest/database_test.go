package ingest

import (
	"testing"
	"time"
)

func TestRunsOfHoursAreJoinedAcrossTheFewestRows(t *testing.T) {
	var runs []hourRun
	for i := range 3 * mostRuns {
		at := time.Unix(int64(i)*7200, 0)
		runs = append(runs, hourRun{at, at.Add(time.Hour), int64(i % 3 * i)})
	}
	if joined := joinRuns(runs[:6]); len(joined) != 5 || !joined[2].to.Equal(runs[3].to) {
		t.Errorf("of a few runs, only those with no rows between them should be joined: %v", joined)
	}
	joined := joinRuns(runs)
	if len(joined) > mostRuns || !joined[0].from.Equal(runs[0].from) || !joined[len(joined)-1].to.Equal(runs[len(runs)-1].to) || joined[1].after < 37 {
		t.Errorf("got %d runs: %v", len(joined), joined)
	}
}
