package ingest

import (
	"testing"
	"time"
)

func TestARowWithoutAStartKeepsItsPlace(t *testing.T) {
	t.Parallel()
	log := saveTemp(t, "log.csv", `operation_id,event,started_at,latency_ms,status_code
first,,,100,200
a,,,1000,503
a,,n/a,2000,503
a,,2026-03-24 10:00:10.5,100,200
b,,2026-03-24 10:00:20,1000,503
b,,soon,100,200
b,request,,1100,200
c,,2026-03-24 10:00:30,100,200
alone,,,500,503
alone,,,100,503
d,,2026-03-24 10:01:00,100,200
`)
	s, summary := loaded(t, Options{}, log)
	const query, want = "SELECT operation_id, event, started_at::TIME FROM log ORDER BY 3, 1, 2", `
		a     attempt 10:00:07.5
		first attempt 10:00:07.5
		a     attempt 10:00:08.5
		a     attempt 10:00:10.5
		b     attempt 10:00:20
		b     request 10:00:20
		b     attempt 10:00:21
		c     attempt 10:00:30
		alone attempt 10:00:40
		alone attempt 10:00:40.5
		d     attempt 10:01:00`
	wantRows(t, s, query, want)
	wantWarning(t, summary, "no start time on 7 of 11 rows, which were placed")
	mustLoad(t, s, Options{}, log)
	wantRows(t, s, query, want)
}

func TestAMappedRowWithoutAStartKeepsItsPlace(t *testing.T) {
	t.Parallel()
	mapping := saveTemp(t, "mapping.yaml", "columns: {started_at: ts, latency_ms: took, status_code: code}")
	s, _ := loaded(t, Options{Map: mapping}, saveTemp(t, "log.csv", "ts,took,code\n1774364640,5,200\n,5,503\n1774364650,5,200\n"))
	wantRows(t, s, "SELECT epoch(started_at)::BIGINT FROM log WHERE status_code = 503", "1774364645")
}

func TestManyRowsPastTheLastStartStayUndated(t *testing.T) {
	t.Parallel()
	s, summary := loaded(t, Options{}, saveTemp(t, "log.csv", "started_at,latency_ms,status_code,note\n"+repeated(30, 0, "%d,5,200,")+repeated(25, 0, ",5,200,%d")))
	wantRows(t, s, "SELECT count(*), count(started_at) FROM log", "55 40")
	wantWarning(t, summary, "no timeline, on 15 of 55 rows")
	wantOmissions(t, s)
	wantOmissionsIn(t, s, callTime(0), time.Time{}, "log.csv 15")
}
