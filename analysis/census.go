package analysis

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/routing"
)

// The store's event types, coverages and timings that are told apart here.
const (
	eventAttempt   = routing.EventAttempt
	eventRequest   = routing.EventRequest
	eventCacheHit  = "cache_hit"
	eventEvidence  = "evidence"
	eventRejection = "rejection"

	coversAttempt      = "attempt"
	coversFirstFailure = "first_failure"
	coversHop          = "hop"
	coversRequest      = "request"

	timingFolded = "folded"
)

// target is where a row says that its call went. Any part may be empty.
type target struct{ route, provider, model, region, deployment string }

// shape is the text that many rows share. A row carries only its hash out of
// DuckDB, so no string is copied or compared per row.
type shape struct {
	target
	event, covers, timing, tier string
	values                      []string // like census.fields
	// answers counts the rows that a provider answered, and costed those of them with a cost.
	rows, answers, costed int64

	// modelIndex is its place among the route's models.
	route, modelIndex uint16
	group             int // or filteredOut
}

// described counts the fields that the rows have a value for.
func (s *shape) described() (n int) {
	for _, value := range s.values {
		if value != "" && value != "default" {
			n++
		}
	}
	return n
}

// isCall reports whether the rows are calls to a provider.
func (s *shape) isCall() bool { return s.event == eventAttempt || s.event == eventEvidence }

// census is what one pass over the store tells of it.
type census struct {
	fields      []string // that groups differ in
	shapeSQL    string
	where       string
	shapes      []*shape // in order of their text
	shapeByHash map[uint64]*shape
	rows        int64
	first, last routing.Time // or noTime
	present     []column     // those with a value somewhere
}

// maxShapes is far above what real routes and groups multiply to.
const maxShapes = 500_000

func (r *reader) takeCensus(ctx context.Context) error {
	texts := []string{"event", "covers", "timing", "route", "provider", "model", "region", "deployment", "service_tier"}
	r.fields = r.groupFields()
	for _, name := range r.fields {
		sql, err := r.fieldSQL(ctx, name)
		if err != nil {
			return err
		}
		texts = append(texts, sql)
	}
	r.shapeSQL, r.where = "hash("+strings.Join(texts, ", ")+")", r.windowSQL()
	if err := r.countShapes(ctx, texts); err != nil {
		return err
	}
	if r.rows == 0 {
		return r.noRequests()
	}
	return r.findColumns(ctx)
}

// groupFields lists "workload" and the other fields that are matched on, filtered by or grouped by.
func (r *reader) groupFields() []string {
	fields := slices.Clone(r.opts.By)
	for _, p := range r.opts.policies() {
		for _, w := range p.Workloads {
			fields = slices.AppendSeq(fields, maps.Keys(w.Match))
		}
	}
	if r.opts.PolicyVersion != "" {
		fields = append(fields, "policy_version")
	}
	fields = append(fields, "workload")
	slices.Sort(fields)
	return slices.Compact(fields)
}

func (r *reader) fieldSQL(ctx context.Context, name string) (string, error) {
	switch name {
	case "day":
		return "started_at::DATE", nil
	case "hour":
		return "date_trunc('hour', started_at)", nil
	}
	return r.store.Column(ctx, name)
}

// windowSQL leaves out the rows too far from the window to belong to a request in it.
func (r *reader) windowSQL() string {
	stamp := func(t time.Time) string { return fmt.Sprintf("make_timestamp(%d)", t.UnixMicro()) }
	inside := "true"
	if since := r.opts.Since; !since.IsZero() {
		inside += " AND started_at >= " + stamp(since.Add(-ingest.WindowMargin))
	}
	if until := r.opts.Until; !until.IsZero() {
		inside += " AND started_at < " + stamp(until.Add(ingest.WindowMargin))
	}
	return "(event = 'evidence' OR " + inside + ")"
}

func (r *reader) countShapes(ctx context.Context, texts []string) error {
	var names, asText []string
	for i, sql := range texts {
		names = append(names, fmt.Sprintf("%s AS t%d", sql, i))
		asText = append(asText, fmt.Sprintf("coalesce(t%d::VARCHAR, '')", i))
	}
	const answer = "CASE WHEN outcome IN ('accepted'::outcome_class, 'validation'::outcome_class, 'refusal'::outcome_class) THEN "
	query := fmt.Sprintf(`SELECT %s, shape, n, answers, costed FROM (
			SELECT %s, %s AS shape, count(*) AS n, count(%s 1 END) AS answers, count(%[4]s cost_usd END) AS costed FROM log WHERE %s GROUP BY ALL)
		ORDER BY ALL LIMIT %d`, strings.Join(asText, ", "), strings.Join(names, ", "), r.shapeSQL, answer, r.where, maxShapes+1)
	r.shapeByHash = map[uint64]*shape{}
	err := r.query(ctx, query, func(row []driver.Value) error {
		t := make([]string, len(texts))
		for i := range t {
			t[i] = row[i].(string)
		}
		s := &shape{
			event: t[0], covers: t[1], timing: t[2], target: target{t[3], t[4], t[5], t[6], t[7]}, tier: t[8],
			values: t[9:], rows: row[len(t)+1].(int64), answers: row[len(t)+2].(int64), costed: row[len(t)+3].(int64),
		}
		r.shapes, r.shapeByHash[row[len(t)].(uint64)] = append(r.shapes, s), s
		r.rows += s.rows
		return nil
	})
	if len(r.shapes) > maxShapes {
		return r.tooManyGroups()
	}
	return err
}

// findColumns notes the log's span, and which columns are worth reading.
func (r *reader) findColumns(ctx context.Context) error {
	const traffic = " FILTER (event <> 'evidence'))"
	terms := []string{"epoch_ns(min(started_at)" + traffic, "epoch_ns(max(started_at)" + traffic, "bool_and(epoch_us(started_at) % 1000000 = 0)"}
	for _, c := range columns {
		terms = append(terms, "count("+c.sql+") > 0")
	}
	return r.query(ctx, "SELECT "+strings.Join(terms, ", ")+" FROM log WHERE "+r.where, func(row []driver.Value) error {
		r.first, r.last = noTime, noTime
		if row[0] != nil {
			r.first, r.last = routing.Time(row[0].(int64)), routing.Time(row[1].(int64))
		}
		if row[2] == true {
			r.tick = time.Second
		}
		for i, c := range columns {
			if row[3+i].(bool) {
				r.present = append(r.present, c)
			}
		}
		return nil
	})
}

// has reports whether any row has a value in the named column.
func (c *census) has(name string) bool {
	return slices.ContainsFunc(c.present, func(c column) bool { return c.name == name })
}

// query visits each row of a result. It goes straight to the driver, since
// database/sql's locks and conversions would double the time per row.
func (r *reader) query(ctx context.Context, query string, visit func(row []driver.Value) error) error {
	conn, err := r.store.DB().Conn(ctx)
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
