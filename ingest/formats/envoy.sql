-- Envoy AI Gateway's access log. A default line is a whole request; a line of the Upstream log is one call.
WITH lines AS (
    SELECT *,
        coalesce(envoy_value("x-request-id"), envoy_value(request_id)) AS id,
        coalesce(envoy_value("gen_ai.provider.name"), envoy_value(genai_backend_name), envoy_value(upstream_cluster)) AS backend,
        string_split(response_flags, ',') AS flags,
        to_count(response_code) AS status,
        coalesce(access_log_type LIKE 'Upstream%', false) AS upstream
    FROM source
    WHERE coalesce(method, 'POST') IN ('POST', '-') AND envoy_value("mcp.method.name") IS NULL
        AND coalesce(access_log_type, '') NOT SIMILAR TO '.*(Start|Periodic|PoolReady)'
), requests AS (
    -- Without access_log_type, only a repeated request id shows that the lines are calls.
    SELECT *,
        bool_or(upstream) OVER request AS has_calls,
        id IS NOT NULL AND access_log_type IS NULL AND count(*) OVER request > 1 AS repeated,
        -- Usage is known when the response ends, so it may be on the request's line only.
        max(coalesce(envoy_value("gen_ai.usage.input_tokens"), envoy_value(genai_tokens_input))) OVER request AS tokens_in,
        max(coalesce(envoy_value("gen_ai.usage.output_tokens"), envoy_value(genai_tokens_output))) OVER request AS tokens_out
    FROM lines
    WINDOW request AS (PARTITION BY coalesce(id, hash(lines)::VARCHAR))
)
SELECT COLUMNS('^__'),
    CASE WHEN has_calls AND NOT upstream THEN 'request' END AS event,
    id AS operation_id,
    -- The backend is written as namespace/name/route/...
    CASE WHEN backend LIKE '%/%/route/%' THEN split_part(backend, '/', 2) ELSE backend END AS route,
    coalesce(envoy_value("gen_ai.request.model"), envoy_value(genai_model_name), envoy_value("gen_ai.response.model")) AS model,
    start_time AS started_at,
    duration AS latency_ms,
    CASE WHEN status = 200 THEN token_latency_ttft END AS ttft_ms,
    response_code AS status_code,
    CASE
        WHEN list_has_any(flags, ['UT', 'SI', 'UMSDR', 'DT']) THEN 'caller_timeout'
        WHEN list_has_any(flags, ['DC']) THEN 'client_disconnected'
        WHEN list_has_any(flags, ['UH', 'UO', 'RL', 'NR', 'NC', 'UAEX']) THEN 'gateway_rejected'
        WHEN list_has_any(flags, ['UF', 'UC', 'UR', 'LR', 'UPE']) THEN 'upstream_failure'
    END AS error_type,
    CASE WHEN status = 200 THEN tokens_in END AS input_tokens,
    CASE WHEN status = 200 THEN tokens_out END AS output_tokens,
    CASE WHEN NOT (has_calls OR repeated) THEN unless_zero(upstream_request_attempt_count) END AS upstream_attempts,
    CASE WHEN NOT (has_calls OR repeated) THEN 'request' END AS covers,
    CASE WHEN covers = 'request' AND to_count(upstream_request_attempt_count) IS DISTINCT FROM 1 THEN 'folded' END AS timing
FROM requests
