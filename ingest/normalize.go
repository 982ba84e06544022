package ingest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/routing"
)

// normalizer turns the output of a format's query, columns with native names and any
// types, into the rows of a part. It builds one projection for each stage, since DuckDB
// would compute an expression again wherever it is repeated inside a CASE.
type normalizer struct {
	columns      []column
	native       bool // the log is hindcast's own, whose route and model names are the policy's
	optional     bool // rows may lack a start time or a latency
	judgeAnswers bool // the user's rules can turn an answer into a failure
	emptyRow     string
	evidenceFor  string // the route for which the rows are a benchmark
	manyFiles    bool
	wanted       func(start, workload string) string // the load's filters
}

func (n normalizer) typeOf(name string) (string, bool) {
	i := slices.IndexFunc(n.columns, func(c column) bool { return c.name == name })
	if i < 0 {
		return "", false
	}
	return n.columns[i].sqlType, true
}

func (n normalizer) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { _, ok := n.typeOf(name); return ok })
}

// value returns SQL for a field after conversion, which is NULL if the input lacks it.
func (n normalizer) value(name string) string {
	if n.has(name) {
		return "v_" + name
	}
	return "NULL::" + inputFields[slices.Index(fieldNames(inputFields), name)].sqlType
}

// sql returns the normalised rows of query, each with a problem column that is NULL if the row is good.
func (n normalizer) sql(query string, locating bool) string {
	var converted, bounded []string
	for _, f := range inputFields {
		if sqlType, ok := n.typeOf(f.name); ok {
			converted = append(converted, n.convert(f, sqlType)+" AS c_"+f.name)
			bounded = append(bounded, bound(f, "c_"+f.name, sqlType)+" AS v_"+f.name)
		}
	}
	derived := []string{n.verdict() + " AS verdict", n.latency() + " AS latency", n.start() + " AS start"}
	for _, stage := range [][]string{converted, bounded, derived} {
		query = "SELECT *, " + strings.Join(stage, ",\n") + " FROM (" + query + "\n)"
	}
	query = "SELECT *, " + n.outcome() + " AS class FROM (" + query + ")"
	query = "SELECT *, " + n.problem() + " AS cause FROM (" + query + ")"
	stored := append(n.stored(), problemSQL)
	if n.manyFiles {
		stored = append(stored, fileColumn+" AS file")
	}
	if locating {
		stored = append(stored, rowColumn)
	}
	return "SELECT " + strings.Join(stored, ",\n") + " FROM (" + query + ")"
}

func (n normalizer) latency() string {
	if !n.has("ended_at") {
		return n.value("latency_ms")
	}
	return fmt.Sprintf("coalesce(%s, millis_between(%s, v_ended_at))", n.value("latency_ms"), n.value("started_at"))
}

func (n normalizer) start() string {
	if !n.has("ended_at") {
		return n.value("started_at")
	}
	return fmt.Sprintf("coalesce(%s, make_timestamp(epoch_us(v_ended_at) - (%s * 1e3)::BIGINT))", n.value("started_at"), n.value("latency_ms"))
}

// outcomeWord is the outcome as it was written, in lower case.
func (n normalizer) outcomeWord() string {
	if !n.has("outcome") {
		return "NULL::VARCHAR"
	}
	return "lower(trim(outcome::VARCHAR))"
}

// verdict asks the classifier about each row that states no class and is not plainly an answer.
func (n normalizer) verdict() string {
	status, errorType, message := n.value("status_code"), n.value("error_type"), n.value("error_message")
	finish, validation := n.value("finish_reason"), n.value("validation")
	failedFinish := finish + " <> 'stop' AND " + among("lower("+finish+")", routing.FailedFinishes())
	// With nothing to go by where other rows have a status or a class, a row is not taken for a success.
	silent := "false"
	if !n.optional && n.has("status_code", "outcome") {
		silent = fmt.Sprintf("coalesce(%s, 0) = 0 AND coalesce(%s, 0) = 0 AND %s IS NULL AND %s IS NULL AND %s IS NOT true AND %s IS NOT true",
			status, n.value("output_tokens"), finish, validation, n.value("cache_hit"), among(n.outcomeWord(), vagueSuccess))
	}
	return fmt.Sprintf(`CASE WHEN %[1]s IS NOT NULL THEN NULL
		WHEN %[2]s >= 300 OR %[3]s IS NOT NULL OR %[4]s IS NOT NULL THEN
			classify(%[7]s, %[2]s, left(%[3]s, 200), left(coalesce(%[4]s, CASE WHEN contains(%[3]s, ' ') THEN %[3]s END), 4096), NULL, NULL)
		WHEN %[8]s OR %[9]s THEN 'ambiguous||%[10]s'
		WHEN %[11]t OR %[6]s = 'failed' OR %[12]s THEN classify(%[7]s, %[2]s, NULL, NULL, %[5]s, %[6]s::VARCHAR) END`,
		n.value("outcome"), status, errorType, message, finish, validation, n.value("provider"),
		among(n.outcomeWord(), vagueFailure), silent, routing.Unmatched, n.judgeAnswers, failedFinish)
}

func (n normalizer) outcome() string {
	stated := n.value("outcome")
	if n.has("outcome") && n.has("validation") {
		stated = "CASE WHEN v_outcome = 'accepted' AND v_validation = 'failed' THEN 'validation'::outcome_class ELSE v_outcome END"
	}
	return "coalesce(" + stated + ", split_part(verdict, '|', 1)::outcome_class, 'accepted'::outcome_class)"
}

// ifGood blanks the text of a bad row, whose cells may have shifted. Once written, even a dropped row may stay in the file.
func ifGood(sql string) string { return "CASE WHEN cause IS NULL THEN " + sql + " END" }

// stored lists the columns of the part.
func (n normalizer) stored() []string {
	derived := map[string]string{
		"event": fmt.Sprintf(`CASE WHEN %s <> 'attempt'::event_type THEN %[1]s WHEN %s THEN 'cache_hit'::event_type
			WHEN class = 'skipped'::outcome_class THEN 'rejection'::event_type ELSE 'attempt'::event_type END`, n.value("event"), n.value("cache_hit")),
		"started_at": "start",
		"latency_ms": "latency",
		"outcome":    "class",
		"status_code": fmt.Sprintf("nullif(CASE WHEN verdict IS NULL THEN %s ELSE coalesce(TRY_CAST(split_part(verdict, '|', 2) AS INTEGER), %[1]s) END, 0)",
			n.value("status_code")),
		"rule": "CASE WHEN class <> 'accepted'::outcome_class THEN split_part(verdict, '|', 3) END",
	}
	if n.has("rule") {
		derived["rule"] = "CASE WHEN verdict IS NULL THEN rule_only(v_rule) ELSE " + derived["rule"] + " END"
	}
	if n.has("trace_id") && n.has("operation_id") {
		derived["trace_id"] = "CASE WHEN v_operation_id IS NULL THEN v_trace_id END"
	}
	if n.evidenceFor != "" {
		derived["event"] = "'evidence'::event_type"
		derived["route"] = Quote(n.evidenceFor)
	}
	var terms []string
	for _, f := range fields {
		sql, ok := derived[f.name]
		switch {
		case ok:
		case !n.has(f.name):
			continue
		case f.code:
			sql = "code_only(v_" + f.name + ")"
		default:
			sql = "v_" + f.name
		}
		if f.sqlType == "VARCHAR" {
			sql = ifGood(sql)
		}
		terms = append(terms, sql+" AS "+Ident(f.name))
	}
	for _, c := range n.columns {
		if name := strings.TrimPrefix(c.name, "__"); strings.HasPrefix(name, labelPrefix) {
			terms = append(terms, ifGood("masked(nullif("+Ident(c.name)+", ''))")+" AS "+Ident(name))
		}
	}
	return terms
}

// The cause of a bad value has three pieces: the field, what was expected and the value. They are
// put together in one place, because the patterns that vet the value are slow to compile.
const (
	causeSeparator = "\x1f"
	problemSQL     = "CASE WHEN cause IS NOT NULL THEN split_part(cause, chr(31), 1) || " +
		"shown(split_part(cause, chr(31), 3)) || split_part(cause, chr(31), 2) END AS problem"
)

// problem says what is wrong with a row. The empty string marks a row to drop in silence.
func (n normalizer) problem() string {
	sql := "CASE WHEN " + emptyColumn + " THEN " + Quote(n.emptyRow) + " WHEN " + tickSQL + " THEN NULL"
	if n.has("problem") {
		sql += " WHEN problem IS NOT NULL THEN problem"
	}
	for _, f := range inputFields {
		sqlType, ok := n.typeOf(f.name)
		if !ok || f.sqlType == "VARCHAR" {
			continue
		}
		text := asText(Ident(f.name), sqlType)
		harmless := blanks
		if f.name == "outcome" {
			harmless = slices.Concat(blanks, vagueSuccess, vagueFailure)
		}
		cause := Quote(f.name+causeSeparator+" is not "+f.expected()+causeSeparator) + " || " + text
		// The inner CASE keeps the costly test away from rows that converted.
		sql += fmt.Sprintf("\nWHEN CASE WHEN v_%s IS NULL AND %s IS NOT NULL THEN NOT %s END THEN %s",
			f.name, Ident(f.name), among("lower(trim("+text+"))", harmless), cause)
	}
	sql += "\nWHEN latency < 0 THEN 'it ends before it starts'"
	if !n.optional {
		if n.has("started_at", "ended_at") && n.evidenceFor == "" {
			sql += fmt.Sprintf(" WHEN start IS NULL AND %s IS DISTINCT FROM 'evidence' THEN 'started_at is missing'", n.value("event"))
		}
		sql += fmt.Sprintf(" WHEN latency IS NULL AND %s IS DISTINCT FROM 'unknown' THEN 'latency_ms is missing'", n.value("timing"))
	}
	workload := n.value("workload")
	if n.has("trace_id") {
		workload = "" // that of a traced row is not known until it is linked
	}
	if n.evidenceFor != "" {
		sql += fmt.Sprintf(" WHEN %s <> 'attempt' AND %[1]s <> 'evidence' OR %s OR class = 'skipped' THEN ''", n.value("event"), n.value("cache_hit"))
	}
	if wanted := n.wanted("start", workload); wanted != "true" {
		sql += " WHEN start IS NOT NULL AND (" + wanted + ") IS NOT true THEN ''"
	}
	return sql + " END"
}
