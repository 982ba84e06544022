package ingest

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/hindcast/hindcast/routing"
)

// NoTime is the start of a row that has none.
const NoTime routing.Time = math.MinInt64

// Row is the numbers in one row of the log. An unknown float is NaN.
type Row struct {
	Start                           routing.Time
	LatencyMS, TTFTMS, RetryAfterMS float64
	// These count tokens. Cached and CacheWrite are parts of Input, and HourWrite is a part of CacheWrite.
	Input, Output, Cached, CacheWrite, HourWrite float64
	CostUSD, DeadlineMS, Weight, Quality         float64
	// Instance and Session are hashes of the replica's name and of the session's, or 0.
	Instance, Session uint64
	// ShapeIndex is its place in [Census.Shapes].
	ShapeIndex int32
	// Number is its attempt number, or 0. Upstream counts the calls that it stands for.
	Number, Upstream int32
	Class            routing.Class
	Kind             routing.Kind
	HasKind          bool
	// Checked is set when the answer was validated.
	Cut, Stream, Checked, Truncated bool
}

// BlankRow returns a row of which nothing is known.
func BlankRow() Row {
	nan := math.NaN()
	return Row{
		Start: NoTime, LatencyMS: nan, TTFTMS: nan, RetryAfterMS: nan, Input: nan, Output: nan, Cached: nan, CacheWrite: nan,
		HourWrite: nan, CostUSD: nan, DeadlineMS: nan, Quality: nan, Weight: 1, Upstream: 1,
	}
}

// readColumn copies one of the log's values into a row. Its SQL is NULL where the row keeps its blank.
type readColumn struct {
	name, sql string
	set       func(r *Row, v driver.Value)
}

func numberColumn(name string, field func(*Row) *float64) readColumn {
	return readColumn{name, name + "::DOUBLE", func(r *Row, v driver.Value) { *field(r) = v.(float64) }}
}

func flagColumn(name, condition string, field func(*Row) *bool) readColumn {
	return readColumn{name, "CASE WHEN " + condition + " THEN true END", func(r *Row, _ driver.Value) { *field(r) = true }}
}

var readColumns = []readColumn{
	{"started_at", "epoch_ns(started_at)", func(r *Row, v driver.Value) { r.Start = routing.Time(v.(int64)) }},
	{"outcome", "enum_code(outcome)", func(r *Row, v driver.Value) { r.Class = routing.Class(v.(uint8)) }},
	{"kind", "enum_code(kind)", func(r *Row, v driver.Value) { r.Kind, r.HasKind = routing.Kind(v.(uint8)), true }},
	{"attempt", "attempt", func(r *Row, v driver.Value) { r.Number = v.(int32) }},
	{"upstream_attempts", "nullif(upstream_attempts, 1)", func(r *Row, v driver.Value) { r.Upstream = v.(int32) }},
	{"sample_rate", "nullif(sample_rate, 1)", func(r *Row, v driver.Value) { r.Weight = 1 / v.(float64) }},
	{"instance", "CASE WHEN instance IS NOT NULL THEN hash(instance) END", func(r *Row, v driver.Value) { r.Instance = v.(uint64) }},
	{"session_id", "CASE WHEN session_id IS NOT NULL THEN hash(session_id) END", func(r *Row, v driver.Value) { r.Session = v.(uint64) }},
	numberColumn("latency_ms", func(r *Row) *float64 { return &r.LatencyMS }),
	numberColumn("ttft_ms", func(r *Row) *float64 { return &r.TTFTMS }),
	numberColumn("retry_after_ms", func(r *Row) *float64 { return &r.RetryAfterMS }),
	numberColumn("deadline_ms", func(r *Row) *float64 { return &r.DeadlineMS }),
	numberColumn("input_tokens", func(r *Row) *float64 { return &r.Input }),
	numberColumn("output_tokens", func(r *Row) *float64 { return &r.Output }),
	numberColumn("cached_input_tokens", func(r *Row) *float64 { return &r.Cached }),
	numberColumn("cache_write_tokens", func(r *Row) *float64 { return &r.CacheWrite }),
	numberColumn("cache_write_1h_tokens", func(r *Row) *float64 { return &r.HourWrite }),
	numberColumn("cost_usd", func(r *Row) *float64 { return &r.CostUSD }),
	numberColumn("quality_score", func(r *Row) *float64 { return &r.Quality }),
	flagColumn("cut", "cut OR outcome = 'cancelled'", func(r *Row) *bool { return &r.Cut }),
	flagColumn("stream", "stream", func(r *Row) *bool { return &r.Stream }),
	flagColumn("validation", "validation IS NOT NULL", func(r *Row) *bool { return &r.Checked }),
	flagColumn("truncated", "truncated", func(r *Row) *bool { return &r.Truncated }),
}

// readBatchRows bounds memory: the driver holds a whole result at once.
var readBatchRows int64 = 2_000_000

const (
	// Each batch scans the whole store, so past fewBatches they grow instead, up to largestBatch times readBatchRows.
	fewBatches, largestBatch = 8, 4
	// bytesPerBatchRow sets what DuckDB may use on a log of several batches, where the Go side needs the rest.
	bytesPerBatchRow = 200
	leastBatchMemory = 256 << 20
	// maxRowsPerRequest is more than any chain of retries makes.
	maxRowsPerRequest = 10_000
)

// RequestKey returns the key that [Store.EachRequest] gives the request of an operation_id.
func (s *Store) RequestKey(ctx context.Context, operation string) (key uint64, err error) {
	err = s.db.QueryRowContext(ctx, "SELECT hash(?::VARCHAR)", operation).Scan(&key)
	return key, err
}

// EachRequest visits the rows of each request that the census counted, in order of its key, which is a hash. The order
// is therefore the same however many batches it takes. visit must not keep the rows, and its error ends the reading.
func (s *Store) EachRequest(ctx context.Context, c *Census, visit func(key uint64, rows []Row) error) error {
	size := min(max(c.Rows/fewBatches+1, readBatchRows), largestBatch*readBatchRows)
	if s.sampled {
		size = c.Rows/fewBatches + readBatchRows/fewBatches
	}
	batches := uint64(c.Rows/size + 1)
	if batches > 1 {
		if _, err := s.db.ExecContext(ctx, fmt.Sprintf("SET memory_limit = '%dB'", max(size*bytesPerBatchRow, leastBatchMemory))); err != nil {
			return err
		}
	}
	width := math.MaxUint64 / batches
	for b := range batches {
		from, to := b*width, (b+1)*width-1
		if b == batches-1 {
			to = math.MaxUint64
		}
		if err := s.readBatch(ctx, c, fmt.Sprintf("request_key BETWEEN %d::UBIGINT AND %d::UBIGINT", from, to), visit); err != nil {
			return err
		}
	}
	return nil
}

// readBatch visits the rows that meet a condition, a request at a time.
func (s *Store) readBatch(ctx context.Context, c *Census, condition string, visit func(key uint64, rows []Row) error) error {
	terms := []string{"request_key", c.shapeSQL}
	for _, column := range c.present {
		terms = append(terms, column.sql)
	}
	query := fmt.Sprintf("SELECT %s FROM log WHERE %s AND %s ORDER BY 1", strings.Join(terms, ", "), c.where, condition)
	var rows []Row
	var key uint64
	blank := BlankRow()
	err := s.eachRawRow(ctx, query, func(values []driver.Value) error {
		next := values[0].(uint64)
		if next != key && len(rows) > 0 {
			if err := visit(key, rows); err != nil {
				return err
			}
			rows = rows[:0]
		}
		if len(rows) == maxRowsPerRequest {
			return fmt.Errorf("over %d rows share one operation_id; it must identify one request, not a session or a job", maxRowsPerRequest)
		}
		key, rows = next, append(rows, blank)
		row := &rows[len(rows)-1]
		row.ShapeIndex = c.shapeByHash[values[1].(uint64)]
		for i, v := range values[2:] {
			if v != nil {
				c.present[i].set(row, v)
			}
		}
		return nil
	})
	if err != nil || len(rows) == 0 {
		return err
	}
	return visit(key, rows)
}

// eachRawRow visits each row of a result. It goes straight to the driver, since
// database/sql's locks and conversions would double the time per row.
func (s *Store) eachRawRow(ctx context.Context, query string, visit func(row []driver.Value) error) error {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Raw(func(raw any) error {
		rows, err := raw.(driver.QueryerContext).QueryContext(ctx, query, nil)
		if err != nil {
			return err
		}
		defer rows.Close()
		row := make([]driver.Value, len(rows.Columns()))
		for err == nil {
			if err = rows.Next(row); err == nil {
				err = visit(row)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
}
