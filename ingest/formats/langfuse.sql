-- Langfuse observations: a generation is one call of an SDK. Those with one parent may be a request's fallbacks.
WITH generations AS MATERIALIZED (
    SELECT *, upper(level) = 'ERROR' AS failed,
        as_struct(usage_details, '"MAP(VARCHAR, DOUBLE)"') AS usage,
        millis_between(to_time(start_time), to_time(completion_start_time)) AS first_token
    FROM source
    WHERE upper(type) = 'GENERATION' OR __empty
)
SELECT COLUMNS('^__'),
    trace_id || coalesce('/' || nullif(parent_observation_id, ''), '') AS trace_id,
    trace_id || '/' || id AS attempt_id,
    coalesce(nullif(model, ''), provided_model_name) AS model,
    start_time AS started_at,
    end_time AS ended_at,
    CASE WHEN first_token >= 0 THEN first_token END AS ttft_ms,
    CASE WHEN failed THEN 'error' END AS error_type,
    CASE WHEN failed THEN status_message END AS error_message,
    -- Langfuse's kinds of usage do not overlap: "input" leaves out "input_cached_tokens".
    coalesce(sum_keys(usage, '^(input|cache_(read|creation)_input_tokens)'), to_count(unless_zero(coalesce(prompt_tokens, input_usage)))) AS input_tokens,
    coalesce(sum_keys(usage, '^output'), to_count(unless_zero(coalesce(completion_tokens, output_usage)))) AS output_tokens,
    sum_keys(usage, 'cache_read|input_cached') AS cached_input_tokens,
    sum_keys(usage, 'cache_creation|cache_write') AS cache_write_tokens,
    sum_keys(usage, 'reasoning') AS reasoning_tokens,
    unless_zero(coalesce(as_json(cost_details) ->> 'total', total_cost, calculated_total_cost)) AS cost_usd,
    'hop' AS covers,
    CASE WHEN end_time IS NOT NULL THEN 'folded' END AS timing,
    environment,
    CASE WHEN start_time IS NULL THEN 'start_time is missing' END AS problem
FROM generations g
-- Stacked instrumentation reports one call at each level. The innermost is kept.
WHERE NOT EXISTS (FROM generations child WHERE child.trace_id = g.trace_id AND child.parent_observation_id = g.id)
