package ingest

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/hindcast/hindcast/ingest/remote"
	"github.com/hindcast/hindcast/ingest/sample"
	"github.com/hindcast/hindcast/internal/phrase"
	"github.com/hindcast/hindcast/internal/warning"
)

// mostKeptRows bounds a copy of every row of a table that could be sampled. It is what one replay takes.
const mostKeptRows = 50_000_000

// checkKept refuses to copy more rows of a large table than one machine has use for.
func (r *tableRead) checkKept(rows int64) error {
	if server, ok := r.table.(remote.Sampler); ok && rows > max(server.MaxRows(), mostKeptRows) {
		return fmt.Errorf("it has %s rows to copy, and the limit is %s. Give the URL to analyze or recommend, which take a sample; "+
			"or narrow it with --since and --until, or add max_rows=%d to its parameters", phrase.Count(rows), phrase.Count(mostKeptRows), rows)
	}
	return nil
}

// readOrSample reads the time asked for, or a sample of it if it has too many rows.
func (r *tableRead) readOrSample(ctx context.Context, server remote.Sampler) ([]file, error) {
	draw := remote.Draw{Purpose: r.opts.Purpose, Since: r.opts.Since, Until: r.opts.Until, Progress: r.opts.Progress}
	var err error
	if draw.Hours, err = server.Hours(ctx, r.query); err != nil {
		return nil, err
	}
	if draw.Size, err = server.Size(ctx, r.query, draw.Hours); err != nil {
		return nil, err
	}
	if draw.Size <= server.MaxRows() || draw.Purpose == sample.Keep || r.role != asTraffic {
		if err := r.checkKept(draw.Size); err != nil {
			return nil, err
		}
		return r.readWindow(ctx)
	}
	if draw.Roles, err = r.roles(); err != nil {
		return nil, fmt.Errorf("it has %s rows, too many to read whole, and no sample can be taken: %w. "+
			"Or narrow it with --since and --until, or add max_rows=%d to its parameters", phrase.Count(draw.Size), err, draw.Size)
	}
	f, err := r.spool.copyOf(file{name: r.address.String()}, func(w *bufio.Writer) (err error) {
		r.summary.Sample, err = server.Sample(ctx, r.query, draw, w)
		return err
	})
	if err != nil {
		return nil, err
	}
	r.summary.Sample.Source = r.address.String()
	if m := r.mappingInUse(); r.costColumn() == "" {
		r.summary.Sample.Costs = nil // the amounts were tokens
	} else if m != nil {
		floats.Scale(cmp.Or(moneyUnits[strings.ToLower(m.Units["cost_usd"])], 1), r.summary.Sample.Costs)
	}
	return []file{f}, nil
}

// roles says which columns tell the server of a row's request, time and ending.
func (r *tableRead) roles() (roles remote.Roles, err error) {
	m, stored := r.mappingInUse(), r.format.Stored
	named := func(name string) string { return r.column(name).Name }
	field := func(name string) string { return named(m.columnOf(name)) }
	good := map[string][]string{}
	if r.format.build == nil {
		roles = remote.Roles{Request: named(stored.Request), Group: named(stored.Group), Latency: named(stored.Latency), End: named(stored.End)}
		for name, words := range stored.Good {
			good[named(name)] = strings.Fields(words)
		}
	} else {
		roles = remote.Roles{
			Request: field("operation_id"), Group: field("workload"), Latency: field("latency_ms"), End: field("ended_at"), Rate: field("sample_rate"),
			Amounts: slices.DeleteFunc([]string{field("input_tokens"), field("output_tokens")}, func(name string) bool { return name == "" }),
		}
		for name, words := range goodWords {
			good[field(name)] = m.wordsFor(name, words)
		}
	}
	if delete(good, ""); r.costColumn() != "" {
		roles.Amounts = []string{r.costColumn()}
	}
	roles.Good, roles.NoRequest = good, fillerPattern
	if end := r.column(roles.End); end.Kind == remote.Text && !end.TimeInText || roles.End == r.query.Start {
		roles.End = ""
	}
	if m != nil && roles.Request == "" {
		roles.Request = field("trace_id")
	}
	computed := func(name string) bool {
		return m != nil && field(name) == "" && (m.Expressions[name] != "" || m.Columns[name] != "")
	}
	switch {
	case r.summary.Sample != nil:
		err = fmt.Errorf("%s is sampled already, and one command takes one sample. Name a view that unites the two", r.summary.Sample.Source)
	case r.query.Start == "":
		err = errors.New("the server cannot tell when its rows start. Name a view that gives their start as a DateTime64")
	case r.inLocalTime(r.column(r.query.Start)):
		err = errors.New("the server does not know the mapping's time_zone. Name a view that gives the start as a DateTime64 with its zone")
	case computed("operation_id") || roles.Request == "" && (computed("trace_id") || r.format.build == nil):
		err = errors.New("no one column says which rows are of one request. Name a view that has such a column, and map it to operation_id")
	}
	return roles, err
}

func (r *tableRead) costColumn() string {
	if r.format.build == nil {
		return r.column(r.format.Stored.Cost).Name
	}
	return r.column(r.mappingInUse().columnOf("cost_usd")).Name
}

// goodWords are what the fields of an accepted call usually hold.
var goodWords = map[string][]string{
	"outcome":       slices.Concat(vagueSuccess, []string{"accepted"}, blanks),
	"status_code":   slices.Concat(allWell, strings.Fields("0 201 202 204"), blanks),
	"error_type":    slices.Concat(noError, blanks, []string{"{}"}),
	"error_message": slices.Concat(noError, blanks, []string{"{}"}),
	"finish_reason": slices.Concat(usualFinishes, blanks),
	"validation":    slices.Concat(vagueSuccess, blanks),
}

// wordsFor returns the table's words for some values of a field. m may be nil.
func (m *mapping) wordsFor(field string, values []string) []string {
	words := slices.Clone(values)
	if m != nil {
		for word, value := range m.Values[field] {
			words = slices.DeleteFunc(words, func(w string) bool { return w == strings.ToLower(word) })
			if slices.Contains(values, strings.ToLower(value)) {
				words = append(words, strings.ToLower(word))
			}
		}
	}
	slices.Sort(words)
	return words
}

// spareMemory has DuckDB load a sample on disk and in little memory, so that the whole command fits a small machine.
func (l *loader) spareMemory(ctx context.Context, s *Store) error {
	if l.summary.Sample == nil {
		return nil
	}
	s.sampled = true
	if err := s.moveToDisk(ctx, l.conn); err != nil {
		return err
	}
	const forRow, forThread = 60, 96 << 20
	return l.exec(ctx, fmt.Sprintf("SET memory_limit = '%dB'", max(forRow*l.summary.Sample.Read, leastBatchMemory)+forThread*int64(threads())))
}

// weightedSQL adds up the requests of a sample as the commands will.
const weightedSQL = `
	SELECT coalesce(sum(weight), 0), coalesce(sum(cost), 0) FROM (
		SELECT min(started_at) AS start, max(1 / sample_rate) AS weight, sum(cost_usd / sample_rate) AS cost
		FROM log WHERE event <> 'evidence' AND source_id IN (SELECT source_id FROM sources WHERE name = ?) GROUP BY request_key
	) WHERE coalesce(start >= %s, true) AND coalesce(start < %s, true)`

// describeSample says that a sample was read. It calls a total exact only if the loaded rows give back the server's,
// which they do not where an id covers several requests, or rows are repeated.
func (l *loader) describeSample(ctx context.Context) error {
	s := l.summary.Sample
	if s == nil {
		return nil
	}
	var requests, cost float64
	query := fmt.Sprintf(weightedSQL, timeSQL(l.opts.Since), timeSQL(l.opts.Until))
	if err := l.conn.QueryRowContext(ctx, query, s.Source).Scan(&requests, &cost); err != nil {
		return err
	}
	s.ExactRequests, s.ExactCost = !s.SharedIDs && math.Abs(requests-s.Totals.Requests) < 0.5, s.Counted(cost)
	l.warn(warning.Grave.Of("%s", s))
	return nil
}
