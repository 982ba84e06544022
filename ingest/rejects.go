package ingest

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/hindcast/hindcast/internal/warning"
)

// Reject is a row that was set aside. It never holds the row, which may have a prompt in it.
type Reject struct {
	File  string `json:"file"`
	Line  int64  `json:"line"` // for Parquet, Arrow and JSON that is not one row to a line: the row's number
	Cause string `json:"cause"`
}

func (r Reject) String() string { return fmt.Sprintf("%s:%d: %s", r.File, r.Line, r.Cause) }

// All bad rows are counted, but locating them takes a second pass over their file.
const (
	maxLocatedRows  = 1000 // in each file
	maxLocatedFiles = 20   // of each source
	// In a folder of one-row files, one bad file is a bad row.
	minRowsToRefuse = 10
)

// tally counts the rows of one file.
type tally struct {
	good, bad int64
	rows      int64 // in the new part, with those that are dropped in silence
	malformed []malformedRow
}

// malformedRow is a row that DuckDB's CSV reader could not split.
type malformedRow struct {
	offset int64
	cause  string
	greedy bool // it took the rows after it for one of its cells
}

// malformedSQL reads the CSV reader's rejects, one for each row. It also tells those of only
// separators, and those in which an open quote has swallowed whole rows.
const malformedSQL = `
	SELECT file_path, line_byte_position, CASE min(error_type)::VARCHAR
		WHEN 'MISSING COLUMNS' THEN 'it has fewer columns than the header, or is cut short'
		WHEN 'TOO MANY COLUMNS' THEN 'it has more columns than the header; quote cells that hold the separator'
		WHEN 'INVALID ENCODING' THEN 'it is not UTF-8; save the file as UTF-8'
		WHEN 'LINE SIZE OVER MAXIMUM' THEN 'it is longer than 16 MiB'
		ELSE 'a quote is not closed, or is not doubled inside a cell' END,
		bool_and(regexp_full_match(csv_line, '[\s,;|]*')),
		bool_or(len(list_filter(string_split(trim(csv_line, chr(13) || chr(10)), chr(10))[2:], lambda line: list_contains(%[2]s, len(string_split(line, %[1]s))))) > 1)
	FROM reject_errors JOIN reject_scans USING (scan_id, file_id) GROUP BY 1, 2 ORDER BY 1, 2`

// tallyRows counts the good and bad rows of each file of the new part p.
func (l *loader) tallyRows(ctx context.Context, src *source, p part) ([]tally, error) {
	tallies := make([]tally, len(src.files))
	var i int
	var counted tally
	query := fmt.Sprintf("SELECT coalesce(%s, 0), count(*) - count(problem), count(nullif(problem, '')), count(*) FROM %s GROUP BY ALL",
		p.get("file", "INTEGER"), p.table())
	err := eachRow(ctx, l.conn, query, []any{&i, &counted.good, &counted.bad, &counted.rows}, func() { tallies[i] = counted })
	if err != nil || src.container != csvFile {
		return tallies, err
	}
	var path string
	var row malformedRow
	var blank bool
	query = fmt.Sprintf(malformedSQL, Quote(string(src.delimiter)), src.widths())
	indexes := map[string]int{}
	for i, f := range src.files {
		indexes[f.path] = i
	}
	err = eachRow(ctx, l.conn, query, []any{&path, &row.offset, &row.cause, &blank, &row.greedy}, func() {
		i := indexes[path]
		if blank {
			row.cause = ""
		} else {
			tallies[i].bad++
		}
		tallies[i].malformed = append(tallies[i].malformed, row)
	})
	if err != nil {
		return nil, err
	}
	return tallies, l.exec(ctx, "DROP TABLE reject_errors; DROP TABLE reject_scans")
}

// setAside locates the bad rows of src, records what its files leave out, and refuses it if one of them is mostly bad.
// Lines that turn out to be no calls are taken off the tallies.
func (l *loader) setAside(ctx context.Context, src *source, p part, tallies []tally) ([]Reject, error) {
	sifted, err := l.siftLines(ctx, src, p, tallies)
	if err != nil {
		return nil, err
	}
	var all tally
	for _, t := range tallies {
		all.good, all.bad = all.good+t.good, all.bad+t.bad
	}
	var rejects []Reject
	located := 0
	for i, t := range tallies {
		// What a broken archive holds is read, however little that is.
		refuse := t.bad > t.good && (t.bad >= minRowsToRefuse || all.bad > all.good && !l.fetched.met) && (src.files[i].fault == "" || t.good == 0)
		if t.bad == 0 || located >= maxLocatedFiles && !refuse {
			continue
		}
		located++
		found, ok := sifted[i]
		if !ok {
			if found, err = l.locate(ctx, src, p, i, t.malformed); err != nil {
				return nil, err
			}
		}
		if refuse {
			message := fmt.Sprintf("%s: %d of %d rows are bad when read as %s, so nothing was loaded", src.files[i].name, t.bad, t.bad+t.good, src.format.Name)
			for _, r := range found[:min(len(found), 3)] {
				message += "\n  " + r.String()
			}
			return nil, errors.New(message)
		}
		rejects = append(rejects, found...)
	}
	return rejects, l.recordOmissions(ctx, src, p, tallies)
}

// warnRejected says how many rows were set aside, and shows the first few.
func (l *loader) warnRejected() {
	const shown = 3
	s := l.summary
	for _, r := range s.Rejects[:min(len(s.Rejects), shown)] {
		l.warn(warning.Caution.About(fmt.Sprintf("%s:%d", r.File, r.Line), "set aside %s", r))
	}
	if s.Rejected > shown {
		l.warn(warning.Serious.Of("set aside %d of %d rows in all; hindcast ingest --format json lists them", s.Rejected, s.Added+s.Duplicates+s.Rejected))
	}
}

// badRows selects the number and problem of each bad row in the files of src with the given indexes, whose rows are numbered through.
// The new part p has a row for each of a native log, in order. Other formats drop and join rows, and Parquet is filtered, so those are read again.
func (l *loader) badRows(ctx context.Context, src *source, p part, indexes []int) (query string, err error) {
	if src.format == native && src.container != parquetFile {
		query = fmt.Sprintf("SELECT row_number() OVER () AS %s, problem FROM %s WHERE %s",
			rowColumn, p.table(), isAmong("coalesce("+p.get("file", "INTEGER")+", 0)", indexes, len(src.files)))
	} else {
		some, narrowed := *src, *src.table
		some.table, narrowed.files = &narrowed, nil
		for _, i := range indexes {
			narrowed.files = append(narrowed.files, src.files[i])
		}
		query, err = l.rowsSQL(ctx, &some, true)
	}
	return fmt.Sprintf("SELECT %s, problem FROM (%s) WHERE problem <> '' ORDER BY 1", rowColumn, query), err
}

// isAmong tests an index below n. Unlike IN, which becomes a join, it keeps the rows in order.
func isAmong(index string, indexes []int, n int) string {
	bits := bytes.Repeat([]byte{'0'}, n)
	for _, i := range indexes {
		bits[i] = '1'
	}
	return fmt.Sprintf("get_bit('%s'::BIT, %s) = 1", bits, index)
}

// locate finds the lines of the bad rows in the i-th file of src.
func (l *loader) locate(ctx context.Context, src *source, p part, i int, malformed []malformedRow) ([]Reject, error) {
	f := src.files[i]
	query, err := l.badRows(ctx, src, p, []int{i})
	if err != nil {
		return nil, err
	}
	var rejects []Reject
	r := Reject{File: f.name}
	query = fmt.Sprintf("%s LIMIT %d", query, maxLocatedRows)
	if err := eachRow(ctx, l.conn, query, []any{&r.Line, &r.Cause}, func() { rejects = append(rejects, r) }); err != nil {
		return nil, err
	}
	if src.container == csvFile {
		return csvLines(f, src.table, rejects, malformed)
	}
	return rejects, nil
}

// renumber turns the row numbers of rejects, which ascend, into lines. next gives the line of each row in turn.
func renumber(rejects []Reject, next func() (int64, error)) error {
	var row, line int64
	for i := range rejects {
		for ; row < rejects[i].Line; row++ {
			var err error
			if line, err = next(); errors.Is(err, io.EOF) {
				return nil // the row number is the best that is known
			} else if err != nil {
				return err
			}
		}
		rejects[i].Line = line
	}
	return nil
}

func (f file) nextJSONLine(r io.Reader) func() (int64, error) {
	lines := new(table).newRowReader(r)
	return func() (int64, error) {
		if !lines.nextFilled() {
			return 0, cmp.Or(lines.err, io.EOF)
		}
		return f.writtenLine(int64(lines.line)), nil
	}
}

// csvLines merges the malformed rows, known by offset, with the rejects, known by their number among the others.
func csvLines(f file, t *table, rejects []Reject, malformed []malformedRow) ([]Reject, error) {
	var unsplit []Reject
	err := f.read(func(r *bufio.Reader) error {
		reader := newCSVReader(r, t.delimiter)
		reader.ReuseRecord = true
		next := func() (int64, error) {
			for {
				if row, err := reader.Read(); len(row) == 0 {
					return 0, err
				}
				line, _ := reader.FieldPos(0)
				if line <= t.skip+1 {
					continue
				}
				if len(malformed) == 0 || malformed[0].offset >= reader.InputOffset() {
					return int64(line), nil
				}
				if malformed[0].greedy {
					return 0, fmt.Errorf("%s:%d: a quote is not closed, which hides the rows after it; close or remove it", f.name, line)
				}
				if malformed[0].cause != "" && len(unsplit) < maxLocatedRows {
					unsplit = append(unsplit, Reject{f.name, int64(line), malformed[0].cause})
				}
				malformed = malformed[1:]
			}
		}
		err := renumber(rejects, next)
		for err == nil && len(malformed) > 0 && len(unsplit) < maxLocatedRows {
			_, err = next()
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	rejects = append(rejects, unsplit...)
	slices.SortStableFunc(rejects, func(a, b Reject) int { return cmp.Compare(a.Line, b.Line) })
	return rejects[:min(len(rejects), maxLocatedRows)], err
}
