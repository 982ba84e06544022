package ingest

import (
	"cmp"
	"fmt"
)

// The driver does not pass on DuckDB's own progress, so the query calls back for about one row in rowsPerTick.
const rowsPerTick = 1 << 14

const usualRowBytes = 150

var tickSQL = fmt.Sprintf("CASE WHEN hash(start, latency) %% %d = 0 THEN tick(latency) END", rowsPerTick)

// meter estimates how far a load is, in bytes of input.
type meter struct {
	report      func(done, total int64)
	done, total int64
}

func newMeter(report func(done, total int64), sources []*source) *meter {
	m := &meter{report: report}
	if report == nil {
		m.report = func(int64, int64) {}
	}
	for _, src := range sources {
		m.total += src.size()
	}
	return m
}

// ticker returns the function to call at each tick while t is read.
func (m *meter) ticker(t *table) func() {
	const most = 0.95 // the rest is for what follows the reading
	step := float64(rowsPerTick*cmp.Or(t.rowBytes, usualRowBytes)) / float64(t.textSize())
	size, share := float64(t.size()), 0.0
	return func() {
		share = min(share+step, 1)
		m.report(m.done+int64(most*share*size), m.total)
	}
}

func (m *meter) finish(t *table) {
	m.done += t.size()
	m.report(m.done, m.total)
}
