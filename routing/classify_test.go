package routing

import (
	"slices"
	"strings"
	"testing"
)

func TestClassifyPutsCodesBeforeTheStatus(t *testing.T) {
	for _, c := range []struct {
		status             int
		errorType, message string
		want               Class
	}{
		{429, "insufficient_quota", "", Auth},
		{429, "RateLimitError", "You exceeded your current quota, please check your plan", Auth},
		{429, "RESOURCE_EXHAUSTED", "You exceeded your current quota. quotaId: RequestsPerMinute", RateLimit},
		{429, "RESOURCE_EXHAUSTED", "quotaId: RequestsPerMinute, quotaId: RequestsPerDay", Auth},
		{429, "RESOURCE_EXHAUSTED", "Resource exhausted. Please try again later.", Overload},
		{429, "rate_limit_exceeded", "Request too large for this model", Incompatible},
		{429, "ThrottlingException", "Too many input tokens", RateLimit},
		{429, "ModelNotReadyException", "", Overload},
		{400, "ServiceQuotaExceededException", "", RateLimit},
		{400, "invalid_request_error", "Your credit balance is too low", Auth},
		{400, "invalid_request_error", "prompt is too long: 250000 tokens", Incompatible},
		{400, "INVALID_ARGUMENT", "API key not valid", Auth},
		{400, "content_filter", "", Refusal},
		{400, "invalid_request_error", "timeout must be a number", InvalidRequest},
		{404, "invalid_request_error", "", Auth},
		{500, "InternalServerError", `{"type":"overloaded_error"}`, Overload},
		{500, "InternalServerError", "Connection error.", Transport},
		{502, "InternalServerError", "", Transport},
		{200, "overloaded_error", "", Overload},
		{424, "ModelStreamErrorException", "", Transport},
		{0, "openai.APIConnectionError", "", Transport},
		{0, "", "read: connection reset by peer", Ambiguous},
		{0, "error", "Error code: 529 - {}", Overload},
		{0, "RouterRateLimitError", "", Skipped},
		{498, "", "", Overload},
		{429, "NoCapacity", "", Overload},
		{429, "RateLimitError", "Service tier capacity exceeded for this model.", Overload},
		{520, "", "", Overload},
		{521, "InternalServerError", "", Transport},
		{522, "", "Connection timed out", Transport},
		{524, "InternalServerError", "", Timeout},
		{400, "BadRequestError", `{"code":"tool_use_failed"}`, Validation},
		{400, "json_validate_failed invalid_request_error", "", Validation},
		{400, "model_decommissioned invalid_request_error", "", Auth},
		{400, "ExpiredTokenException", "", Auth},
		{403, "PermissionDeniedError", `Your input was flagged for "violence"`, Refusal},
		{400, "invalid_request_error", "Content Exists Risk", Refusal},
		{400, "invalid_prompt", "Invalid prompt: your prompt was flagged", Refusal},
		{404, "NotFoundError", "No endpoints found that support image input", Incompatible},
		{400, "invalid_request_error", "input length and max_tokens exceed context limit: 9 + 9 > 10", Incompatible},
		{400, "exceed_context_size_error", "", Incompatible},
		{400, "BadRequestError", "The prompt is longer than the maximum model length of 10", Incompatible},
		{400, "", "This model's maximum prompt length is 10", Incompatible},
		{429, "ProxyRateLimitError", "", Skipped},
		{499, "request_cancelled", "", Cancelled},
		{413, "", "", Incompatible},
		{418, "", "", Ambiguous},
	} {
		if got := (*Classifier)(nil).Classify(Signal{Status: c.status, ErrorType: c.errorType, Message: c.message}); got.Class != c.want {
			t.Errorf("%d %s %q is %v by %q, want %v", c.status, c.errorType, c.message, got.Class, got.Rule, c.want)
		}
	}
}

func TestClassifyJudgesAnswersAndTimeouts(t *testing.T) {
	for signal, want := range map[Signal]Verdict{
		{Status: 200, FinishReason: "MAX_TOKENS"}:              {Class: Accepted, Truncated: true},
		{Status: 200, FinishReason: "SAFETY"}:                  {Class: Refusal},
		{Status: 200, FinishReason: "MALFORMED_FUNCTION_CALL"}: {Class: Validation},
		{Status: 200, Validation: ValidationFailed}:            {Class: Validation},
		{Status: 408, ErrorType: "Timeout"}:                    {Class: Timeout, Cut: true},
		{ErrorType: "APITimeoutError"}:                         {Class: Timeout, Cut: true},
		{Status: 504, ErrorType: "request_timed_out"}:          {Class: Timeout, Cut: true},
		{FinishReason: "insufficient_system_resource"}:         {Class: Overload},
		{Status: 200, FinishReason: "abort"}:                   {Class: Ambiguous},
		{Status: 200, FinishReason: "timeout"}:                 {Class: Timeout, Cut: true},
		{FinishReason: "content-filter"}:                       {Class: Refusal},
		{FinishReason: "model_length"}:                         {Class: Accepted, Truncated: true},
		{Status: 504}:                                          {Class: Timeout},
		{ErrorType: "DEADLINE_EXCEEDED"}:                       {Class: Timeout},
	} {
		got := (*Classifier)(nil).Classify(signal)
		if got.Rule = ""; got != want {
			t.Errorf("%+v gave %+v, want %+v", signal, got, want)
		}
	}
}

func TestUsersRules(t *testing.T) {
	c, err := ParseRules("rules.yaml", []byte("rules:\n  - {provider: Acme, status: 429, message: Queue is full, class: overload}\n"))
	if err != nil {
		t.Fatal(err)
	}
	for provider, want := range map[string]Class{"acme": Overload, "other": RateLimit} {
		if got := c.Classify(Signal{Provider: provider, Status: 429, Message: "The queue is FULL"}); got.Class != want {
			t.Errorf("from %s: %+v, want %v", provider, got, want)
		}
	}
	for rule, want := range map[string]string{
		"{status: 429}":                "needs a class",
		"{class: overload}":            "would match every call",
		"{status: 42, class: timeout}": "not an HTTP status",
		"{status: 429, class: slow}":   "slow",
	} {
		_, err := ParseRules("rules.yaml", []byte("rules:\n  - "+rule))
		if err == nil || !strings.HasPrefix(err.Error(), "rules.yaml:2") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q on line 2", rule, err, want)
		}
	}
}

// An error is never an answer, and its rule is one of ours, so that no prompt can reach a store through it.
func FuzzClassify(f *testing.F) {
	f.Add(429, "RateLimitError", "Error code: 429 - you exceeded your current quota")
	f.Add(0, "", "timed out")
	f.Fuzz(func(t *testing.T, status int, errorType, message string) {
		v := (*Classifier)(nil).Classify(Signal{Status: status, ErrorType: errorType, Message: message})
		if (status >= 300 || message != "") && v.Class == Accepted {
			t.Errorf("accepted by %q", v.Rule)
		}
		kind, text, _ := strings.Cut(v.Rule, " ")
		ours := func(r errorRule) bool { return slices.Contains(r.codes, text) || slices.Contains(r.phrases, text) }
		if (kind == "code" || kind == "text") && !slices.ContainsFunc(errorRules, ours) {
			t.Errorf("the rule %q quotes the error", v.Rule)
		}
	})
}
