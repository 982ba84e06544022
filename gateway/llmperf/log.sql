-- LLMPerf's individual responses: a benchmark run without times. The file's name stands for the route.
WITH runs AS (
    -- -100 marks an answer that was too short. Any other error has placeholders for its timings and usage.
    SELECT *, to_count(error_code) AS code, coalesce(code = -100, true) AS answered FROM source
)
SELECT COLUMNS('^__'),
    regexp_replace(parse_filename(__path), '(_individual_responses)?\.\w+(\.gz|\.zstd?)?$', '') AS route,
    CASE WHEN answered THEN to_number(end_to_end_latency_s) * 1e3 END AS latency_ms,
    CASE WHEN answered THEN to_number(ttft_s) * 1e3 END AS ttft_ms,
    CASE WHEN answered THEN 200 ELSE http_status(error_code) END AS status_code,
    CASE WHEN NOT answered AND code < 100 THEN 'error' END AS error_type,
    CASE WHEN NOT answered THEN error_msg END AS error_message,
    CASE WHEN code = -100 THEN 'failed' END AS validation,
    CASE WHEN code = -100 THEN 'too_short' END AS validation_reason,
    number_input_tokens AS input_tokens,
    CASE WHEN answered THEN number_output_tokens END AS output_tokens,
    true AS stream,
    CASE WHEN answered AND latency_ms IS NULL AND number_output_tokens IS NULL THEN 'it has no end_to_end_latency_s and no tokens' END AS problem
FROM runs
