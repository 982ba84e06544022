//go:build sources

package sourcetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/internal/testkit"
)

// The columns and engines are those that Langfuse 3 and the Collector's exporter create, less some that hold nothing of use.
const (
	observationColumns = `id String, trace_id String, project_id String, type LowCardinality(String), parent_observation_id Nullable(String),
		start_time DateTime64(3), end_time Nullable(DateTime64(3)), name String, metadata Map(LowCardinality(String), String), level LowCardinality(String),
		status_message Nullable(String), input Nullable(String), output Nullable(String), provided_model_name Nullable(String),
		model_parameters Nullable(String), usage_details Map(LowCardinality(String), UInt64), cost_details Map(LowCardinality(String), Decimal64(12)),
		total_cost Nullable(Decimal64(12)), completion_start_time Nullable(DateTime64(3)), event_ts DateTime64(3), is_deleted UInt8`
	observationEngine = "ReplacingMergeTree(event_ts, is_deleted) PARTITION BY toYYYYMM(start_time) ORDER BY (project_id, type, toDate(start_time), id)"
	spanColumns       = `Timestamp DateTime64(9), TraceId String, SpanId String, ParentSpanId String, SpanName LowCardinality(String),
		SpanKind LowCardinality(String), ServiceName LowCardinality(String), ResourceAttributes %[1]s, SpanAttributes %[1]s, Duration UInt64,
		StatusCode LowCardinality(String), StatusMessage String, Events Nested (Timestamp DateTime64(9), Name LowCardinality(String), Attributes %[1]s)`
	spanEngine    = "MergeTree PARTITION BY toDate(Timestamp) ORDER BY (ServiceName, SpanName, toDateTime(Timestamp))"
	attributesMap = "Map(LowCardinality(String), String)"
)

// sentPrompt is what the fixtures hold as an input. Their error messages quote it too, and those are needed.
const sentPrompt = `":"Dear SECRET`

func TestSourcesClickHouseReadsLangfuse(t *testing.T) {
	const fixture = "../../gateway/langfuse/testdata/langfuse.json"
	var page struct{ Data []jsonRow }
	testkit.ReadJSON(t, fixture, &page)
	c := startCluster(t, false)
	insert := c.create(t, "observations", observationColumns, observationEngine)
	testkit.Must(c.Exec(0, "SYSTEM STOP MERGES observations"))
	for _, o := range page.Data {
		begun := jsonRow{
			"id": o["id"], "trace_id": o["traceId"], "parent_observation_id": o["parentObservationId"], "type": o["type"], "start_time": o["startTime"],
			"level": "DEFAULT", "input": "the input", "provided_model_name": o["model"], "model_parameters": `{"system": "the input"}`, "event_ts": o["startTime"],
		}
		ended := maps.Clone(begun)
		maps.Copy(ended, jsonRow{
			"end_time": o["endTime"], "event_ts": o["endTime"], "level": o["level"], "status_message": o["statusMessage"],
			"completion_start_time": o["completionStartTime"], "usage_details": o["usageDetails"], "cost_details": o["costDetails"],
		})
		insert(begun)
		insert(ended)
	}
	insert(jsonRow{"id": "gone", "trace_id": "u", "type": "GENERATION", "start_time": "2026-03-24T15:05:00Z", "end_time": "2026-03-24T15:05:01Z", "is_deleted": 1},
		jsonRow{"id": "running", "trace_id": "v", "type": "GENERATION", "start_time": time.Now().Format(time.RFC3339)})
	sameFigures(t, result(t, "analyze", strings.TrimSuffix(c.url(""), "?table=")), result(t, "analyze", fixture))
	c.wantNoneSent(t, "the input")
}

func spanRows(t *testing.T) (rows []jsonRow) {
	t.Helper()
	for line := range bytes.Lines(testkit.Must(os.ReadFile("../../gateway/otel/testdata/otel-clickhouse.jsonl"))) {
		var row jsonRow
		testkit.Check(t, json.Unmarshal(line, &row))
		row["Timestamp"] = strings.Replace(row["Timestamp"].(string), " ", "T", 1) + "Z"
		rows = append(rows, row)
	}
	return rows
}

func TestSourcesClickHouseReadsTheCollectorsTraces(t *testing.T) {
	want := result(t, "analyze", "../../gateway/otel/testdata/otel.jsonl")
	rows := append(spanRows(t), jsonRow{"Timestamp": "2026-03-24T15:04:00Z", "TraceId": "no model in this trace", "SpanId": "01"})
	t.Run("current", func(t *testing.T) {
		c := startCluster(t, false)
		for name, sqlType := range map[string]string{"otel_traces": attributesMap, "as_json": "JSON"} {
			c.create(t, name, fmt.Sprintf(spanColumns, sqlType), spanEngine)(rows...)
			sameFigures(t, result(t, "analyze", c.url(name)), want)
		}
		c.wantNoneSent(t, strings.ReplaceAll(sentPrompt, `"`, `""`), "host.ip", "no model in this trace")
	})
	t.Run("two shards of 18.16, with attributes as text", func(t *testing.T) {
		c := startCluster(t, true)
		for _, row := range rows {
			for _, name := range []string{"SpanAttributes", "ResourceAttributes"} {
				row[name] = string(testkit.Must(json.Marshal(row[name])))
			}
		}
		columns := strings.NewReplacer("DateTime64(9)", "String", "LowCardinality(String)", "String").Replace(fmt.Sprintf(spanColumns, "String"))
		c.create(t, "otel_traces", columns, "MergeTree ORDER BY Timestamp")(rows...)
		sameFigures(t, result(t, "analyze", c.url("otel_traces")), want)
		c.wantNoneSent(t, strings.ReplaceAll(sentPrompt, `"`, `""`), "host.ip", "no model in this trace")
	})
}

func TestSourcesClickHouseReadsASpansEventsInUTC(t *testing.T) {
	c := startCluster(t, false)
	span := func(id, event string, attributes jsonRow) jsonRow {
		return jsonRow{
			"Timestamp": "2026-03-24T15:04:00Z", "TraceId": id, "SpanId": id, "Duration": 2e9, "SpanAttributes": jsonRow{"gen_ai.request.model": "small"},
			"Events.Name": []string{"gen_ai.content.prompt", event}, "Events.Timestamp": []string{"2026-03-24T15:04:00Z", "2026-03-24T15:04:00.25Z"},
			"Events.Attributes": []jsonRow{{"gen_ai.prompt": chPrompt}, attributes},
		}
	}
	c.create(t, "otel_traces", fmt.Sprintf(spanColumns, attributesMap), spanEngine)(
		span("a", "First Token Stream Event", jsonRow{}), span("b", "exception", jsonRow{"exception.type": "RateLimitError", "exception.stacktrace": chPrompt}))
	total := result(t, "analyze", c.url("otel_traces"))["total"].(jsonRow)
	if ttft, failures := valueOf(total, "ttft_p50_ms"), total["failures"].(jsonRow); ttft != 250 || failures["rate_limit"] != 1.0 {
		t.Errorf("first token after %v ms and failures %v, want 250 and one rate limit", ttft, failures)
	}
	c.wantNoneSent(t, chPrompt)
}

// Each trace has a request's span, a query, and one call or, after a failure, two.
const manySpans = `INSERT INTO otel_traces (Timestamp, TraceId, SpanId, ParentSpanId, ServiceName, SpanAttributes, Duration, StatusCode)
	SELECT toDateTime64(1772409600 + number * 2 + if(span = 3, 0.6, span / 100), 3), hex(number), toString(span), if(span = 0, '', '0'), 'shop',
		if(span < 2 OR number % 4 = 0, map('db.statement', 'SELECT'), map('gen_ai.request.model', 'small', 'gen_ai.usage.output_tokens', '9')),
		if(fails, 5e8, (500 + intHash32(number) % 1000) * 1e6), if(fails, 'Error', 'Unset')
	FROM (SELECT number, arrayJoin(range(if(number % 50 = 1, 4, 3))) AS span, number % 50 = 1 AND (span = 2 OR span = 3 AND number % 500 = 1) AS fails FROM numbers(40000))`

func TestSourcesClickHouseSamplesWholeTraces(t *testing.T) {
	c := startCluster(t, false)
	c.create(t, "otel_traces", fmt.Sprintf(spanColumns, attributesMap), spanEngine)
	testkit.Must(c.Exec(0, manySpans))
	whole := result(t, "analyze", c.url("otel_traces")+"&max_rows=100000")
	sampled := result(t, "analyze", c.url("otel_traces")+"&max_rows=20000")
	if whole["sample"] != nil || sampled["sample"] == nil {
		t.Fatalf("the samples are %v and %v; only the traces with a call should count towards max_rows", whole["sample"], sampled["sample"])
	}
	want, got := whole["total"].(jsonRow), sampled["total"].(jsonRow)
	testkit.Near(t, "requests", got["requests"].(float64), want["requests"].(float64), 1e-6)
	testkit.Near(t, "attempts", got["attempts"].(float64), want["attempts"].(float64), 1e-6)
	testkit.Near(t, "failure rate", 1-valueOf(got, "accepted_rate"), 1-valueOf(want, "accepted_rate"), 1e-4)
	testkit.Near(t, "p99", valueOf(got, "accepted_latency_p99_ms"), valueOf(want, "accepted_latency_p99_ms"), 0.01)
}
