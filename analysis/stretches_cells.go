package analysis

import (
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/analysis/rake"
	"github.com/hindcast/hindcast/analysis/trace"
	sampled "github.com/hindcast/hindcast/ingest/sample"
	"github.com/hindcast/hindcast/routing"
)

// A few dozen stretches hold too many or too few of a log's failures and slow answers by luck. So their requests
// are weighted to agree with the whole log in what was logged of them, and only what a policy does to those is left to luck.

// The ways in which requests are sorted. The last is met most exactly.
const (
	byGroup = iota
	byCost
	byFirstToken
	byLatency
	byConduct
	margins
)

// bandLevels are the quantiles at which latencies are cut into bands. They hold those that are reported.
var bandLevels = []float64{0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.97, 0.98, 0.985, 0.99, 0.993, 0.996, 0.999}

// sorter puts requests into the cells of each margin.
type sorter struct {
	workloadOf []int32 // by group
	// latencies and firstTokens, by workload, are the ends of the bands.
	latencies, firstTokens [][]float32
}

// stratify returns each traced request's stratum, and the strata.
func stratify(log *trace.Log, rest *untraced, drawn *sampled.Drawn) ([]uint32, []model.Stratum) {
	t, s, chosen := log.Trace, newSorter(log, rest), drawn.Stretches
	table := rake.NewTable(margins, chosen)
	for i := range rest.Requests {
		e := rest.entry(i)
		cells := s.cellsOf(&e)
		table.Count(cells[:], e.Weight)
	}
	strata := make([]uint32, len(t.Requests))
	for i := range t.Requests {
		e := log.Entry(i, nil)
		cells := s.cellsOf(&e)
		table.Count(cells[:], e.Weight)
		if at := stretchAt(chosen, e.Arrival); e.Arrival >= routing.At(chosen[at].From) {
			strata[i] = table.Hold(cells[:], e.Weight, at)
		}
	}
	if drawn.ExactRequests && drawn.ExactCost {
		table.Exact(byCost)
	}
	return strata, table.Strata()
}

func newSorter(log *trace.Log, rest *untraced) *sorter {
	s, index := &sorter{}, map[string]int32{}
	for _, g := range log.Trace.Groups {
		if _, ok := index[g.Workload]; !ok {
			index[g.Workload] = int32(len(index))
		}
		s.workloadOf = append(s.workloadOf, index[g.Workload])
	}
	latencies, firstTokens := make([]sample, len(index)), make([]sample, len(index))
	add := func(e trace.Entry) {
		w := s.workloadOf[e.Group]
		if firstTokens[w].add(e.TTFTMS, e.Weight); e.Outcome == routing.Accepted {
			latencies[w].add(float64(e.LatencyMS), e.Weight)
		}
	}
	for i := range rest.Requests {
		add(rest.entry(i))
	}
	for i := range log.Trace.Requests {
		add(log.Entry(i, nil))
	}
	for w := range len(index) {
		s.latencies, s.firstTokens = append(s.latencies, bandsOf(&latencies[w])), append(s.firstTokens, bandsOf(&firstTokens[w]))
	}
	return s
}

func bandsOf(v *sample) (ends []float32) {
	for _, level := range bandLevels {
		ends = append(ends, float32(figure.Or(v.Quantile(level), 0)))
	}
	return ends
}

func bandOf(ends []float32, ms float64) int64 {
	i, _ := slices.BinarySearch(ends, float32(figure.Or(ms, -1)))
	return int64(i)
}

func (s *sorter) cellsOf(e *trace.Entry) (cells [margins]rake.Cell) {
	const costBands = 3 // to each doubling
	w, usd := s.workloadOf[e.Group], 0.0
	var later, route, class int64
	for i := range e.Attempts {
		if usd += figure.Or(float64(e.Attempts[i].CostUSD), 0); e.Roles[i].Later {
			later = 1
		}
	}
	if len(e.Attempts) > 0 {
		route, class = int64(e.Attempts[0].Route), int64(e.Attempts[0].Class)
	}
	for m, place := range [margins]int64{
		byGroup:      int64(e.Group),
		byCost:       int64(math.Floor(costBands * math.Log2(max(usd, 1e-12)))),
		byFirstToken: bandOf(s.firstTokens[w], e.TTFTMS),
		byLatency:    bandOf(s.latencies[w], float64(e.LatencyMS)),
		byConduct:    later<<40 | route<<16 | class<<8 | int64(min(len(e.Attempts), 4)),
	} {
		cells[m] = rake.Cell{Workload: w, Failed: e.Outcome != routing.Accepted, Place: place}
	}
	return cells
}
