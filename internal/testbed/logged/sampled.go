package logged

import (
	"compress/gzip"
	"encoding/csv"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/ingest/sample"
	"github.com/hindcast/hindcast/internal/testkit"
)

// request is what a server would know of one.
type request struct {
	arrival time.Time
	rows    int64
	// notable: it was troubled or slow.
	notable bool
	rate    float64
}

// Sampled reads a native CSV log as if a server had sent about so many of its rows, and fits its model.
func Sampled(t *testing.T, path string, rows int64, o analysis.Options) *analysis.Inputs {
	t.Helper()
	path, o.Sample = Sample(t, path, rows, o.Filters().Purpose)
	return File(t, path, o)
}

// Sample does to a native CSV log what a server does to a very large table, and returns the file that is left.
func Sample(t *testing.T, path string, rows int64, purpose sample.Purpose) (string, *sample.Drawn) {
	t.Helper()
	drawn := &sample.Drawn{Source: filepath.Base(path)}
	byID, requests, counted := count(t, path)
	if purpose == sample.Replay {
		drawn.Stretches = sample.Stretches(counted, int64(sample.StretchShare*float64(rows)))
	}
	var notable, plain float64
	var outside []*request
	for _, r := range requests {
		drawn.Rows += r.rows
		switch {
		case slices.ContainsFunc(drawn.Stretches, func(s sample.Stretch) bool { return !r.arrival.Before(s.Warm) && r.arrival.Before(s.To) }):
			r.rate, rows = 1, rows-r.rows
			continue
		case r.notable:
			notable += float64(r.rows)
		default:
			plain += float64(r.rows)
		}
		outside = append(outside, r)
	}
	notableRate, luck := min(float64(rows)/2/notable, 1), rand.New(rand.NewPCG(1, 1))
	for _, r := range outside {
		if r.rate = min((float64(rows)-notableRate*notable)/plain, 1); r.notable {
			r.rate = notableRate
		}
		if luck.Float64() >= r.rate {
			r.rate = 0
		}
	}
	file := testkit.Must(os.Create(filepath.Join(t.TempDir(), "sample.csv")))
	out := csv.NewWriter(file)
	eachRow(t, path, func(header, row []string) {
		if header != nil {
			testkit.Check(t, out.Write(append(slices.Clone(header), "sample_rate")))
		}
		if r := byID[row[1]]; r.rate > 0 {
			drawn.Read++
			testkit.Check(t, out.Write(append(row, strconv.FormatFloat(r.rate, 'g', -1, 64))))
		}
	})
	out.Flush()
	testkit.Check(t, errors.Join(out.Error(), file.Close()))
	return file.Name(), drawn
}

// count returns the requests, by id and in the log's order, and the slices.
func count(t *testing.T, path string) (byID map[string]*request, requests []*request, counted []sample.Slice) {
	type timed struct {
		*request
		*sample.Slice
		ms float64
	}
	var started, latency, outcome int
	var all []timed
	var latencies []float64
	byID, byTime := map[string]*request{}, map[int64]*sample.Slice{}
	eachRow(t, path, func(header, row []string) {
		if header != nil {
			started, latency, outcome = slices.Index(header, "started_at"), slices.Index(header, "latency_ms"), slices.Index(header, "outcome")
		}
		at, r := testkit.Must(time.Parse(time.RFC3339Nano, row[started])), byID[row[1]]
		if r == nil {
			r = &request{arrival: at}
			byID[strings.Clone(row[1])], requests = r, append(requests, r)
		}
		if r.rows++; at.Before(r.arrival) {
			r.arrival = at
		}
		at = at.Truncate(sample.Step)
		if byTime[at.Unix()] == nil {
			byTime[at.Unix()] = &sample.Slice{At: at}
		}
		s := byTime[at.Unix()]
		if s.Rows++; row[outcome] != "accepted" {
			s.Troubled, r.notable = s.Troubled+1, true
		}
		if ms, err := strconv.ParseFloat(row[latency], 64); err == nil {
			all, latencies = append(all, timed{r, s, ms}), append(latencies, ms)
		}
	})
	slow := figure.QuantileOf(latencies, 0.99)
	for _, row := range all {
		if row.ms > slow {
			row.Slow, row.notable = row.Slow+1, true
		}
	}
	for _, at := range slices.Sorted(maps.Keys(byTime)) {
		counted = append(counted, *byTime[at])
	}
	return byID, requests, counted
}

// eachRow visits the rows of a CSV file whose second column is operation_id. The header comes with the first.
func eachRow(t *testing.T, path string, visit func(header, row []string)) {
	file := testkit.Must(os.Open(filepath.Clean(path)))
	defer func() { testkit.Check(t, file.Close()) }()
	var text io.Reader = file
	if filepath.Ext(path) == ".gz" {
		text = testkit.Must(gzip.NewReader(file))
	}
	rows := csv.NewReader(text)
	for header := testkit.Must(rows.Read()); ; header = nil {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return
		}
		visit(header, testkit.Must(row, err))
	}
}
