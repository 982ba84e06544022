package ingest

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The years in which a time is believed. Outside them it is a duration, a spreadsheet's day number or a typo.
const plausibleTime = "BETWEEN TIMESTAMP '1974-01-01' AND TIMESTAMP '2200-01-01'"

var (
	integerType = regexp.MustCompile(`^U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?$`)
	realType    = regexp.MustCompile(`^(DOUBLE|FLOAT|DECIMAL\(\d+,\d+\))$`)
)

// convert returns SQL that reads the field's column, of type from, or gives NULL.
func (n normalizer) convert(f field, from string) string {
	raw := Ident(f.name)
	text := asText(raw, from)
	number := integerType.MatchString(from) || realType.MatchString(from)
	switch {
	case f.sqlType == "VARCHAR":
		return n.text(f, n.unescaped(text))
	case f.sqlType == "TIMESTAMP" && from == "TIMESTAMP WITH TIME ZONE":
		return "make_timestamp(epoch_us(" + raw + "))"
	case f.sqlType == "TIMESTAMP" && strings.HasPrefix(from, "TIMESTAMP"):
		return raw + "::TIMESTAMP"
	case f.sqlType == "TIMESTAMP" && number:
		return "unix_time(" + raw + "::DOUBLE)"
	case f.sqlType == "TIMESTAMP":
		return "to_time(" + text + ")"
	case f.sqlType == "BOOLEAN":
		return fmt.Sprintf("coalesce(TRY_CAST(%s AS BOOLEAN), to_flag(%s))", raw, text)
	case enums[f.sqlType] != nil:
		return fmt.Sprintf("coalesce(TRY_CAST(%s AS %s), CASE WHEN %[1]s IS NOT NULL THEN TRY_CAST(%[3]s AS %[2]s) END)",
			text, f.sqlType, respelled(f, text))
	case number:
		return raw
	case f.name == "status_code":
		return "to_status(" + text + ")"
	case strings.HasSuffix(f.name, "_ms"):
		return "to_millis(" + text + ")"
	case f.sqlType == "INTEGER":
		return "to_count(" + text + ")"
	}
	return "to_number(" + text + ")"
}

// policyNames are the fields of the native log that are masked only if they are surely keys, since a policy is matched on them.
var policyNames = []string{"workload", "route", "provider", "model", "region", "breaker_state"}

// text returns SQL for a text field. A blank id would join
// strangers into one request, and a blank error would make an answer a failure.
func (n normalizer) text(f field, text string) string {
	// The first test spares most text the search: a longer blank starts with a bracket, or is one word.
	known := fmt.Sprintf("CASE WHEN strlen(%s) > 4 AND NOT (prefix(%[1]s, '(') OR prefix(%[1]s, '<') OR %[1]s = 'undefined') THEN %[1]s WHEN NOT %s THEN %[1]s END", text, among("lower("+text+")", blanks))
	switch isID := strings.HasSuffix(f.name, "_id"); {
	case f.name == "end_user":
		return "pseudonym(" + known + ")"
	case isID || f.code || f.name == "error_message":
		return known
	}
	return "nullif(" + text + ", '')"
}

// vetted returns SQL for a text field without objects, addresses and keys.
func (n normalizer) vetted(f field, text string) string {
	mask := "masked(%s)"
	switch {
	case f.code || f.name == "error_message" || f.name == "end_user":
		return text // stored only through code_only or as a pseudonym, if at all
	case n.native && strings.HasSuffix(f.name, "_id"):
		mask = "masked_id(%s)"
	case n.native && slices.Contains(policyNames, f.name):
		mask = "masked_name(%s)"
	}
	return fmt.Sprintf("CASE WHEN is_object(%s) THEN NULL ELSE "+mask+" END", text, text)
}

// synonyms are other words for the values of an enum.
var synonyms = map[string][][2]string{
	"outcome_class": {
		{"canceled", "cancelled"}, {"rate_limited", "rate_limit"}, {"ratelimit", "rate_limit"}, {"throttled", "rate_limit"},
		{"overloaded", "overload"}, {"timed_out", "timeout"}, {"timedout", "timeout"}, {"time_out", "timeout"},
	},
	"validation_result": {
		{"pass", "passed"}, {"true", "passed"}, {"valid", "passed"}, {"ok", "passed"}, {"1", "passed"},
		{"fail", "failed"}, {"false", "failed"}, {"invalid", "failed"}, {"0", "failed"},
	},
}

// among is SQL's IN. DuckDB would turn a long IN into a join, which is worked out for every row, even inside a CASE.
func among(sql string, words []string) string {
	return "list_contains([" + quoteList(words) + "], " + sql + ")"
}

func respelled(f field, text string) string {
	word := "translate(lower(trim(" + text + ")), ' -', '__')"
	if synonyms[f.sqlType] == nil {
		return word
	}
	sql := "CASE " + word
	for _, pair := range synonyms[f.sqlType] {
		sql += " WHEN " + Quote(pair[0]) + " THEN " + Quote(pair[1])
	}
	return sql + " ELSE " + word + " END"
}

// bound returns SQL that gives a converted value its final type, or NULL if it is out of range.
func (n normalizer) bound(f field, value, from string) string {
	switch f.sqlType {
	case "VARCHAR":
		return n.vetted(f, value)
	case "TIMESTAMP":
		return fmt.Sprintf("CASE WHEN %s %s THEN %[1]s END", value, plausibleTime)
	case "DOUBLE":
		return fmt.Sprintf("CASE WHEN %s BETWEEN %e AND %e THEN %[1]s::DOUBLE END", value, f.min, f.max)
	case "INTEGER":
		whole := ""
		if !integerType.MatchString(from) {
			whole = fmt.Sprintf(" AND %s = trunc(%[1]s)", value)
		}
		if f.name == "status_code" { // 0 is no response and 1 a flag, but an exit code or errno would pass for a success
			whole += " AND " + value + " NOT BETWEEN 2 AND 99"
		}
		return fmt.Sprintf("CASE WHEN %s BETWEEN %.0f AND %.0f%s THEN %[1]s::INTEGER END", value, f.min, f.max, whole)
	}
	return value
}

// expected describes the field's legal values.
func (f field) expected() string {
	switch f.name {
	case "status_code":
		return "an HTTP status"
	case "ended_at":
		return "a time at or after the start"
	}
	switch f.sqlType {
	case "TIMESTAMP":
		return "a time such as 2026-03-04T15:04:05Z, or Unix seconds, ms, µs or ns"
	case "BOOLEAN":
		return "true or false"
	case "INTEGER":
		return fmt.Sprintf("a whole number from %.0f to %.0f", f.min, f.max)
	case "DOUBLE":
		return fmt.Sprintf("a number from %s to %.0f", strconv.FormatFloat(f.min, 'f', -1, 64), f.max)
	}
	return "one of " + strings.Join(enums[f.sqlType], ", ")
}
