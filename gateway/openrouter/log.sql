-- OpenRouter's activity export: one row for a generation. The calls that failed before it are not listed.
SELECT COLUMNS('^__'),
    generation_id AS operation_id,
    generation_id AS provider_request_id,
    provider_name AS provider,
    model_permaslug AS model,
    created_at AS started_at,
    generation_time_ms AS latency_ms,
    unless_zero(time_to_first_token_ms) AS ttft_ms,
    CASE WHEN TRY_CAST(cancelled AS BOOLEAN) THEN 'cancelled' END AS outcome,
    coalesce(nullif(finish_reason_normalized, ''), finish_reason_raw) AS finish_reason,
    tokens_prompt AS input_tokens,
    tokens_completion AS output_tokens,
    tokens_cached AS cached_input_tokens,
    tokens_reasoning AS reasoning_tokens,
    -- With the user's own key, the total is only OpenRouter's fee. A free model's 0 is its price.
    CASE WHEN to_number(byok_usage_inference) > 0 THEN (to_number(byok_usage_inference) + coalesce(to_number(cost_total), 0))::VARCHAR
        WHEN variant = 'free' OR suffix(model_permaslug, ':free') THEN cost_total
        ELSE unless_zero(cost_total) END AS cost_usd,
    streamed AS stream,
    'request' AS covers,
    app_name AS application,
    source."user" AS end_user,
    unless_call(created_at, model_permaslug) AS problem
FROM source
