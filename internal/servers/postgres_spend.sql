-- The table's types, and the keys of its metadata, are those of LiteLLM 1.82.
CREATE TABLE "LiteLLM_SpendLogs" (
    request_id text PRIMARY KEY, call_type text NOT NULL, api_key text NOT NULL, spend double precision NOT NULL,
    prompt_tokens integer NOT NULL, completion_tokens integer NOT NULL,
    "startTime" timestamp(3) NOT NULL, "endTime" timestamp(3) NOT NULL, "completionStartTime" timestamp(3),
    model text NOT NULL, model_id text, model_group text, custom_llm_provider text, api_base text, status text, cache_hit text,
    team_id text, organization_id text, end_user text, session_id text,
    metadata jsonb, messages jsonb, response jsonb, proxy_server_request jsonb);
CREATE INDEX ON "LiteLLM_SpendLogs" ("startTime");

INSERT INTO "LiteLLM_SpendLogs"
SELECT 'chatcmpl-' || id, 'acompletion', 'PLANTED' || md5(workload), coalesce(cost_usd, 0), coalesce(input_tokens, 0), coalesce(output_tokens, 0),
    began, began + latency_ms * interval '1 ms', began + latency_ms * interval '0.2 ms',
    provider || '/' || model, md5(route), route, provider, 'https://' || provider || '.example/v1',
    CASE WHEN failed THEN 'failure' ELSE 'success' END, 'None', 'team', '', '', id,
    '{"user_api_key_alias": null, "user_api_key_team_id": null, "user_api_key_project_id": null, "user_api_key_org_id": null,
        "user_api_key_user_id": "default_user_id", "user_api_key_team_alias": null, "requester_ip_address": "203.0.113.9",
        "additional_usage_values": {"completion_tokens_details": null, "prompt_tokens_details": null}, "applied_guardrails": [],
        "vector_store_request_metadata": null, "guardrail_information": null, "status": null, "proxy_server_request": null,
        "batch_models": null, "model_map_information": {"model_map_key": "main", "model_map_value": null},
        "cold_storage_object_key": null, "litellm_overhead_time_ms": 3.656, "max_retries": 2}'::jsonb || jsonb_build_object(
        'user_api_key', 'PLANTED' || md5(workload), 'attempted_retries', attempt - 1,
        'spend_logs_metadata', jsonb_build_object('question', 'PLANTED ' || id),
        'mcp_tool_call_metadata', jsonb_build_object('arguments', 'PLANTED'),
        'usage_object', jsonb_build_object('prompt_tokens', input_tokens, 'completion_tokens', output_tokens, 'total_tokens', input_tokens + output_tokens,
            'completion_tokens_details', NULL, 'prompt_tokens_details', jsonb_build_object('cached_tokens', input_tokens / 4)),
        'cost_breakdown', jsonb_build_object('input_cost', cost_usd / 2, 'output_cost', cost_usd / 2, 'total_cost', cost_usd, 'tool_usage_cost', 0.0,
            'original_cost', cost_usd, 'discount_percent', 0.0, 'discount_amount', 0.0, 'margin_percent', 0.0, 'margin_total_amount', 0.0),
        'error_information', CASE WHEN failed THEN jsonb_build_object('error_code', status_code::text, 'error_class', 'APIError',
            'llm_provider', provider, 'error_message', outcome, 'traceback', question) END),
    jsonb_build_array(jsonb_build_object('role', 'user', 'content', question)),
    jsonb_build_object('choices', jsonb_build_array(jsonb_build_object('message', jsonb_build_object('content', left(question, 500))))),
    jsonb_build_object('model', workload, 'input', left(question, 100))
FROM attempts, LATERAL (SELECT md5(operation_id || '.' || attempt) AS id, started_at AT TIME ZONE 'UTC' AS began, outcome <> 'accepted' AS failed,
    'PLANTED ' || repeat(md5(operation_id) || ' ', 60) AS question) AS derived
WHERE event = 'attempt' ORDER BY started_at;
