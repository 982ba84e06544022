package ingest

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/internal/warning"
)

// A table may have a status and still keep some failures in a column that is not read, as when a stream breaks
// after its 200. What such a column means is the user's to say, so it is only watched.

// markedColumn, in a part, names the unread column that marks an accepted row as failed.
const markedColumn = "marked"

// marker is a kind of column that can mark a call as failed.
type marker struct {
	names  *regexp.Regexp // folded
	fields []string       // that a mapping can read it as, the best first
	marks  func(text string) string
}

var markers = []marker{
	{regexp.MustCompile(`^(is|was)?(success|succeeded|successful|ok)$`), []string{"outcome"}, func(text string) string {
		return among("lower(trim("+text+"))", vagueFailure)
	}},
	{regexp.MustCompile(`^((http|response|upstream)status(code)?|httpcode|responsecode)$`), []string{"status_code"}, failureIn},
	{regexp.MustCompile(`^((call|request)?(status|state)|result)$`), []string{"outcome"}, failureIn},
	// A number under this name is a setting.
	{regexp.MustCompile(`^timeout$`), errorFields, func(text string) string { return "lower(" + text + ") = 'true'" }},
	{
		regexp.MustCompile(failureFlag.String() + `|^(is|was)?(cancell?ed|aborted)$|` +
			`^(err|error|exception|fail|failure)(msg|message|str|text|code|class|kind|type|name|reason|details?)?$`),
		errorFields, func(text string) string { return "NOT " + saysNoError(text) },
	},
}

var errorFields = []string{"error_message", "error_type"}

// longestStatus is in bytes. Longer text in a status's place may be a model's answer.
const longestStatus = 32

// longest is how long a value can be and still mark a call, or 0 for any length.
func (m marker) longest() int {
	if slices.Equal(m.fields, errorFields) {
		return 0
	}
	return longestStatus
}

// failureIn returns SQL for whether text is a failure's status or name.
func failureIn(text string) string {
	return fmt.Sprintf("CASE WHEN %s IS NULL OR strlen(%[1]s) > %d OR %s THEN false ELSE coalesce(to_status(%[1]s) BETWEEN 400 AND 599, names_failure(%[1]s)) END",
		text, longestStatus, among("lower("+text+")", vagueSuccess))
}

// lateMarkers are keys that JSON may have only on its failures, far from its head.
var lateMarkers = strings.Fields("error exception success failed timed_out")

func markerOf(name string) (marker, bool) {
	i := slices.IndexFunc(markers, func(m marker) bool { return m.names.MatchString(fold(name)) })
	if i < 0 || slices.ContainsFunc(endingFields, func(field string) bool { return fold(field) == fold(name) }) {
		return marker{}, false
	}
	return markers[i], true
}

// addMarks watches the columns that can mark a failure, except those that the mapping, which may be nil, deals with.
func (s *selection) addMarks(m *mapping) {
	var names []string
	for _, c := range s.table.columns {
		names = append(names, c.name)
	}
	if s.table.container.isJSON() {
		names = append(names, slices.DeleteFunc(slices.Clone(lateMarkers), s.table.has)...)
	}
	var cases string
	for _, name := range names {
		if kind, ok := markerOf(name); ok && !m.mentions(name) {
			cases += fmt.Sprintf(" WHEN %s THEN %s", kind.marks(s.text(name)), Quote(name))
		}
	}
	if cases != "" {
		s.add("CASE"+cases+" END", "__"+markedColumn)
	}
}

// checkMarks refuses a native log in which an unread column marks accepted rows as failed. A mapping has the last word, and gets a warning.
func (l *loader) checkMarks(ctx context.Context, src *source, p part) error {
	if !p.has(markedColumn) {
		return nil
	}
	var name string
	var rows int64
	var findings []string
	guesses := map[string]string{}
	for _, field := range slices.Concat(endingFields, []string{"operation_id", "started_at", "ended_at", "latency_ms", "route"}) {
		if src.has(field) {
			guesses[field] = field
		}
	}
	query := fmt.Sprintf("SELECT %s, count(*) FROM %s WHERE %[1]s IS NOT NULL AND problem IS NULL GROUP BY 1 ORDER BY 2 DESC, 1", markedColumn, p.table())
	err := eachRow(ctx, l.conn, query, []any{&name, &rows}, func() {
		findings = append(findings, fmt.Sprintf("its column %q marks as failed %d rows that would count as accepted", name, rows))
		kind, _ := markerOf(name)
		free := slices.IndexFunc(kind.fields, func(field string) bool { return guesses[field] == "" })
		guesses[kind.fields[max(free, 0)]] = name
	})
	switch found := strings.Join(findings, ", and "); {
	case err != nil || found == "":
		return err
	case src.format != native:
		l.warnf(warning.Grave, "%s: %s; if they did fail, map it to outcome or error_message", src.name(), found)
		return nil
	default:
		return fmt.Errorf("%s, so nothing was loaded\nIf they did fail, save this as mapping.yaml, check it, and add --map mapping.yaml. "+
			"If not, leave that column out of the mapping:\n\n%s", found, starterMapping(guesses))
	}
}

// checkErrorWord refuses a table without one accepted call, in which most rows are answers with the same unknown error: its word for none.
func (l *loader) checkErrorWord(ctx context.Context, _ *source, p part) error {
	if !p.has("error_type") || !p.has("output_tokens") {
		return nil
	}
	var accepted, answers int64
	var oneWord bool
	query := fmt.Sprintf(`SELECT count(*) FILTER (outcome = 'accepted'), count(*) FILTER (answer),
			min(error_type) FILTER (answer) IS NOT DISTINCT FROM max(error_type) FILTER (answer)
		FROM (SELECT outcome, error_type, rule = 'unmatched' AND output_tokens > 0 AND status_code < 300 AND error_type IS NOT NULL AS answer
			FROM %s WHERE problem IS NULL)`, p.table())
	if err := l.conn.QueryRowContext(ctx, query).Scan(&accepted, &answers, &oneWord); err != nil {
		return err
	}
	if accepted > 0 || !oneWord || answers < minRowsToRefuse || 2*answers <= p.rows {
		return nil
	}
	return fmt.Errorf("all %d rows with a good status and output tokens have the same unknown error_type, so nothing was loaded; "+
		"if that word means no error, say so in a mapping (--map) with `values: {error_type: {WORD: none}}`, and if not, give it a class with --rules", answers)
}
