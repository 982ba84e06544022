package ingest

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/hindcast/hindcast/internal/warning"
)

// reloggedSQL finds the stored sources, of other formats, that have the provider's ids of the new part's answers.
// It gives their span, if they have most of the new part's answers in that time.
const reloggedSQL = `
	WITH other AS (
		SELECT provider_request_id AS id, started_at, latency_ms, name FROM (%s) JOIN sources USING (source_id)
		WHERE format <> %s AND event <> 'evidence'
	), span AS (
		SELECT min(name) AS name, min(started_at) - INTERVAL 1 SECOND AS first,
			max(started_at + to_milliseconds(coalesce(latency_ms, 0))) + INTERVAL 1 SECOND AS last
		FROM other WHERE name IN (SELECT name FROM other WHERE id IN (SELECT provider_request_id FROM %[3]s))
	)
	SELECT min(name), min(first), min(last) FROM %[3]s JOIN span ON started_at BETWEEN first AND last
	WHERE provider_request_id IS NOT NULL AND outcome = 'accepted'
	HAVING avg((provider_request_id IN (SELECT id FROM other WHERE id IS NOT NULL))::INTEGER) > 0.5`

// dropRelogged takes out of the new part p the time for which the store has the same traffic in another format,
// as when a folder holds LiteLLM's payloads and its SpendLogs. Row by row they differ, and failures share no id.
func (l *loader) dropRelogged(ctx context.Context, src *source, p *part) error {
	var selects []string
	for _, old := range l.parts {
		if old.has("provider_request_id") {
			selects = append(selects, old.withSource())
		}
	}
	if len(selects) == 0 || !p.has("provider_request_id") || src.evidenceFor != "" {
		return nil
	}
	var mixed bool
	err := l.conn.QueryRowContext(ctx, "SELECT count(*) > 0 FROM sources WHERE format <> "+Quote(src.format.Name)).Scan(&mixed)
	if err != nil || !mixed {
		return err
	}
	var other sql.NullString
	var first, last time.Time
	query := fmt.Sprintf(reloggedSQL, strings.Join(selects, " UNION ALL BY NAME "), Quote(src.format.Name), p.table())
	if err := eachRow(ctx, l.conn, query, []any{&other, &first, &last}, func() {}); err != nil || !other.Valid {
		return err
	}
	before := p.rows
	err = l.write(ctx, p, fmt.Sprintf("FROM %s WHERE (epoch_us(started_at) BETWEEN %d AND %d) IS NOT true", p.table(), first.UnixMicro(), last.UnixMicro()))
	l.warnf(warning.Note, "%s logs the same traffic as %s, so %d of its %d rows were left out", src.name(), other.String, before-p.rows, before)
	return err
}

// noteOpenEnds notes the last rows of the new part p's files that lack a line end. A CSV that was read while a writer
// was in the middle of its last cell leaves a row that looks whole, and a later repeat of it takes its place.
func (l *loader) noteOpenEnds(ctx context.Context, src *source, p part, tallies []tally) error {
	if src.container != csvFile {
		return nil
	}
	var open []string
	for i, f := range src.files {
		if tallies[i].good > 0 && !f.endsLine() {
			open = append(open, strconv.Itoa(i))
		}
	}
	if len(open) == 0 {
		return nil
	}
	return l.exec(ctx, fmt.Sprintf(`INSERT INTO open_ends SELECT %s FROM %s WHERE problem IS NULL AND rowid IN
		(SELECT max(rowid) FROM %[2]s WHERE coalesce(%s, 0) IN (%s) GROUP BY %[3]s) EXCEPT FROM open_ends`,
		p.contentHash(), p.table(), p.get("file", "INTEGER"), strings.Join(open, ", ")))
}

// endsLine reports whether the file's last row had its line end when the file was found. An archive is taken to.
func (f file) endsLine() bool {
	raw, err := os.Open(f.path)
	if err != nil {
		return true
	}
	defer raw.Close()
	last := []byte{'\n'}
	_, _ = raw.ReadAt(last, f.size-1) // a file that has shrunk leaves the newline in place
	return f.compression != "none" || last[0] == '\n'
}
