-- Bifrost keeps its JSON as text, which is empty where there is none.
CREATE TABLE logs (
    id varchar(255) PRIMARY KEY, parent_request_id varchar(255), "timestamp" timestamptz NOT NULL, object_type varchar(255) NOT NULL,
    provider varchar(255) NOT NULL, model varchar(255) NOT NULL, number_of_retries bigint, fallback_index bigint,
    latency numeric, cost numeric, status varchar(50) NOT NULL, stream boolean,
    token_usage text, error_details text, params text, cache_debug text, input_history text, output_message text);
CREATE INDEX ON logs ("timestamp");

INSERT INTO logs
SELECT operation_id || '.' || attempt, CASE WHEN attempt > 1 THEN operation_id || '.1' END, started_at, 'chat.completion',
    provider, model, 0, attempt - 1, latency_ms, cost_usd, CASE WHEN outcome = 'accepted' THEN 'success' ELSE 'error' END, false,
    json_build_object('prompt_tokens', input_tokens, 'completion_tokens', output_tokens),
    CASE WHEN outcome = 'accepted' THEN '' ELSE json_build_object('status_code', status_code,
        'error', json_build_object('message', outcome, 'param', 'PLANTED'), 'extra_fields', json_build_object('raw_request', 'PLANTED'))::text END,
    '{"instructions": "PLANTED \u0000", "service_tier": "flex", "user": "someone"}', '', '[{"content": "PLANTED"}]', '{"content": "PLANTED"}'
FROM attempts WHERE event = 'attempt' ORDER BY started_at;
