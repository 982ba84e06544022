package analysis

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/drift"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/ingest"
)

// ReadHistory sums up the window's calls for the search for drifts. It does nothing for a log without a timeline.
func (in *Inputs) ReadHistory(ctx context.Context, store *ingest.Store) error {
	if in.Window.From.IsZero() {
		return nil
	}
	// The trace may be a sample, which ends a little sooner than the log.
	_, last := in.Trace.Covered().Ends()
	if in.historyEnd = last.UTC().Add(time.Hour); in.historyEnd.After(in.Window.To) {
		in.historyEnd = in.Window.To.Add(time.Microsecond)
	}
	return in.readPeriod(ctx, store, in.opts.Since, in.historyEnd)
}

// ReadLookBack adds the calls of the [drift.LookBack] before the window, after [Inputs.ReadHistory].
// They count in none of the window's own figures.
func (in *Inputs) ReadLookBack(ctx context.Context, store *ingest.Store) error {
	if in.opts.Since.IsZero() || len(in.history) == 0 {
		return nil
	}
	return in.readPeriod(ctx, store, in.opts.Since.Add(-drift.LookBack), in.opts.Since)
}

// readPeriod puts a period before those that were read.
func (in *Inputs) readPeriod(ctx context.Context, store *ingest.Store, from, to time.Time) error {
	if earliest := in.historyEnd.Add(-drift.Longest); from.Before(earliest) {
		from = earliest
	}
	h, routes, err := trace.History(ctx, store, *in.opts.query(), from, to)
	if err == nil {
		in.history = slices.Insert(in.history, 0, drift.Period{History: h, Routes: routes})
	}
	return err
}

func (in *Inputs) drifts(called map[string]*RouteMeasures) drift.Result {
	return drift.Find(slices.Collect(maps.Keys(called)), in.historyEnd, in.history...)
}
