package ingest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/internal/warning"
)

var (
	checkIDs    = []string{"operation_id", "request_id", "provider_request_id", "trace_id", "id"}
	checkFields = []string{"validation", "validation_reason", "quality_score"}
)

// saveChecksSQL replaces earlier results for the same ids. Within a file, one failed check fails the answer.
const saveChecksSQL = `
	DELETE FROM checks WHERE id IN (SELECT operation_id FROM new_checks WHERE problem IS NULL);
	INSERT INTO checks
	SELECT operation_id, max(validation), max(validation_reason), avg(quality_score ORDER BY quality_score)
	FROM new_checks WHERE problem IS NULL AND operation_id IS NOT NULL GROUP BY operation_id;
	DROP TABLE new_checks`

// addChecks reads side files of validation results and quality scores. The log view joins
// them to the answers, so they can be loaded before or after their log.
func (l *loader) addChecks(ctx context.Context) error {
	for _, r := range l.sideFiles {
		if err := l.addCheckFile(ctx, r.files[0], r.table); err != nil {
			return naming(r.files[0].name, err)
		}
	}
	return nil
}

func (l *loader) addCheckFile(ctx context.Context, f file, t *table) error {
	id := slices.IndexFunc(checkIDs, t.has)
	if id < 0 || !t.has("validation") && !t.has("quality_score") {
		return fmt.Errorf("a side file needs an id (%s) and validation or quality_score; it has %s", strings.Join(checkIDs, ", "), t.columnList())
	}
	src := &source{table: t, format: &format{LogFormat: gateway.LogFormat{Name: "a side file", Optional: true}, build: func(s *selection) (string, error) {
		s.add(s.text(checkIDs[id]), "operation_id")
		for _, name := range checkFields {
			s.add(s.text(name), name)
		}
		return "FROM source", nil
	}}}
	query, err := l.rowsSQL(ctx, src, true)
	if err != nil {
		return err
	}
	l.udfs.reset(nil, "")
	if err := l.exec(ctx, "CREATE TEMP TABLE new_checks AS "+query); err != nil {
		return err
	}
	// The file holds the user's own judgements, so a cell that cannot be read is not passed over.
	for _, name := range []string{"validation", "quality_score"} {
		odd, err := l.firstOdd(ctx, "FROM new_checks", name, name)
		if err != nil {
			return err
		}
		if len(odd) > 0 {
			return fmt.Errorf("row %d: %s", odd[0].Line, odd[0].Cause)
		}
	}
	var rows int64
	var problem sql.NullString
	err = l.conn.QueryRowContext(ctx, `SELECT count(*) - count(problem),
		arg_min('row ' || __row || ': ' || nullif(problem, ''), __row) FROM new_checks`).Scan(&rows, &problem)
	if err != nil {
		return err
	}
	if problem.Valid {
		return errors.New(problem.String)
	}
	l.summary.Checks += rows
	return l.exec(ctx, saveChecksSQL)
}

// warnUnmatchedChecks points out results that belong to no answer, which is what a wrong id column looks like.
func (l *loader) warnUnmatchedChecks(ctx context.Context) error {
	var unmatched, all int64
	err := l.conn.QueryRowContext(ctx, `SELECT count(*) FILTER (id NOT IN (
			SELECT operation_id FROM log WHERE operation_id IS NOT NULL
			UNION ALL SELECT provider_request_id FROM log WHERE provider_request_id IS NOT NULL)), count(*)
		FROM checks`).Scan(&unmatched, &all)
	if unmatched > 0 {
		l.warn(warning.Serious.Of("%d of %d side-file results match no operation_id or provider_request_id in the log", unmatched, all))
	}
	return err
}
