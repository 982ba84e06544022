package routing

import "strings"

// vagueStatuses say nothing of the cause: none at all, the 200 of a stream
// that broke, and the 500 that gateways give to any exception.
var vagueStatuses = []int{0, 200, 500}

// errorRules are tried in order, from the most specific evidence to the least.
// Everything is in lower case.
var errorRules = []errorRule{
	// The gateway refused by itself.
	{
		class: Skipped,
		codes: strings.Fields(`routerratelimiterror routerratelimiterrorbasic budgetexceedederror
			no_healthy_upstream gateway_rejected proxyratelimiterror`),
		phrases: []string{
			"no deployments available", "no healthy deployments", "budget has been exceeded", "max parallel request limit reached",
			"request dropped: queue is full",
		},
	},

	// A 429 or 400 that is really an empty account. Gemini words its
	// per-minute limit as OpenAI words a lack of credit, so it goes first.
	{class: Auth, phrases: []string{"perday"}, also: []string{"quota"}},
	{class: RateLimit, phrases: []string{"perminute"}, also: []string{"quota"}},
	{class: RateLimit, phrases: []string{"exceeded your current quota"}, also: []string{"gemini", "vertex", "google"}},
	{class: RateLimit, codes: []string{"resource_exhausted"}, also: []string{"quota"}},
	{
		class: Auth,
		codes: strings.Fields(`insufficient_quota credit_balance_exhausted billing_error billing_hard_limit_reached
			invalid_api_key model_not_found deploymentnotfound model_decommissioned
			expiredtokenexception unrecognizedclientexception invalidsignatureexception`),
		phrases: []string{
			"exceeded your current quota", "credit balance is too low", "api usage limits", "spend limit",
			"api key not valid", "incorrect api key", "insufficient balance", "insufficient credits",
		},
	},

	// Bedrock's names go before any text: its throttling says "too many tokens".
	{class: RateLimit, codes: strings.Fields("throttlingexception servicequotaexceededexception")},
	{class: Overload, codes: strings.Fields("modelnotreadyexception overloaded_error server_is_overloaded")},
	// The provider is out of capacity, though it may say 429.
	{
		class:   Overload,
		codes:   strings.Fields("capacity_exceeded service_tier_capacity_exceeded nocapacity engine_overloaded_error"),
		phrases: []string{"experiencing high demand", "service tier capacity exceeded"},
	},
	{class: Overload, phrases: []string{"resource exhausted"}, also: []string{"try again later"}},

	{
		class: Incompatible,
		codes: strings.Fields(`context_length_exceeded request_too_large unsupported_parameter unsupported_value
			contextwindowexceedederror unsupportedparamserror exceed_context_size_error`),
		phrases: []string{
			"maximum context length", "prompt is too long", "input is too long", "too many input tokens",
			"exceeds the maximum number of tokens", "exceeds the context window", "request too large",
			"exceed context limit", "available context size", "maximum model length", "maximum prompt length",
			"model's context length", "reduce the length of the messages", "context window exceeds limit",
			"exceeded model token limit", "range of input length", "but model only supports up to", "no endpoints found that support",
		},
	},
	{
		class: Refusal,
		codes: strings.Fields(`content_filter contentfiltered responsibleaipolicyviolation content_policy_violation
			image_content_policy_violation moderation_blocked bio_policy contentpolicyviolationerror contentfilterfinishreasonerror`),
		phrases: []string{"content filtering policy", "content management policy", "input was flagged", "prompt was flagged", "content exists risk"},
	},
	{
		class:   Validation,
		codes:   strings.Fields("jsonschemavalidationerror lengthfinishreasonerror tool_use_failed json_validate_failed"),
		phrases: []string{"failed_generation"},
	},
	{class: Ambiguous, codes: strings.Fields("invalid_prompt conflict_error conflictexception modelerrorexception apiresponsevalidationerror")},

	// Whose timeout it was. LiteLLM writes 408 for its own, under the name Timeout.
	{class: Timeout, provider: true, codes: strings.Fields("timeout_error modeltimeoutexception deadline_exceeded")},
	{class: Transport, codes: strings.Fields("connecttimeout connecttimeouterror econnrefused enotfound modelstreamerrorexception")},
	// Bifrost writes 504 for its own.
	{class: Timeout, cut: true, codes: []string{"request_timed_out"}, phrases: []string{"request timed out (default is"}},
	{class: Timeout, statuses: []int{504}, codes: []string{"timeout"}},
	{class: Timeout, cut: true, codes: strings.Fields(`timeout apitimeouterror apiconnectiontimeouterror readtimeout readtimeouterror
		timeouterror etimedout caller_timeout`)},
	{class: Cancelled, codes: strings.Fields("cancellederror aborterror apiuseraborterror client_disconnected request_cancelled")},

	// A connection lost after sending: the call may have run and been billed.
	{class: Ambiguous, codes: strings.Fields("econnreset remoteprotocolerror connectionreseterror")},
	{class: Ambiguous, statuses: vagueStatuses, phrases: []string{"connection reset", "server disconnected", "unexpected eof", "broken pipe", "incomplete chunked read"}},
	{class: Transport, statuses: vagueStatuses, phrases: []string{"connection error", "connection refused", "no such host", "name resolution", "tls handshake"}},
	{class: Transport, phrases: []string{"network error occurred while connecting", "cannot connect to api"}},
	{class: Timeout, cut: true, statuses: []int{0}, phrases: []string{"timed out", "deadline exceeded"}},

	// General codes and exception names. SDKs call every 5xx an internal server error.
	{class: RateLimit, codes: strings.Fields("rate_limit_exceeded rate_limit_error slow_down resource_exhausted resourceexhausted ratelimiterror rate_limit")},
	{class: Auth, codes: strings.Fields(`authentication_error permission_error not_found_error unauthenticated permission_denied not_found
		failed_precondition accessdeniedexception resourcenotfoundexception authenticationerror permissiondeniederror notfounderror`)},
	{class: Transport, codes: strings.Fields("apiconnectionerror badgatewayerror connectionerror connecterror upstream_failure")},
	{class: Transport, statuses: []int{502, 521, 522, 523, 525, 526, 530}, codes: strings.Fields("internalservererror server_error")},
	{class: Timeout, statuses: []int{504, 524}, codes: strings.Fields("internalservererror server_error")},
	{class: Overload, codes: strings.Fields(`server_error internal unavailable internalserverexception serviceunavailableexception
		internalservererror serviceunavailableerror overloadederror`)},
	{class: Overload, statuses: vagueStatuses, codes: []string{"api_error"}, phrases: []string{"overloaded", "service unavailable"}},
	{class: RateLimit, statuses: []int{0, 200}, phrases: []string{"rate limit", "too many requests"}},
	// OpenAI gives invalid_request_error to its 401 and 404 too, where the status knows better.
	{class: InvalidRequest, statuses: []int{0, 200, 400, 422}, codes: strings.Fields(`invalid_request_error invalid_argument invalid_image
		validationexception badrequesterror unprocessableentityerror`)},
}

// statusClasses is the last resort, for errors with no known code or text.
// 498 is Groq's lack of flex capacity. Cloudflare, in front of many providers, writes 520 to 526 and 530.
var statusClasses = map[int]Class{
	400: InvalidRequest, 422: InvalidRequest,
	401: Auth, 402: Auth, 403: Auth, 404: Auth,
	408: Timeout, 504: Timeout, 524: Timeout,
	413: Incompatible,
	429: RateLimit,
	498: Overload, 500: Overload, 503: Overload, 520: Overload, 529: Overload,
	502: Transport, 521: Transport, 522: Transport, 523: Transport, 525: Transport, 526: Transport, 530: Transport,
	409: Ambiguous, 424: Ambiguous, 499: Ambiguous,
}

// truncatedFinishes end an answer at its token limit.
var truncatedFinishes = []string{"length", "max_tokens", "max_output_tokens", "model_length"}

// finishClasses are the finish reasons that make a 200 a failure.
var finishClasses = map[string]Class{
	"content_filter": Refusal, "content_filtered": Refusal, "refusal": Refusal, "guardrail_intervened": Refusal,
	"safety": Refusal, "recitation": Refusal, "blocklist": Refusal, "prohibited_content": Refusal, "spii": Refusal,
	"image_safety": Refusal, "image_prohibited_content": Refusal, "image_recitation": Refusal,
	"model_armor": Refusal, "jailbreak": Refusal, "content-filter": Refusal, "error_toxic": Refusal,

	"insufficient_system_resource": Overload,

	"malformed_function_call": Validation, "unexpected_tool_call": Validation, "too_many_tool_calls": Validation,
	"no_image": Validation, "malformed_model_output": Validation, "malformed_tool_use": Validation,

	"model_context_window_exceeded": Incompatible, "language": Incompatible,

	"other": Ambiguous, "image_other": Ambiguous, "finish_reason_unspecified": Ambiguous, "error": Ambiguous,

	// Inference servers and proxies end a call that broke off with these. It had been sent, and may be billed.
	"abort": Ambiguous, "aborted": Ambiguous, "failed": Ambiguous, "failure": Ambiguous, "interrupted": Ambiguous,
	"network_error": Ambiguous, "connection_error": Ambiguous,
	"timeout": Timeout, "timed_out": Timeout,
	"cancelled": Cancelled, "canceled": Cancelled,
}
