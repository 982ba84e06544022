package analysis

import (
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/ingest"
	sampled "github.com/hindcast/hindcast/ingest/sample"
	"github.com/hindcast/hindcast/routing"
)

// ErrSampled is wrapped by the error of a question that a sample of a table cannot answer.
var ErrSampled = errors.New("the table was sampled")

// ReadMore is the way out of whatever a sample cannot show.
const ReadMore = "keep to a shorter period with --since and --until, or raise max_rows in the URL"

// SampleCannot returns the error for a question that a sample cannot answer, for a reason.
func SampleCannot(reason string) error {
	return fmt.Errorf("%w, and %s; %s", ErrSampled, reason, ReadMore)
}

// purpose says what may be left out of a very large table.
func (o *Options) purpose() sampled.Purpose {
	if o.MeasureOnly || o.WholePeriod {
		return sampled.Measure
	}
	return sampled.Replay
}

// inStretches reports whether only a sample's stretches are traced.
func (o *Options) inStretches() bool { return o.Sample != nil && o.purpose() == sampled.Replay }

// Sampled reports whether the log is a sample that was read in the place of a table.
func (in *Inputs) Sampled() bool { return in.opts.Sample != nil }

// stretchAt returns the index of the stretch that holds a moment, in its warm-up or after, or else -1.
func stretchAt(all []sampled.Stretch, at routing.Time) int {
	i := sort.Search(len(all), func(i int) bool { return routing.At(all[i].To) > at })
	if i == len(all) || at < routing.At(all[i].Warm) {
		return -1
	}
	return i
}

// weighStretches returns a log of stretches with the weights that make it stand for the rest too.
func weighStretches(log trace.Log, rest *untraced, drawn *sampled.Drawn) *trace.Log {
	t, s := *log.Trace, &model.Stretches{}
	log.Trace = &t
	dropStrayWeights(&log, rest)
	for _, c := range drawn.Stretches {
		warm, from, to := routing.At(c.Warm), routing.At(c.From), routing.At(c.To)
		if last := len(s.Read) - 1; last >= 0 && s.Read[last].To == warm {
			s.Read[last].To = to
		} else {
			s.Read = append(s.Read, model.Stretch{From: warm, To: to})
		}
		s.Counted, s.WarmUp = append(s.Counted, model.Stretch{From: from, To: to}), max(s.WarmUp, from.Sub(warm))
	}
	s.Whole = coveredBy(t.Requests, rest.Requests).Duration()
	t.Stratum, s.Strata = stratify(&log, rest, drawn)
	t.Stretches = s
	rest.forget()
	return &log
}

// dropStrayWeights hands to the rest what a few thinned requests stand for. A server's idea of when a request
// arrived may differ a little from the trace's, and their copies would be load that the stretch never had.
func dropStrayWeights(log *trace.Log, rest *untraced) {
	const few = 10 // one in so many; more are the table's own sample_rate
	t, strays := log.Trace, 0
	for _, w := range t.Weight {
		if w != 1 {
			strays++
		}
	}
	if few*strays > len(t.Weight) {
		return
	}
	for i, w := range t.Weight {
		if w > 1 {
			e := log.Entry(i, nil)
			e.Weight--
			rest.add(&e)
		}
	}
	t.Weight = nil
}

func coveredBy(traced, rest []model.Request) model.Covered {
	arrivals := make([]routing.Time, 0, len(traced)+len(rest))
	for _, requests := range [][]model.Request{traced, rest} {
		for i := range requests {
			if at := requests[i].Arrival; at != ingest.NoTime {
				arrivals = append(arrivals, at)
			}
		}
	}
	slices.Sort(arrivals)
	return model.Cover(arrivals)
}
