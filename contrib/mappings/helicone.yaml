# Rows from Helicone's request query API. Its negative statuses are a timeout, pending, cancelled and a threat.
version: 1
columns:
  operation_id: request_id
  started_at: request_created_at
  latency_ms: delay_ms
  model: request_model
  input_tokens: prompt_tokens
  output_tokens: completion_tokens
  cost_usd: costUSD
expressions:
  provider: lower(provider)
  status_code: CASE WHEN response_status > 0 THEN response_status END
  outcome: CASE response_status WHEN -1 THEN 'timeout' WHEN -3 THEN 'cancelled' WHEN -4 THEN 'refusal' END
constants:
  covers: request
where: response_status <> -2
