-- Bifrost's logs table: one row for each route tried, with that route's retries counted.
WITH hops AS (
    SELECT *, coalesce(to_count(fallback_index), 0) > 0 AS fell_back, lower(status) <> 'success' AS failed,
        as_json(error_details) AS error, as_json(token_usage) AS usage
    FROM source
    WHERE lower(status) IS DISTINCT FROM 'processing'
)
SELECT COLUMNS('^__'),
    -- On a first route's row, the parent may be a session.
    coalesce(CASE WHEN fell_back THEN nullif(parent_request_id, '') END, id) AS trace_id,
    id AS attempt_id,
    provider,
    model,
    "timestamp" AS started_at,
    latency AS latency_ms,
    CASE WHEN failed THEN http_status(error ->> 'status_code') ELSE 200 END AS status_code,
    CASE WHEN lower(status) = 'cancelled' THEN 'client_disconnected'
        WHEN failed THEN coalesce(nullif(concat_ws(' ', error ->> '/error/code', error ->> '/error/type'), ''), 'error') END AS error_type,
    CASE WHEN failed THEN error ->> '/error/message' END AS error_message,
    stop_reason AS finish_reason,
    CASE WHEN NOT failed THEN coalesce(unless_zero(prompt_tokens), usage ->> 'prompt_tokens') END AS input_tokens,
    CASE WHEN NOT failed THEN coalesce(unless_zero(completion_tokens), usage ->> 'completion_tokens') END AS output_tokens,
    unless_zero(cost) AS cost_usd,
    CASE WHEN fell_back THEN 'fallback' ELSE 'primary' END AS kind,
    stream,
    as_json(cache_debug) ->> 'cache_hit' AS cache_hit,
    1 + to_count(number_of_retries) AS upstream_attempts,
    CASE WHEN "timestamp" IS NULL THEN 'timestamp is missing' END AS problem
FROM hops
