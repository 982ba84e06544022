package ingest

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// A key of a native JSON log can first appear on any line, but storing every field
// just in case would double the time of a load. So the fields in the first rows are
// stored, the others are only watched for, and the file is read again if one turns up.

const keySampleRows = 20_000

// lateKey is the problem of a row with a field that was only watched for.
const lateKey = "late key"

// failureFields are stored from the start, since a calm hour may have none of them.
var failureFields = []string{"event", "error_type", "retry_after_ms", "trigger", "backoff_ms"}

// unseenFields returns the native fields that t may have although its head does not.
func (t *table) unseenFields() []string {
	if !t.container.isJSON() {
		return nil
	}
	return slices.DeleteFunc(slices.Concat(nativeFields, lateCacheKeys), t.has)
}

func (t *table) expect(keys ...string) {
	for _, key := range keys {
		if !t.has(key) {
			t.addColumn(column{key, "VARCHAR"})
		}
	}
}

// sampleKeys adds to t the fields that its first rows have.
func (l *loader) sampleKeys(ctx context.Context, t *table) error {
	unseen := t.unseenFields()
	if len(unseen) == 0 {
		return nil
	}
	var rows int
	found := make([]bool, len(unseen))
	terms, dest := []string{"count(*)"}, []any{&rows}
	for i, key := range unseen {
		terms, dest = append(terms, "count("+Ident(key)+") > 0"), append(dest, &found[i])
	}
	query := fmt.Sprintf("SELECT %s FROM (FROM %s LIMIT %d)", strings.Join(terms, ", "), t.scan(unseen, false), keySampleRows)
	if err := l.conn.QueryRowContext(ctx, query).Scan(dest...); err != nil {
		return err
	}
	for i, key := range unseen {
		if found[i] || rows == keySampleRows && slices.Contains(failureFields, key) {
			t.expect(key)
		}
	}
	return nil
}

// watch marks the rows of a native log that have one of the unseen fields, and notes the order of its columns.
func (s *selection) watch() {
	s.noteOrder(func(field string) string { return field })
	var present []string
	for _, key := range s.table.unseenFields() {
		sql, _, _ := s.read(key)
		present = append(present, sql+" IS NOT NULL")
	}
	if len(present) > 0 {
		s.add("CASE WHEN "+strings.Join(present, " OR ")+" THEN "+Quote(lateKey)+" END", "problem")
	}
}

// parseNative is parse for the native log.
func (l *loader) parseNative(ctx context.Context, src *source, p *part) error {
	if err := l.sampleKeys(ctx, src.table); err != nil {
		return err
	}
	if err := l.parse(ctx, src, p); err != nil || len(src.unseenFields()) == 0 {
		return err
	}
	var late bool
	err := l.conn.QueryRowContext(ctx, "SELECT count(*) > 0 FROM "+p.table()+" WHERE problem = "+Quote(lateKey)).Scan(&late)
	if err != nil || !late {
		return err
	}
	src.expect(src.unseenFields()...)
	return l.parse(ctx, src, p)
}
