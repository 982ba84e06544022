package ingest

import (
	"context"
	"database/sql/driver"
	"fmt"
	"math"
	"strings"
	"time"
)

// History is how the calls of a period went, in few enough numbers to cover weeks of any log.
// Retries are left out, since how many follow a failure is the policy's doing.
type History struct {
	// Shapes have their text, and no counts.
	Shapes []Shape
	// Slots count every call, and Answers are a weighted sample of the accepted ones. Both are in order of time.
	Slots   []Slot
	Answers []Answer
}

// SlotLength is the time that one [Slot] covers.
const SlotLength = 10 * time.Minute

// Slot counts one shape's calls in [SlotLength], by their weights.
// Only those that tell of the route's health count: the answered ones, and the three kinds of failure.
type Slot struct {
	Shape int32
	At    time.Time
	// Broken calls met an overload, a lost connection or a refused key.
	Calls, Broken, Limited, TimedOut float64
	// Logged is Calls without weights, and Squares and FailedSquares add up the squares of all calls' weights and of the failed ones'.
	Logged, Squares, FailedSquares float64
	// TimedOutMS is the mean time that those calls took, or NaN.
	TimedOutMS float64
}

// Answer is one accepted call. An unknown number is NaN.
type Answer struct {
	Shape  int32
	At     time.Time
	Stream bool
	// Weight is the number of calls that it stands for.
	Weight, LatencyMS, TTFTMS        float64
	Input, Cached, Output, Reasoning float64
}

const (
	// Each shape gives about answersPerHour answers an hour, or fewer where that would make more than mostAnswers.
	answersPerHour = 48
	mostAnswers    = 300_000
)

// History sums up the calls that began in [from, to). Fields are as for [Store.Census].
func (s *Store) History(ctx context.Context, fields []string, from, to time.Time) (*History, error) {
	texts := []string{"covers", "route", "provider", "model", "region", "deployment", "service_tier"}
	for _, name := range fields {
		sql, err := s.fieldSQL(ctx, name)
		if err != nil {
			return nil, err
		}
		texts = append(texts, sql)
	}
	calls := fmt.Sprintf(`(SELECT *, hash(%s) AS shape, 1 / sample_rate AS weight FROM log
		WHERE event = 'attempt'::event_type AND kind IS DISTINCT FROM 'retry'::attempt_kind AND started_at >= %s AND started_at < %s
			AND outcome <> 'invalid_request'::outcome_class AND outcome <> 'incompatible'::outcome_class AND outcome < 'cancelled'::outcome_class)`,
		strings.Join(texts, ", "), timeSQL(from), timeSQL(to))
	r := historyReader{store: s, calls: calls, shapeOf: map[uint64]int32{}}
	if err := r.readShapes(ctx, texts); err != nil || len(r.Shapes) == 0 {
		return &r.History, err
	}
	hours, err := r.readSlots(ctx)
	if err != nil {
		return nil, err
	}
	return &r.History, r.readAnswers(ctx, min(answersPerHour, mostAnswers/float64(hours)))
}

type historyReader struct {
	History
	store   *Store
	calls   string // SQL
	shapeOf map[uint64]int32
}

func (r *historyReader) readShapes(ctx context.Context, texts []string) error {
	var named, asText []string
	for i, sql := range texts {
		named, asText = append(named, fmt.Sprintf("%s AS t%d", sql, i)), append(asText, fmt.Sprintf("coalesce(t%d::VARCHAR, '')", i))
	}
	query := fmt.Sprintf("SELECT %s, shape FROM (SELECT DISTINCT %s, shape FROM %s) ORDER BY ALL", strings.Join(asText, ", "), strings.Join(named, ", "), r.calls)
	return r.store.eachRawRow(ctx, query, func(row []driver.Value) error {
		t := make([]string, len(texts))
		for i := range t {
			t[i] = row[i].(string)
		}
		r.shapeOf[row[len(t)].(uint64)] = int32(len(r.Shapes))
		r.Shapes = append(r.Shapes, Shape{Event: "attempt", Covers: t[0], Target: Target{t[1], t[2], t[3], t[4], t[5]}, Tier: t[6], Values: t[7:]})
		return nil
	})
}

// readSlots returns how many hours have calls, counting each shape's apart.
func (r *historyReader) readSlots(ctx context.Context) (hours int, err error) {
	query := fmt.Sprintf(`
		SELECT epoch_us(started_at) // %d * %[1]d, shape, sum(weight), sum(broken::DOUBLE * weight), sum(limited::DOUBLE * weight), sum(timed_out::DOUBLE * weight),
			count(*)::DOUBLE, sum((broken OR limited OR timed_out)::DOUBLE * weight * weight), avg(CASE WHEN timed_out THEN latency_ms END), sum(weight * weight)
		FROM (SELECT *, outcome = 'rate_limit'::outcome_class AS limited, outcome = 'timeout'::outcome_class AS timed_out,
			outcome IN ('transport'::outcome_class, 'overload'::outcome_class, 'ambiguous'::outcome_class, 'auth'::outcome_class) AS broken FROM %s)
		GROUP BY ALL ORDER BY 1, 2`, SlotLength.Microseconds(), r.calls)
	lastHour := make([]time.Time, len(r.Shapes))
	err = r.store.eachRawRow(ctx, query, func(row []driver.Value) error {
		s := Slot{
			At: time.UnixMicro(row[0].(int64)).UTC(), Shape: r.shapeOf[row[1].(uint64)], Calls: orNaN(row[2]), Broken: orNaN(row[3]), Limited: orNaN(row[4]),
			TimedOut: orNaN(row[5]), Logged: orNaN(row[6]), FailedSquares: orNaN(row[7]), TimedOutMS: orNaN(row[8]), Squares: orNaN(row[9]),
		}
		if hour := s.At.Truncate(time.Hour); !hour.Equal(lastHour[s.Shape]) {
			lastHour[s.Shape], hours = hour, hours+1
		}
		r.Slots = append(r.Slots, s)
		return nil
	})
	return hours, err
}

// readAnswers draws each answer with a chance in proportion to its weight, so that a log that is itself a sample gives a fair one.
func (r *historyReader) readAnswers(ctx context.Context, perHour float64) error {
	// A folded row's time holds the attempts before its answer too.
	answers := fmt.Sprintf(`(SELECT *, epoch_us(started_at) // %d AS hour_of_log FROM %s
		WHERE outcome = 'accepted'::outcome_class AND upstream_attempts = 1 AND (latency_ms > 0 OR ttft_ms > 0))`, time.Hour.Microseconds(), r.calls)
	query := fmt.Sprintf(`
		SELECT epoch_us(started_at), shape, coalesce(stream, false), greatest(weight, spacing), latency_ms, ttft_ms,
			input_tokens::DOUBLE, cached_input_tokens::DOUBLE, output_tokens::DOUBLE, reasoning_tokens::DOUBLE
		FROM %s JOIN (SELECT shape, hour_of_log, sum(weight) / %g AS spacing FROM %[1]s GROUP BY ALL) USING (shape, hour_of_log)
		WHERE hash(started_at, latency_ms)::DOUBLE * spacing < weight * %[3]g ORDER BY ALL`, answers, perHour, float64(math.MaxUint64))
	return r.store.eachRawRow(ctx, query, func(row []driver.Value) error {
		r.Answers = append(r.Answers, Answer{
			At: time.UnixMicro(row[0].(int64)).UTC(), Shape: r.shapeOf[row[1].(uint64)], Stream: row[2].(bool), Weight: orNaN(row[3]), LatencyMS: orNaN(row[4]),
			TTFTMS: orNaN(row[5]), Input: orNaN(row[6]), Cached: orNaN(row[7]), Output: orNaN(row[8]), Reasoning: orNaN(row[9]),
		})
		return nil
	})
}

func orNaN(v driver.Value) float64 {
	if v == nil {
		return math.NaN()
	}
	return v.(float64)
}
