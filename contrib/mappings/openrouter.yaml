# OpenRouter's activity CSV. It lists generations only: failed calls and fallbacks are not in it.
version: 1
columns:
  operation_id: generation_id
  started_at: created_at
  latency_ms: generation_time_ms
  ttft_ms: time_to_first_token_ms
  provider: provider_name
  model: model_permaslug
  finish_reason: finish_reason_normalized
  input_tokens: tokens_prompt
  output_tokens: tokens_completion
  cached_input_tokens: tokens_cached
  reasoning_tokens: tokens_reasoning
  cost_usd: cost_total
  stream: streamed
expressions:
  outcome: CASE WHEN cancelled::BOOLEAN THEN 'cancelled' ELSE 'success' END
constants:
  covers: request
