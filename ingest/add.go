package ingest

import (
	"context"

	"github.com/hindcast/hindcast/internal/warning"
)

// add reads one source into a new part, and frees the tables that it worked with.
func (l *loader) add(ctx context.Context, src *source) error {
	if err := l.addPart(ctx, src); err != nil {
		return err
	}
	var drops string
	for _, table := range []string{"suspects", "shared_times", "repeats", "copies", "odd_ids", "namesakes", "renames"} {
		drops += "DROP TABLE IF EXISTS temp." + table + ";"
	}
	return l.exec(ctx, drops)
}

func (l *loader) addPart(ctx context.Context, src *source) error {
	var p part
	if err := l.conn.QueryRowContext(ctx, "SELECT coalesce(max(source_id), 0) + 1 FROM sources").Scan(&p.id); err != nil {
		return err
	}
	tallies, err := l.readRows(ctx, src, &p)
	if err != nil {
		return err
	}
	if src.format.build != nil { // a gateway's query does not keep the order of its rows
		if err := l.placeUndated(ctx, src, p); err != nil {
			return err
		}
	}
	if p.rows == 0 && src.format.Calls != "" {
		l.warnf(warning.Serious, "%s has no model calls; in the %s format those are %s", src.name(), src.format.Name, src.format.Calls)
	}
	rejects, err := l.setAside(ctx, src, p, tallies)
	if err != nil {
		return err
	}
	if err := l.checkMeanings(ctx, src, p); err != nil {
		return err
	}
	result := Source{Name: src.name(), Format: src.format.Name, Files: src.count()}
	var good int64
	for _, t := range tallies {
		good, result.Rejected = good+t.good, result.Rejected+t.bad
	}
	if err := l.noteOpenEnds(ctx, src, p, tallies); err != nil {
		return err
	}
	if err := l.dropUnwanted(ctx, src, &p, good < p.rows); err != nil {
		return err
	}
	if err := l.dropRelogged(ctx, src, &p); err != nil {
		return err
	}
	result.Rows, result.Duplicates = p.rows, good-p.rows
	if p.rows == 0 {
		l.summarize(result, rejects)
		return l.exec(ctx, "DROP TABLE "+p.table())
	}
	if err := l.inspect(ctx, src, p, &result); err != nil {
		return err
	}
	if err := l.nameRequests(ctx, src, &p); err != nil {
		return err
	}
	if err := l.link(ctx, &p); err != nil {
		return err
	}
	if err := l.returnDiverted(ctx, src, p); err != nil {
		return err
	}
	l.parts = append(l.parts, p)
	l.summarize(result, rejects)
	return l.record(ctx, p.id, result, rejects)
}

// readRows writes every row of src to p, and counts them. It reads again if a pack has bad rows, or rows turn out to share a line.
func (l *loader) readRows(ctx context.Context, src *source, p *part) ([]tally, error) {
	parse := l.parse
	if src.format == native {
		parse = l.parseNative
	}
	read := func() ([]tally, error) {
		if err := parse(ctx, src, p); err != nil {
			return nil, err
		}
		return l.tallyRows(ctx, src, *p)
	}
	tallies, err := read()
	if err != nil {
		return nil, err
	}
	unpacked, err := l.unpackBad(ctx, src, *p, tallies)
	if unpacked {
		tallies, err = read()
	}
	if err != nil {
		return nil, err
	}
	if split, err := l.splitJoined(ctx, src, tallies); err != nil || !split {
		return tallies, err
	}
	return read()
}

// checkMeanings looks, in a table that the user wrote, for columns that read well but do not mean what they were taken for.
func (l *loader) checkMeanings(ctx context.Context, src *source, p part) error {
	if src.format.build == nil {
		return nil
	}
	for _, check := range []func(context.Context, *source, part) error{l.checkExpressions, l.checkMarks, l.checkErrorWord, l.checkSpeed, l.settleCache} {
		if err := check(ctx, src, p); err != nil {
			return err
		}
	}
	return nil
}
