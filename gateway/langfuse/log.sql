-- Langfuse observations: a generation is one call of an SDK. Those with one parent may be a request's fallbacks.
WITH generations AS MATERIALIZED (
    SELECT *, CASE WHEN upper(trim(level)) IN ('DEFAULT', 'DEBUG', 'WARNING') THEN false
            ELSE upper(trim(level)) = 'ERROR' OR status_message <> '' END AS failed,
        as_struct(usage_details, '"MAP(VARCHAR, DOUBLE)"') AS usage,
        millis_between(to_time(start_time), to_time(completion_start_time)) AS first_token
    FROM source
    WHERE __empty OR upper(type) IN ('GENERATION', 'EMBEDDING') OR coalesce(nullif(model, ''), provided_model_name) <> ''
        AND upper(coalesce(type, '')) NOT IN ('SPAN', 'EVENT', 'AGENT', 'TOOL', 'CHAIN', 'RETRIEVER', 'EVALUATOR', 'GUARDRAIL')
), counted AS (
    -- Each integration names its own kinds of usage.
    SELECT *,
        coalesce(list_max(values_of(usage, '(?i)^(input|(input|prompt)_?token(s|_?count))$')),
            nullif(to_count(coalesce(prompt_tokens, input_usage)), 0)) AS plain_in,
        coalesce(list_max(values_of(usage, '(?i)^(output|(output|completion|candidates)_?token(s|_?count))$')),
            nullif(to_count(coalesce(completion_tokens, output_usage)), 0),
            CASE WHEN upper(type) = 'EMBEDDING' AND NOT coalesce(failed, false) THEN 0 END) AS plain_out,
        list_max(values_of(usage, '(?i)cache_?(read|hit)|(^|[_.])cached($|_?(input|tokens|content))')) AS cached,
        list_max(values_of(usage, '_1h')) AS written_1h,
        greatest(list_max(values_of(usage, '(?i)cached?_?(creation|write)')), written_1h + list_max(values_of(usage, '_5m'))) AS written,
        list_sum(values_of(usage, '^input_(audio|image|video|text|modality)')) AS other_in,
        list_sum(values_of(usage, '(?i)^(output_(.*reasoning|audio|image|text|modality|accepted|rejected)|reasoning|thoughts)')) AS other_out,
        -- Langfuse's own kinds do not overlap: "input" leaves out "input_cached_tokens". Those passed on from a provider may.
        len(values_of(usage, '^prompt')) > 0 AS names_prompt,
        list_max(values_of(usage, '^total')) = plain_in + plain_out AS overlapping
    FROM generations
), judged AS (
    -- A generation is written when it starts. If the program crashes or gives up on it, nothing is added.
    SELECT *, nullif(end_time, '') IS NULL AND coalesce(plain_out, 0) = 0 AND (plain_out IS NULL OR upper(type) <> 'EMBEDDING' OR coalesce(plain_in, 0) = 0)
        AND EXISTS (FROM generations WHERE end_time <> '') AS never_ended
    FROM counted
)
SELECT COLUMNS('^__'),
    trace_id || coalesce('/' || nullif(parent_observation_id, ''), '') AS trace_id,
    trace_id || '/' || id AS attempt_id,
    coalesce(nullif(model, ''), provided_model_name) AS model,
    start_time AS started_at,
    end_time AS ended_at,
    CASE WHEN first_token >= 0 THEN first_token END AS ttft_ms,
    CASE WHEN failed THEN 'error' WHEN never_ended THEN 'never_ended' END AS error_type,
    CASE WHEN failed THEN status_message END AS error_message,
    CASE WHEN overlapping OR names_prompt THEN whole_input(plain_in, cached, written, NULL)
        ELSE list_sum([plain_in, cached, written, other_in]) END AS input_tokens,
    CASE WHEN overlapping THEN plain_out ELSE list_sum([plain_out, other_out]) END AS output_tokens,
    cached AS cached_input_tokens,
    written AS cache_write_tokens,
    written_1h AS cache_write_1h_tokens,
    list_max(values_of(usage, 'reasoning|thought')) AS reasoning_tokens,
    tier(as_json(model_parameters) ->> 'service_tier') AS service_tier,
    unless_zero(coalesce(as_json(cost_details) ->> 'total', total_cost, calculated_total_cost)) AS cost_usd,
    session_id,
    user_id AS end_user,
    'hop' AS covers,
    CASE WHEN end_time IS NOT NULL THEN 'folded' END AS timing,
    environment
FROM judged g
-- Stacked instrumentation reports one call at each level. The innermost is kept.
WHERE NOT EXISTS (FROM generations child WHERE child.trace_id = g.trace_id AND child.parent_observation_id = g.id)
