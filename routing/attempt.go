package routing

import "time"

// The values of [Attempt.Event].
const (
	EventAttempt = "attempt" // one call to a provider; also what an empty Event means
	EventRequest = "request" // a whole request, from arrival to answer or failure
)

// The values of [Attempt.Validation]. An empty value means that nothing checked the answer.
const (
	ValidationPassed = "passed"
	ValidationFailed = "failed"
)

// Attempt is one row of the native log, and encodes to it as JSON.
//
// A nil pointer is unknown, which differs from zero: a timed-out call has
// unknown tokens, a free one costs zero. Fields for which zero is not a legal
// value are plain, and unknown when zero. There is no field for prompts,
// outputs or error messages, so a log cannot leak them.
type Attempt struct {
	Event             string `json:"event,omitempty"`
	OperationID       string `json:"operation_id,omitempty"` // links the attempts of one request
	Attempt           int    `json:"attempt,omitempty"`      // 1-based order within the request
	AttemptID         string `json:"attempt_id,omitempty"`
	ProviderRequestID string `json:"provider_request_id,omitempty"`
	Workload          string `json:"workload,omitempty"`
	SessionID         string `json:"session_id,omitempty"` // the conversation; it never links requests into one
	EndUser           string `json:"end_user,omitempty"`   // a pseudonym of who was served

	StartedAt time.Time `json:"started_at"`
	LatencyMS float64   `json:"latency_ms"`
	TTFTMS    *float64  `json:"ttft_ms,omitempty"`
	TimeoutMS *float64  `json:"timeout_ms,omitempty"`

	Route    string `json:"route,omitempty"`
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty"`
	Region   string `json:"region,omitempty"`

	Outcome      Class    `json:"outcome"`
	StatusCode   int      `json:"status_code,omitempty"` // 0 on a timeout means that the caller cut it
	ErrorType    string   `json:"error_type,omitempty"`
	FinishReason string   `json:"finish_reason,omitempty"`
	RetryAfterMS *float64 `json:"retry_after_ms,omitempty"`

	InputTokens       *int     `json:"input_tokens,omitempty"`  // includes cached and cache-write tokens
	OutputTokens      *int     `json:"output_tokens,omitempty"` // includes reasoning tokens
	CachedInputTokens *int     `json:"cached_input_tokens,omitempty"`
	CacheWriteTokens  *int     `json:"cache_write_tokens,omitempty"`
	ReasoningTokens   *int     `json:"reasoning_tokens,omitempty"`
	CostUSD           *float64 `json:"cost_usd,omitempty"`

	CacheWrite1hTokens *int   `json:"cache_write_1h_tokens,omitempty"` // the part of the cache writes that is kept for an hour
	ServiceTier        string `json:"service_tier,omitempty"`          // as the provider names it: batch, flex, priority

	Kind         *Kind    `json:"kind,omitempty"`
	Trigger      *Class   `json:"trigger,omitempty"` // the failure that caused a retry or fallback
	BackoffMS    *float64 `json:"backoff_ms,omitempty"`
	BreakerState string   `json:"breaker_state,omitempty"`

	Validation       string `json:"validation,omitempty"`
	ValidationReason string `json:"validation_reason,omitempty"` // a short code, never the answer's text

	Stream           bool     `json:"stream,omitempty"`
	CacheHit         bool     `json:"cache_hit,omitempty"`
	DeadlineMS       *float64 `json:"deadline_ms,omitempty"`
	Instance         string   `json:"instance,omitempty"`
	SampleRate       float64  `json:"sample_rate,omitempty"`       // the chance that the request was logged; 0 means 1
	UpstreamAttempts int      `json:"upstream_attempts,omitempty"` // calls folded into this row; 0 means 1

	Organization  string   `json:"organization,omitempty"`
	Workspace     string   `json:"workspace,omitempty"`
	Environment   string   `json:"environment,omitempty"`
	Application   string   `json:"application,omitempty"`
	PolicyVersion string   `json:"policy_version,omitempty"`
	QualityScore  *float64 `json:"quality_score,omitempty"`
}
