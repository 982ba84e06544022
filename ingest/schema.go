package ingest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/routing"
)

// schemaVersion is the version of the store that this release writes and reads.
const schemaVersion = 3

// field is one column of the log view, and how its input is read.
type field struct {
	name     string
	sqlType  string
	min, max float64 // the legal range of a number
	fallback string  // SQL for an unknown value; NULL if empty
	code     bool    // free text that may echo a prompt: kept only if it looks like a code
	// detail is set on a field that is not part of a row's identity. Stores of schema 1 hold hashes made without these.
	detail bool
}

const (
	maxMillis = 1e9 // 11 days; more is a timestamp or nanoseconds in the wrong column
	maxCount  = 2e9
)

func textField(name string) field   { return field{name: name, sqlType: "VARCHAR"} }
func codeField(name string) field   { return field{name: name, sqlType: "VARCHAR", code: true} }
func millisField(name string) field { return field{name: name, sqlType: "DOUBLE", max: maxMillis} }
func countField(name string) field  { return field{name: name, sqlType: "INTEGER", max: maxCount} }

// fields are the stored fields, in the order of the log view.
var fields = []field{
	{name: "event", sqlType: "event_type"},
	textField("operation_id"), countField("attempt"), textField("attempt_id"), textField("provider_request_id"),
	textField("trace_id"), textField("call_id"),
	{name: "workload", sqlType: "VARCHAR", fallback: "'default'"},
	{name: "started_at", sqlType: "TIMESTAMP"},
	millisField("latency_ms"), millisField("ttft_ms"), millisField("timeout_ms"),
	textField("route"), textField("provider"), textField("model"), textField("region"), textField("deployment"),
	{name: "outcome", sqlType: "outcome_class"},
	{name: "status_code", sqlType: "INTEGER", max: 599},
	codeField("error_type"), codeField("finish_reason"), codeField("rule"), millisField("retry_after_ms"),
	countField("input_tokens"), countField("output_tokens"),
	countField("cached_input_tokens"), countField("cache_write_tokens"), countField("reasoning_tokens"),
	{name: "cost_usd", sqlType: "DOUBLE", max: 1e6},
	{name: "kind", sqlType: "attempt_kind"},
	{name: "trigger", sqlType: "outcome_class"},
	millisField("backoff_ms"), textField("breaker_state"),
	{name: "validation", sqlType: "validation_result"},
	codeField("validation_reason"),
	{name: "stream", sqlType: "BOOLEAN"},
	millisField("deadline_ms"), textField("instance"),
	{name: "sample_rate", sqlType: "DOUBLE", min: 1e-9, max: 1, fallback: "1"},
	{name: "upstream_attempts", sqlType: "INTEGER", min: 1, max: 1000, fallback: "1"},
	{name: "covers", sqlType: "coverage", fallback: "CASE WHEN upstream_attempts > 1 THEN 'hop'::coverage ELSE 'attempt'::coverage END"},
	{name: "timing", sqlType: "timing_quality", fallback: "CASE WHEN latency_ms IS NULL THEN 'unknown'::timing_quality " +
		"WHEN upstream_attempts > 1 THEN 'folded'::timing_quality ELSE 'exact'::timing_quality END"},
	textField("organization"), textField("workspace"), textField("environment"), textField("application"), textField("policy_version"),
	{name: "quality_score", sqlType: "DOUBLE", min: -1e9, max: 1e9},
	{name: "session_id", sqlType: "VARCHAR", detail: true}, {name: "end_user", sqlType: "VARCHAR", detail: true},
	{name: "service_tier", sqlType: "VARCHAR", code: true, detail: true},
	{name: "cache_write_1h_tokens", sqlType: "INTEGER", max: maxCount, detail: true},
	{name: "api_host", sqlType: "VARCHAR", detail: true}, {name: "gateway_version", sqlType: "VARCHAR", detail: true},
}

// inputFields are the stored fields and those that are read only to derive them.
var inputFields = append(slices.Clone(fields),
	field{name: "ended_at", sqlType: "TIMESTAMP"},
	field{name: "cache_hit", sqlType: "BOOLEAN"},
	textField("error_message"),
)

func fieldNames(list []field) []string {
	names := make([]string, len(list))
	for i, f := range list {
		names[i] = f.name
	}
	return names
}

// enums are the store's types and their values. The order of classes and kinds
// is routing's, so that enum_code gives the Go constant.
var enums = map[string][]string{
	"event_type":        {routing.EventAttempt, routing.EventRequest, "cache_hit", "rejection", "evidence"},
	"outcome_class":     namesUpTo(routing.Skipped),
	"attempt_kind":      namesUpTo(routing.Hedge),
	"validation_result": {routing.ValidationPassed, routing.ValidationFailed},
	"coverage":          {"attempt", "first_failure", "hop", "request"},
	"timing_quality":    {"exact", "folded", "unknown"},
}

func namesUpTo[T interface {
	~uint8
	fmt.Stringer
}](last T) []string {
	var names []string
	for v := T(0); v <= last; v++ {
		names = append(names, v.String())
	}
	return names
}

// schemaSQL creates an empty store, all or nothing.
func schemaSQL() string {
	var b strings.Builder
	b.WriteString("BEGIN;")
	for name, values := range enums {
		fmt.Fprintf(&b, "CREATE TYPE %s AS ENUM (%s);", name, quoteList(values))
	}
	fmt.Fprintf(&b, `
		CREATE TABLE hindcast AS SELECT %d AS schema_version;
		CREATE TABLE sources (source_id INTEGER, name VARCHAR, format VARCHAR, files INTEGER, rows BIGINT, advice VARCHAR);
		CREATE TABLE rejects (source_id INTEGER, file VARCHAR, line BIGINT, cause VARCHAR);
		CREATE TABLE checks (id VARCHAR, validation validation_result, validation_reason VARCHAR, quality_score DOUBLE);
		CREATE TABLE open_ends (content UBIGINT);
		CREATE SCHEMA parts;`, schemaVersion)
	return b.String() + "CREATE TABLE " + omissionsTable + ";" + viewsSQL(nil, false, "") + "; COMMIT"
}

// checkSchema creates the schema in an empty database, migrates an older one, and refuses a newer one.
func (s *Store) checkSchema(ctx context.Context) error {
	var tables, ours, version int
	if s.path != "" {
		const query = "SELECT count(*), count(*) FILTER (table_name = 'hindcast') FROM duckdb_tables() WHERE database_name = 'store'"
		if err := s.db.QueryRowContext(ctx, query).Scan(&tables, &ours); err != nil {
			return err
		}
	}
	if tables == 0 && !s.readOnly {
		s.empty = true
		_, err := s.db.ExecContext(ctx, schemaSQL())
		return err
	}
	if ours == 0 {
		return fmt.Errorf("%s is a DuckDB database but not a hindcast store; name another with --db", s.path)
	}
	if err := s.db.QueryRowContext(ctx, "SELECT schema_version FROM hindcast").Scan(&version); err != nil {
		return fmt.Errorf("%s: read the schema version: %w", s.path, err)
	}
	if version > schemaVersion {
		return fmt.Errorf("%s has schema version %d and this hindcast reads up to %d; upgrade, or load the logs into a new store",
			s.path, version, schemaVersion)
	}
	if version < schemaVersion {
		return s.migrate(ctx, version)
	}
	return nil
}

// labelPrefix starts the name of each column kept with [Options.Labels].
const labelPrefix = "label_"

// ErrNoField is wrapped by the error of [Store.Column] for a name that the log does not have.
var ErrNoField = errors.New("the log has no field")

// Column returns the quoted column of the log view for a field or a label, as a user would type its name.
func (s *Store) Column(ctx context.Context, name string) (string, error) {
	columns, err := describe(ctx, s.db, "FROM log")
	if err != nil {
		return "", err
	}
	known := slices.Clone(TimeFields)
	for _, c := range columns {
		plain := strings.TrimPrefix(c.name, labelPrefix)
		if fold(plain) == fold(name) || fold(c.name) == fold(name) {
			return Ident(c.name), nil
		}
		if c.sqlType == "VARCHAR" && !strings.HasSuffix(c.name, "_id") || plain != c.name {
			known = append(known, plain)
		}
	}
	return "", fmt.Errorf("%w %q; use one of %s, or keep another column with --label", ErrNoField, name, strings.Join(known, ", "))
}
