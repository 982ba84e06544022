package ingest

import (
	"fmt"
	"slices"
	"strings"
)

// normalizer turns the output of a format's query, columns with native names and any
// types, into the rows of a part. It builds one projection for each stage, since DuckDB
// would compute an expression again wherever it is repeated inside a CASE.
// A field's cell is c_NAME once converted and v_NAME once checked. u_NAME has its text if it could not be read.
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
	f, _ := inputField(name)
	return "NULL::" + f.sqlType
}

func inputField(name string) (field, bool) {
	i := slices.IndexFunc(inputFields, func(f field) bool { return f.name == name })
	if i < 0 {
		return field{}, false
	}
	return inputFields[i], true
}

// sql returns the normalised rows of query, each with a problem column that is NULL if the row is good.
func (n normalizer) sql(query string, locating bool) string {
	var converted, unread []string
	bounded := n.wordTerms()
	for _, f := range inputFields {
		sqlType, ok := n.typeOf(f.name)
		if !ok {
			continue
		}
		converted = append(converted, n.convert(f, sqlType)+" AS c_"+f.name)
		bounded = append(bounded, n.bound(f, "c_"+f.name, sqlType)+" AS v_"+f.name)
		if f.sqlType != "VARCHAR" {
			unread = append(unread, n.unread(f, sqlType)+" AS u_"+f.name)
		}
	}
	for _, stage := range [][]string{
		converted, bounded,
		append(unread, n.latency()+" AS latency", n.start()+" AS start"),
		append(n.endingTerms(), n.garbled()+" AS garbled"),
		{n.verdict() + " AS verdict"},
		{n.outcome() + " AS class"},
		{n.problem() + " AS cause", "class <> 'accepted'::outcome_class AND verdict IS DISTINCT FROM " + doubtVerdict + " AS failed"},
	} {
		query = "SELECT *, " + strings.Join(stage, ",\n") + " FROM (" + query + "\n)"
	}
	stored := append(n.stored(), problemSQL)
	if n.manyFiles {
		stored = append(stored, fileColumn+" AS file")
	}
	if locating {
		stored = append(stored, rowColumn)
		for _, f := range n.typed() {
			stored = append(stored, "u_"+f.name)
		}
	}
	return "SELECT " + strings.Join(stored, ",\n") + " FROM (" + query + ")"
}

func (n normalizer) latency() string {
	if !n.has("ended_at") {
		return n.value("latency_ms")
	}
	return fmt.Sprintf("coalesce(%s, CASE WHEN v_ended_at >= %s THEN millis_between(%[2]s, v_ended_at) END)", n.value("latency_ms"), n.value("started_at"))
}

// start is the call's end where that is its only time, which is nearer the truth than none.
func (n normalizer) start() string {
	if !n.has("ended_at") {
		return n.value("started_at")
	}
	return fmt.Sprintf("coalesce(%s, make_timestamp(epoch_us(v_ended_at) - (coalesce(%s, 0) * 1e3)::BIGINT))", n.value("started_at"), n.value("latency_ms"))
}

// unanswered is SQL for a call that was made and brought no answer. Logs write 0 for what they do not know of one.
const unanswered = `class <> 'accepted'::outcome_class AND class <> 'validation'::outcome_class AND
	class <> 'refusal'::outcome_class AND class <> 'skipped'::outcome_class`

// usageFields are unknown, not zero, for such a call and for a stream without its end: it may have run and been billed.
var usageFields = []string{
	"ttft_ms", "input_tokens", "output_tokens", "cached_input_tokens", "cache_write_tokens", "cache_write_1h_tokens", "reasoning_tokens", "cost_usd",
}

// storedLatency drops a failure's 0, except where a clock of whole seconds or a quick cancellation explains it.
func (n normalizer) storedLatency() string {
	return fmt.Sprintf(`CASE WHEN latency = 0 AND %s AND class <> 'cancelled'::outcome_class AND
		(%s = 0 OR class = 'timeout'::outcome_class OR epoch_us(start) %% 1000000 <> 0) THEN NULL ELSE latency END`, unanswered, n.value("latency_ms"))
}

// stored lists the columns of the part.
func (n normalizer) stored() []string {
	derived := map[string]string{
		"event": fmt.Sprintf(`CASE WHEN %s <> 'attempt'::event_type THEN %[1]s WHEN %s THEN 'cache_hit'::event_type
			WHEN class = 'skipped'::outcome_class THEN 'rejection'::event_type ELSE 'attempt'::event_type END`, n.value("event"), n.value("cache_hit")),
		"started_at": "start",
		"latency_ms": n.storedLatency(),
		"outcome":    "class",
		"status_code": fmt.Sprintf("nullif(CASE WHEN verdict IS NULL THEN %s ELSE coalesce(TRY_CAST(split_part(verdict, '|', 2) AS INTEGER), %[1]s) END, 0)",
			n.value("status_code")),
		"rule": "CASE WHEN class <> 'accepted'::outcome_class THEN split_part(verdict, '|', 3) END",
	}
	if n.has(shareColumn) {
		derived["sample_rate"] = fmt.Sprintf("coalesce(%s, 1) * coalesce(%s, 1)", n.value("sample_rate"), shareColumn)
	}
	if n.has("rule") {
		derived["rule"] = "CASE WHEN verdict IS NULL THEN rule_only(v_rule) ELSE " + derived["rule"] + " END"
	}
	if n.has("error_type") {
		derived["error_type"] = "CASE WHEN NOT no_error_type AND NOT " + among("lower(v_error_type)", someError) + " THEN code_only(v_error_type) END"
	}
	if n.has("trace_id") && n.has("operation_id") {
		derived["trace_id"] = "CASE WHEN v_operation_id IS NULL THEN v_trace_id END"
	}
	if n.evidenceFor != "" {
		derived["event"] = "'evidence'::event_type"
	}
	var terms []string
	var objects [][2]string
	for _, f := range fields {
		sql, ok := derived[f.name]
		switch sqlType, given := n.typeOf(f.name); {
		case f.name == "route" && n.evidenceFor != "":
			terms = append(terms, Quote(n.evidenceFor)+" AS route")
			continue
		case ok:
		case !given:
			continue
		case f.code:
			sql = "code_only(v_" + f.name + ")"
		case slices.Contains(usageFields, f.name):
			sql = fmt.Sprintf("CASE WHEN v_%s = 0 AND (%s OR %s AND %s AND %s = 0) THEN NULL ELSE v_%[1]s END",
				f.name, unanswered, n.unfinished(), n.value("stream"), n.value("output_tokens"))
		case f.sqlType == "VARCHAR":
			sql = "v_" + f.name
			objects = append(objects, [2]string{f.name, fmt.Sprintf("CASE WHEN v_%s IS NULL THEN is_object(%s) END", f.name, asText(Ident(f.name), sqlType))})
		default:
			sql = "v_" + f.name
		}
		if f.sqlType == "VARCHAR" && (f.name != "rule" || n.has("rule")) {
			sql = n.safeText(f.name, sql)
		}
		terms = append(terms, sql+" AS "+Ident(f.name))
	}
	for _, c := range n.columns {
		if name := strings.TrimPrefix(c.name, "__"); strings.HasPrefix(name, labelPrefix) {
			terms = append(terms, n.safeText(name, "masked(nullif(unless_object("+n.unescaped(Ident(c.name))+"), ''))")+" AS "+Ident(name))
			objects = append(objects, [2]string{name, "is_object(" + Ident(c.name) + ")"})
		}
	}
	if n.has("finish_reason") {
		terms = append(terms, "CASE WHEN "+n.unfinished()+" THEN true END AS unfinished")
	}
	if n.has("__" + markedColumn) {
		terms = append(terms, fmt.Sprintf("CASE WHEN class = 'accepted'::outcome_class THEN __%s END AS %[1]s", markedColumn))
	}
	if n.has("__" + erredColumn) {
		terms = append(terms, fmt.Sprintf("__%s AS %[1]s", erredColumn))
	}
	return append(terms, n.odd(objects)+" AS odd")
}

// The cause of a bad value has three pieces: the field, what was expected and the value. They are
// put together in one place, because the patterns that vet the value are slow to compile.
const (
	causeSeparator = "\x1f"
	problemSQL     = "CASE WHEN cause IS NOT NULL THEN split_part(cause, chr(31), 1) || " +
		"shown(split_part(cause, chr(31), 3)) || split_part(cause, chr(31), 2) END AS problem"
)

// problem says why a row is not taken for a call. The empty string marks a row to drop in silence.
func (n normalizer) problem() string {
	sql := "CASE WHEN " + emptyColumn + " THEN " + Quote(n.emptyRow) + " WHEN " + tickSQL + " THEN NULL"
	if n.has("problem") {
		sql += " WHEN problem IS NOT NULL THEN problem"
	}
	causes := []string{}
	for _, f := range n.typed() {
		causes = append(causes, Quote(f.name+causeSeparator+" is not "+f.expected()+causeSeparator)+" || u_"+f.name)
	}
	causes = append(causes, "CASE WHEN latency IS NULL THEN 'latency_ms' ELSE 'started_at' END || ' is missing, and nothing else in the row shows a call'")
	sql += "\nWHEN " + n.noCall() + " THEN coalesce(" + strings.Join(causes, ", ") + ")"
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

// summaryWords stand in the time's place in the last row of a spreadsheet.
var summaryWords = []string{"total", "totals", "grand total", "sum", "average", "mean"}

// noCall is SQL for a row with more amiss than one cell, such as a second header, a sum, or another program's line in the log.
func (n normalizer) noCall() string {
	sql := "garbled > 1 AND start IS NULL"
	if _, mayShift := n.order(); mayShift {
		sql += fmt.Sprintf(" OR garbled > 0 AND %s LIKE '%% %% %% %%'", n.value("operation_id"))
	}
	if n.optional {
		return sql
	}
	nameless, untimed := "false", fmt.Sprintf("latency IS NULL AND %s IS DISTINCT FROM 'unknown'", n.value("timing"))
	if n.has("operation_id", "route", "provider", "model") {
		nameless = fmt.Sprintf("coalesce(%s, %s, %s, %s) IS NULL", n.value("operation_id"), n.value("route"), n.value("provider"), n.value("model"))
	}
	signs := untimed + " AND " + nameless
	if n.has("started_at", "ended_at") && n.evidenceFor == "" {
		signs += fmt.Sprintf(" OR start IS NULL AND %s IS DISTINCT FROM 'evidence' AND (%s OR %s OR %t OR %s)", n.value("event"),
			untimed, nameless, n.has("status_code", "outcome"), among("lower("+n.reading("u_", "started_at")+")", summaryWords))
	}
	return sql + " OR NOT stated AND failure_word IS NULL AND (" + signs + ")"
}
