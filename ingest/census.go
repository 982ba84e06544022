package ingest

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// Target is where a row says that its call went. Any part may be empty.
type Target struct{ Route, Provider, Model, Region, Deployment string }

// Shape is the text that many rows share. A row carries only its hash out of
// DuckDB, so no string is copied or compared per row.
type Shape struct {
	Target                      Target
	Event, Covers, Timing, Tier string
	// Values are those of the fields that the census was asked for.
	Values []string
	// Answers counts the rows that a provider answered, and Costed those of them with a cost.
	Answers, Costed int64
	// OnFirstStep counts the rows whose kind says that they were a first call or its retry.
	OnFirstStep int64
}

// Census is what a first look at a period of the log tells of it, and how to read its rows.
type Census struct {
	Shapes []Shape // in order of their text
	Rows   int64
	// Timed is set when any traffic has a start time, and WholeSeconds when no start time has a fraction.
	Timed, WholeSeconds bool

	shapeSQL, where string
	shapeByHash     map[uint64]int32
	present         []readColumn // those with a value somewhere
}

// maxShapes is far above what real routes and groups multiply to.
const maxShapes = 500_000

// ErrTooManyShapes is the error of [Store.Census] when the fields have too many combinations of values.
var ErrTooManyShapes = errors.New("too many combinations of values")

// Census sorts into shapes the rows that may belong to a request of [since, until). A zero time is no limit.
// A field is one of the log's, a label, or one of the [TimeFields].
func (s *Store) Census(ctx context.Context, fields []string, since, until time.Time) (*Census, error) {
	texts := []string{"event", "covers", "timing", "route", "provider", "model", "region", "deployment", "service_tier"}
	for _, name := range fields {
		sql, err := s.fieldSQL(ctx, name)
		if err != nil {
			return nil, err
		}
		texts = append(texts, sql)
	}
	c := &Census{shapeSQL: "hash(" + strings.Join(texts, ", ") + ")", where: periodSQL(since, until), shapeByHash: map[uint64]int32{}}
	if err := s.countShapes(ctx, c, texts); err != nil {
		return nil, err
	}
	return c, s.findColumns(ctx, c)
}

// TimeFields split a log into periods of UTC's calendar.
var TimeFields = []string{"minute", "hour", "day", "month"}

func (s *Store) fieldSQL(ctx context.Context, name string) (string, error) {
	switch name {
	case "minute", "hour":
		return "date_trunc('" + name + "', started_at)", nil
	case "day":
		return "started_at::DATE", nil
	case "month":
		return "strftime(started_at, '%Y-%m')", nil
	case VersionField:
		return cmp.Or(s.version, VersionField), nil
	}
	return s.Column(ctx, name)
}

// periodSQL leaves out the rows too far from the period to belong to a request in it.
func periodSQL(since, until time.Time) string {
	stamp := func(t time.Time) string { return fmt.Sprintf("make_timestamp(%d)", t.UnixMicro()) }
	inside := "true"
	if !since.IsZero() {
		inside += " AND started_at >= " + stamp(since.Add(-WindowMargin))
	}
	if !until.IsZero() {
		inside += " AND started_at < " + stamp(until.Add(WindowMargin))
	}
	return "(event = 'evidence' OR " + inside + ")"
}

func (s *Store) countShapes(ctx context.Context, c *Census, texts []string) error {
	var names, asText []string
	for i, sql := range texts {
		names = append(names, fmt.Sprintf("%s AS t%d", sql, i))
		asText = append(asText, fmt.Sprintf("coalesce(t%d::VARCHAR, '')", i))
	}
	const answer = "CASE WHEN outcome IN ('accepted'::outcome_class, 'validation'::outcome_class, 'refusal'::outcome_class) THEN "
	query := fmt.Sprintf(`SELECT %s, shape, n, answers, costed, firsts FROM (
			SELECT %s, %s AS shape, count(*) AS n, count(%s 1 END) AS answers, count(%[4]s cost_usd END) AS costed,
				count(CASE WHEN enum_code(kind) < %d THEN 1 END) AS firsts
			FROM log WHERE %s GROUP BY ALL)
		ORDER BY ALL LIMIT %d`, strings.Join(asText, ", "), strings.Join(names, ", "), c.shapeSQL, answer, routing.Fallback, c.where, maxShapes+1)
	return s.eachRawRow(ctx, query, func(row []driver.Value) error {
		if len(c.Shapes) == maxShapes {
			return ErrTooManyShapes
		}
		t, counts := make([]string, len(texts)), row[len(texts)+1:]
		for i := range t {
			t[i] = row[i].(string)
		}
		c.shapeByHash[row[len(t)].(uint64)] = int32(len(c.Shapes))
		c.Shapes = append(c.Shapes, Shape{
			Event: t[0], Covers: t[1], Timing: t[2], Target: Target{t[3], t[4], t[5], t[6], t[7]}, Tier: t[8], Values: t[9:],
			Answers: counts[1].(int64), Costed: counts[2].(int64), OnFirstStep: counts[3].(int64),
		})
		c.Rows += counts[0].(int64)
		return nil
	})
}

// findColumns notes what the start times are like, and which columns are worth reading.
func (s *Store) findColumns(ctx context.Context, c *Census) error {
	terms := []string{"count(started_at) FILTER (event <> 'evidence') > 0", "bool_and(epoch_us(started_at) % 1000000 = 0)"}
	for _, column := range readColumns {
		terms = append(terms, "count("+column.sql+") > 0")
	}
	return s.eachRawRow(ctx, "SELECT "+strings.Join(terms, ", ")+" FROM log WHERE "+c.where, func(row []driver.Value) error {
		c.Timed, c.WholeSeconds = row[0] == true, row[1] == true
		for i, column := range readColumns {
			if row[2+i].(bool) {
				c.present = append(c.present, column)
			}
		}
		return nil
	})
}

// Has reports whether any row has a value in the named column.
func (c *Census) Has(name string) bool {
	return slices.ContainsFunc(c.present, func(c readColumn) bool { return c.name == name })
}

// SampleBills visits, in a fair and fixed order, up to perShape answers of each shape that have both tokens and a cost.
// The rows hold only those and their shape.
func (s *Store) SampleBills(ctx context.Context, c *Census, perShape int, visit func(*Row)) error {
	if !c.Has("cost_usd") || !c.Has("input_tokens") {
		return nil
	}
	// Keys are hashes, so the smallest are a fair sample, and the same one each time. A log of embeddings may count no output at all.
	output := "output_tokens"
	if !c.Has("output_tokens") {
		output = "0"
	}
	query := fmt.Sprintf(`
		SELECT shape, unnest(sample, recursive := true) FROM (
			SELECT %s AS shape, min((hash(request_key, attempt), input_tokens::DOUBLE, coalesce(cached_input_tokens, 0)::DOUBLE,
				coalesce(cache_write_tokens, 0)::DOUBLE, coalesce(cache_write_1h_tokens, 0)::DOUBLE, %s::DOUBLE, cost_usd), %d) AS sample
			FROM log WHERE %s AND event = 'attempt' AND outcome IN ('accepted', 'validation')
				AND input_tokens > 0 AND %[2]s IS NOT NULL AND cost_usd IS NOT NULL AND (%[5]s)
			GROUP BY shape) ORDER BY 2, 3, 4, 5, 6, 7, 8, 1`, c.shapeSQL, output, perShape, c.where, c.sampledKeysSQL(perShape))
	return s.eachRawRow(ctx, query, func(row []driver.Value) error {
		number := func(i int) float64 { return row[i].(float64) }
		visit(&Row{
			ShapeIndex: c.shapeByHash[row[0].(uint64)], Input: number(2), Cached: number(3), CacheWrite: number(4), HourWrite: number(5),
			Output: number(6), CostUSD: number(7),
		})
		return nil
	})
}

// sampledKeysSQL thins the busy shapes to a few times what a sample needs, which spares sorting the rest.
func (c *Census) sampledKeysSQL(perShape int) string {
	const mostShapes = 400
	busy := 20 * uint64(perShape)
	var cases []string
	for hash, i := range c.shapeByHash {
		if costed := uint64(c.Shapes[i].Costed); costed > busy && len(c.Shapes) <= mostShapes {
			cases = append(cases, fmt.Sprintf("WHEN %d THEN %d::UBIGINT", hash, math.MaxUint64/costed*busy))
		}
	}
	if len(cases) == 0 {
		return "true"
	}
	return fmt.Sprintf("request_key <= CASE %s %s ELSE request_key END", c.shapeSQL, strings.Join(cases, " "))
}

// Advice returns the one step that would make the largest incomplete source show more attempts, or nothing.
func (s *Store) Advice(ctx context.Context) (advice string, err error) {
	const query = "SELECT coalesce(first(advice ORDER BY rows DESC, source_id), '') FROM sources WHERE advice <> ''"
	err = s.db.QueryRowContext(ctx, query).Scan(&advice)
	return advice, err
}
