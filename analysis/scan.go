package analysis

import (
	"context"
	"database/sql/driver"
	"fmt"
	"math"
	"runtime/debug"
	"strings"

	"github.com/hindcast/hindcast/routing"
)

// noTime is the start of a row that has none.
const noTime routing.Time = math.MinInt64

// call is one row of the log, or one recovered attempt. An unknown float is NaN.
type call struct {
	*shape
	start                                routing.Time
	latencyMS, ttftMS, retryAfterMS      float64
	input, output                        float64
	cached, cacheWrite, hourWrite        float64
	costUSD, deadlineMS, weight, quality float64
	instance                             uint64
	number, upstream                     int32
	route                                uint16
	class                                routing.Class
	role                                 Role
	kindLogged, cut, recovered           bool
	stream                               bool
	// hasKind and saysLater keep what the row's own kind said, which recovering its hidden calls overwrites.
	hasKind, saysLater bool
}

// blank is a call of which nothing is known.
var blank = func() call {
	nan := math.NaN()
	return call{
		start: noTime, latencyMS: nan, ttftMS: nan, retryAfterMS: nan, input: nan, output: nan, cached: nan, cacheWrite: nan,
		hourWrite: nan, costUSD: nan, deadlineMS: nan, quality: nan, weight: 1, upstream: 1,
	}
}()

// column copies one of the log's values into a call. Its SQL is NULL where the call keeps its blank.
type column struct {
	name, sql string
	set       func(c *call, v driver.Value)
}

func number(name string, field func(*call) *float64) column {
	return column{name, name + "::DOUBLE", func(c *call, v driver.Value) { *field(c) = v.(float64) }}
}

func flag(name, condition string, field func(*call) *bool) column {
	return column{name, "CASE WHEN " + condition + " THEN true END", func(c *call, _ driver.Value) { *field(c) = true }}
}

var columns = []column{
	{"started_at", "epoch_ns(started_at)", func(c *call, v driver.Value) { c.start = routing.Time(v.(int64)) }},
	{"outcome", "enum_code(outcome)", func(c *call, v driver.Value) { c.class = routing.Class(v.(uint8)) }},
	{"kind", "enum_code(kind)", func(c *call, v driver.Value) {
		c.role.Kind, c.kindLogged = routing.Kind(v.(uint8)), true
		c.hasKind, c.saysLater = true, c.role.Kind >= routing.Fallback
	}},
	{"attempt", "attempt", func(c *call, v driver.Value) { c.number = v.(int32) }},
	{"upstream_attempts", "nullif(upstream_attempts, 1)", func(c *call, v driver.Value) { c.upstream = v.(int32) }},
	{"sample_rate", "nullif(sample_rate, 1)", func(c *call, v driver.Value) { c.weight = 1 / v.(float64) }},
	{"instance", "CASE WHEN instance IS NOT NULL THEN hash(instance) END", func(c *call, v driver.Value) { c.instance = v.(uint64) }},
	number("latency_ms", func(c *call) *float64 { return &c.latencyMS }),
	number("ttft_ms", func(c *call) *float64 { return &c.ttftMS }),
	number("retry_after_ms", func(c *call) *float64 { return &c.retryAfterMS }),
	number("deadline_ms", func(c *call) *float64 { return &c.deadlineMS }),
	number("input_tokens", func(c *call) *float64 { return &c.input }),
	number("output_tokens", func(c *call) *float64 { return &c.output }),
	number("cached_input_tokens", func(c *call) *float64 { return &c.cached }),
	number("cache_write_tokens", func(c *call) *float64 { return &c.cacheWrite }),
	number("cache_write_1h_tokens", func(c *call) *float64 { return &c.hourWrite }),
	number("cost_usd", func(c *call) *float64 { return &c.costUSD }),
	number("quality_score", func(c *call) *float64 { return &c.quality }),
	flag("cut", "cut OR outcome = 'cancelled'", func(c *call) *bool { return &c.cut }),
	flag("stream", "stream", func(c *call) *bool { return &c.stream }),
	flag("validation", "validation IS NOT NULL", func(c *call) *bool { return &c.role.Checked }),
	flag("truncated", "truncated", func(c *call) *bool { return &c.role.Truncated }),
}

// batchRows bounds memory: the driver holds a whole result at once.
var batchRows int64 = 2_000_000

const (
	// Each batch scans the whole store, so past fewBatches they grow instead, up to largestBatch times batchRows.
	fewBatches, largestBatch = 8, 4
	// bytesPerBatchRow sets what DuckDB may use on a log of several batches, where the Go side needs the rest.
	bytesPerBatchRow = 200
	leastBatchMemory = 256 << 20
	// largeLogGCPercent keeps garbage from doubling a large trace's memory. The trace has no pointers, so collecting often is cheap.
	largeLogGCPercent = 15
	// maxRowsPerRequest is more than any chain of retries makes.
	maxRowsPerRequest = 10_000
	progressRows      = 1 << 16
)

// eachRequest visits the rows of each request, in order of its key. The order
// is therefore the same however many batches it takes. visit may reorder the rows but not keep them.
func (r *reader) eachRequest(ctx context.Context, visit func(key uint64, rows []call)) error {
	size := min(max(r.rows/fewBatches+1, batchRows), largestBatch*batchRows)
	batches := uint64(r.rows/size + 1)
	if batches > 1 {
		debug.SetGCPercent(largeLogGCPercent)
		if _, err := r.store.DB().ExecContext(ctx, fmt.Sprintf("SET memory_limit = '%dB'", max(size*bytesPerBatchRow, leastBatchMemory))); err != nil {
			return err
		}
	}
	width := math.MaxUint64 / batches
	for b := range batches {
		from, to := b*width, (b+1)*width-1
		if b == batches-1 {
			to = math.MaxUint64
		}
		if err := r.scan(ctx, fmt.Sprintf("request_key BETWEEN %d::UBIGINT AND %d::UBIGINT", from, to), visit); err != nil {
			return err
		}
	}
	return nil
}

// scan visits the rows that meet a condition, a request at a time.
func (r *reader) scan(ctx context.Context, condition string, visit func(key uint64, rows []call)) error {
	terms := []string{"request_key", r.shapeSQL}
	for _, c := range r.present {
		terms = append(terms, c.sql)
	}
	query := fmt.Sprintf("SELECT %s FROM log WHERE %s AND %s ORDER BY 1", strings.Join(terms, ", "), r.where, condition)
	var rows []call
	var key uint64
	err := r.query(ctx, query, func(row []driver.Value) error {
		if next := row[0].(uint64); next != key {
			if len(rows) > 0 {
				visit(key, rows)
			}
			key, rows = next, rows[:0]
		}
		if len(rows) == maxRowsPerRequest {
			return fmt.Errorf("over %d rows share one operation_id; it must identify one request, not a session or a job", maxRowsPerRequest)
		}
		if r.scanned++; r.scanned%progressRows == 0 {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if r.opts.Progress != nil {
				r.opts.Progress(r.scanned, r.rows)
			}
		}
		rows = append(rows, blank)
		c := &rows[len(rows)-1]
		c.shape = r.shapeByHash[row[1].(uint64)]
		c.route = c.shape.route
		for i, v := range row[2:] {
			if v != nil {
				r.present[i].set(c, v)
			}
		}
		return nil
	})
	if err == nil && len(rows) > 0 {
		visit(key, rows)
	}
	return err
}
