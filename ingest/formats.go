package ingest

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"slices"
	"strings"
)

//go:embed formats/*.sql
var formatFiles embed.FS

// format is a way of reading a table as attempts.
type format struct {
	name string
	// signs recognise the format: a table has every column of one of these space-separated lists.
	signs []string
	// reads names the columns that the query in formats/<name>.sql finds in its relation,
	// source: all as text, and NULL where the table lacks one.
	reads string
	// build replaces reads and that file. It adds columns to s, and returns the query.
	build func(s *selection) (string, error)
	// optional allows rows without a start time or a latency.
	optional bool
	// calls says which rows are model calls, for a file that has none.
	calls string
	// advice is the step that would make the log show more, for logs that hide attempts.
	advice string
}

// nativeFields leave out the ids that are split into requests: in the native log, only operation_id links rows.
var nativeFields = slices.DeleteFunc(fieldNames(inputFields), func(name string) bool { return name == "trace_id" || name == "call_id" })

// native is hindcast's own log. Its columns keep their types, so Parquet is not parsed twice.
var native = &format{
	name:  "native",
	signs: []string{"started_at latency_ms", "started_at ended_at outcome"},
	build: func(s *selection) (string, error) {
		for _, name := range nativeFields {
			s.addField(name)
		}
		s.watch()
		return "FROM source", nil
	},
	advice: "log one row for each provider call, with the request's operation_id",
}

const firstFailureAdvice = "the LiteLLM proxy logs only the first failure of a request; " +
	"add the callback in contrib/litellm, which logs them all"

var formats = []*format{
	native,
	{
		name:  "litellm-spend",
		signs: []string{"request_id startTime spend"},
		reads: `request_id call_type startTime endTime completionStartTime status model model_group model_id
			custom_llm_provider cache_hit prompt_tokens completion_tokens spend metadata organization_id team_id session_id end_user`,
		optional: true,
		advice: "SpendLogs keep only the last call of each request; export LiteLLM's logging payloads instead, " +
			"with the callback in contrib/litellm",
	},
	{
		name:  "litellm",
		signs: []string{"startTime endTime response_cost", "startTime endTime model_group status"},
		reads: `id litellm_call_id trace_id call_type startTime endTime completionStartTime status stream cache_hit
			model model_group model_id custom_llm_provider prompt_tokens completion_tokens response_cost
			error_information error_str metadata model_parameters response session_id end_user`,
		advice: firstFailureAdvice,
	},
	{
		name:  "otel",
		signs: []string{"resourceSpans", "batches", "name kind attributes", "spans processes"},
		reads: `resourceSpans batches spans processes
			traceId spanId parentSpanId name startTimeUnixNano endTimeUnixNano status attributes events`,
		optional: true,
		calls:    "spans in OTLP JSON (resourceSpans, scopeSpans, attributes as a list) or Jaeger's JSON, with gen_ai.* or OpenInference attributes",
		advice:   "a model span hides the SDK's own retries; turn on OpenTelemetry's HTTP client instrumentation to trace each one",
	},
	{
		name:  "langfuse",
		signs: []string{"trace_id type start_time level", "trace_id type start_time usage_details"},
		reads: `id trace_id parent_observation_id type start_time end_time completion_start_time level status_message
			model provided_model_name usage_details cost_details total_cost calculated_total_cost
			prompt_tokens completion_tokens input_usage output_usage environment model_parameters session_id user_id`,
		optional: true,
		calls:    "observations of type GENERATION or EMBEDDING",
		advice:   "a Langfuse generation hides the SDK's own retries; set the SDK's max_retries to 0 and retry in your own code",
	},
	{
		name:  "envoy",
		signs: []string{"start_time duration response_code"},
		reads: `start_time duration response_code response_flags method x-request-id request_id upstream_cluster
			access_log_type upstream_request_attempt_count gen_ai.provider.name genai_backend_name
			gen_ai.request.model genai_model_name gen_ai.response.model gen_ai.usage.input_tokens genai_tokens_input
			gen_ai.usage.output_tokens genai_tokens_output token_latency_ttft mcp.method.name
			gen_ai.request.model_override genai_model_name_override gen_ai.usage.cache_read.input_tokens
			gen_ai.usage.cached_input_tokens gen_ai.usage.cache_creation.input_tokens session.id user.id x-envoy-origin-path`,
		calls:  "POST requests",
		advice: "Envoy's default access log has one line for a request; add one of type Upstream, as in contrib/envoy",
	},
	{
		name:  "bifrost",
		signs: []string{"timestamp provider fallback_index", "timestamp provider number_of_retries"},
		reads: `id parent_request_id timestamp provider model fallback_index number_of_retries latency cost token_usage
			prompt_tokens completion_tokens status stop_reason stream error_details cache_debug
			cached_read_tokens object_type object service_tier params session_id user_id customer_id`,
		optional: true,
		advice:   "Bifrost counts a route's retries but does not time them; set max_retries to 0 and list the route again as a fallback",
	},
	{
		name:  "portkey",
		signs: []string{"created_at response_time ai_model", "created_at response_time ai_org"},
		reads: `id trace_id created_at ai_org ai_provider ai_model req_units request_tokens res_units response_tokens cost
			response_time response_status_code status_code response retry_success_count cache_status metadata`,
		advice: "Portkey folds a target's retries into one row; list the target again as a fallback instead of retrying it",
	},
	{
		name:  "openrouter",
		signs: []string{"generation_id created_at model_permaslug"},
		reads: `generation_id created_at provider_name model_permaslug variant generation_time_ms time_to_first_token_ms cancelled streamed
			finish_reason_normalized finish_reason_raw tokens_prompt tokens_completion tokens_cached tokens_reasoning
			cost_total byok_usage_inference app_name user`,
		optional: true,
		advice:   "OpenRouter's export leaves out failed calls and fallbacks; log each call in your own code, or trace it with OpenTelemetry",
	},
	{
		name:     "llmperf",
		signs:    []string{"end_to_end_latency_s"},
		reads:    "error_code error_msg ttft_s end_to_end_latency_s number_input_tokens number_output_tokens",
		optional: true,
	},
}

// query adds the columns that the format needs to s, and returns SQL over that relation whose columns are native fields.
func (f *format) query(s *selection) (string, error) {
	if f.build != nil {
		return f.build(s)
	}
	for name := range strings.FieldsSeq(f.reads) {
		s.add(s.text(name), name)
	}
	query, err := formatFiles.ReadFile("formats/" + f.name + ".sql")
	return string(query), err
}

func (f *format) fits(t *table) bool {
	return slices.ContainsFunc(f.signs, func(sign string) bool { return len(t.lacks(sign)) == 0 })
}

// lacks returns those of the space-separated columns that the table does not have.
func (t *table) lacks(names string) []string { return slices.DeleteFunc(strings.Fields(names), t.has) }

// Formats lists the names that [Options.From] takes.
func Formats() []string {
	names := make([]string, len(formats))
	for i, f := range formats {
		names[i] = f.name
	}
	return names
}

func formatNamed(name string) (*format, error) {
	i := slices.Index(Formats(), strings.ToLower(name))
	if i < 0 {
		return nil, fmt.Errorf("unknown format %q; use one of %s", name, strings.Join(Formats(), ", "))
	}
	return formats[i], nil
}

// endingFields can show that a call failed.
var endingFields = []string{"outcome", "status_code", "error_type", "error_message"}

// recognizeFormat returns the format of t, or says what t lacks.
func recognizeFormat(t *table) (*format, error) {
	i := slices.IndexFunc(formats, func(f *format) bool { return f.fits(t) })
	if i >= 0 && (formats[i] != native || slices.ContainsFunc(endingFields, t.has)) {
		return formats[i], nil
	}
	guesses := guessColumns(t)
	timeless := t.has("latency_ms") && guesses["started_at"] == "" && guesses["ended_at"] == "" // a benchmark run
	// Read as the native log, a table with its failures under another name would show none.
	foreign := cmp.Or(guesses["outcome"], guesses["status_code"], guesses["error_type"], guesses["error_message"])
	if slices.ContainsFunc(endingFields, t.has) {
		foreign = ""
	}
	lacking := "not a log in a known format"
	switch {
	case (i >= 0 || timeless) && foreign == "":
		return native, nil
	case i >= 0 || timeless:
		lacking = fmt.Sprintf("it has no outcome or status_code, but its column %q seems to say how calls ended", foreign)
	case t.has("results_end_to_end_latency_s_mean"):
		return nil, errors.New("this LLMPerf summary has no single calls; give the run's individual responses file")
	case guesses["latency_ms"] == "" && guesses["ended_at"] == "":
		lacking += ", and no column looks like a latency or an end time"
	}
	return nil, fmt.Errorf("%s\nIts columns: %s\nTo read it, save this as mapping.yaml, check it, and add --map mapping.yaml:\n\n%s",
		lacking, t.columnList(), starterMapping(guesses))
}
