-- The model calls among the spans in opened, under the current GenAI names, the older ones, OpenLLMetry's, OpenInference's and Vercel's.
-- An attribute that is read here must also be in attributes, in otel.go.
spans AS MATERIALIZED (
    SELECT COLUMNS('^__'), name, began, ended,
        nullif(lower(trace_id), '') AS trace,
        trace || '/' || nullif(lower(span_id), '') AS id,
        trace || '/' || nullif(lower(parent_id), '') AS parent,
        -- Vercel's SDK has a span such as ai.streamText.doStream for each try.
        coalesce(regexp_matches(attr(a, 'ai.operationId'), '\.do[A-Z]\w+$'), false) AS is_try,
        coalesce(attr(a, 'gen_ai.operation.name'), attr(a, 'llm.request.type')) AS operation,
        coalesce(CASE
            WHEN attr(a, 'openinference.span.kind') IS NOT NULL THEN attr(a, 'openinference.span.kind') IN ('LLM', 'EMBEDDING')
            WHEN attr(a, 'ai.operationId') IS NOT NULL THEN is_try
            WHEN operation IS NOT NULL THEN regexp_matches(operation, 'chat|completion|generate|embedding|response|messages') AND NOT is_errand(operation)
            ELSE attr(a, 'gen_ai.request.model') IS NOT NULL END, false) AS is_call,
        coalesce(attr(a, 'http.request.method'), attr(a, 'http.method')) = 'POST' AS is_post,
        http_status(coalesce(attr(a, 'http.response.status_code'), attr(a, 'http.status_code'), attr(a, 'error.code'))) AS status,
        coalesce(attr(a, 'error.type'), attr(exception, 'exception.type'), 'error') AS error_type,
        left(coalesce(attr(a, 'error.message'), attr(exception, 'exception.message'), description), 4096) AS message,
        coalesce(attr(a, 'gen_ai.provider.name'), attr(a, 'gen_ai.system'), attr(a, 'llm.provider'), attr(a, 'llm.system'), attr(a, 'ai.model.provider')) AS provider,
        coalesce(attr(a, 'gen_ai.request.model'), as_json(attr(a, 'llm.invocation_parameters')) ->> 'model', attr(a, 'ai.model.id')) AS asked,
        coalesce(attr(a, 'gen_ai.response.model'), attr(a, 'llm.model_name'), attr(a, 'embedding.model_name'), litellm_raw(a, name, 'model')) AS answered,
        attr(a, 'gen_ai.response.id') AS response_id,
        -- LiteLLM and Vercel's SDK pass on the provider's own usage as text.
        coalesce(litellm_raw(a, name, 'usage'), attr(a, 'metadata.usage_object'), attr(a, 'ai.response.providerMetadata')) AS usage,
        coalesce(to_count(coalesce(attr(a, 'gen_ai.usage.input_tokens'), attr(a, 'gen_ai.usage.prompt_tokens'), attr(a, 'llm.token_count.prompt'),
            attr(a, 'ai.usage.tokens'))), count_in(usage, '(?:prompt|input)_tokens')) AS tokens_in,
        coalesce(to_count(coalesce(attr(a, 'gen_ai.usage.output_tokens'), attr(a, 'gen_ai.usage.completion_tokens'), attr(a, 'llm.token_count.completion'))),
            count_in(usage, '(?:completion|output)_tokens'),
            CASE WHEN concat(operation, attr(a, 'openinference.span.kind'), attr(a, 'ai.operationId')) ILIKE '%embed%' THEN 0 END) AS tokens_out,
        to_count(coalesce(attr(a, 'gen_ai.usage.total_tokens'), attr(a, 'llm.usage.total_tokens'), attr(a, 'llm.token_count.total'))) AS tokens_total,
        coalesce(to_count(attr_like(a, '(gen_ai\.usage|llm\.token_count|ai\.usage)\.(.*\.)?(cached?_read.*|cached(_input)?(_tokens)?|cacheReadTokens|cachedInputTokens)')),
            count_in(usage, 'cached_tokens|cache_read_input_tokens|cacheReadInputTokens|cachedPromptTokens')) AS cached,
        coalesce(to_count(attr_like(a, '(gen_ai\.usage|llm\.token_count|ai\.usage)\.(.*\.)?(cached?_(write|creation)([._]input)?(_tokens)?|cacheWriteTokens)')),
            count_in(usage, 'cache_(?:write|creation|creation_input)_tokens|cache(?:Creation|Write)InputTokens')) AS cache_written,
        coalesce(to_count(attr_like(a, 'gen_ai\.usage\..*[._]1h.*')), count_in(usage, 'ephemeral_1h_input_tokens')) AS written_1h,
        attr_like(a, '((gen_ai|llm|ai)\.usage|llm\.token_count)\..*reasoning.*') AS reasoning,
        attr(a, 'ai.operationId') IS NOT NULL AND attr_like(a, 'ai\.usage\.inputTokenDetails\..*') IS NULL AS old_vercel,
        coalesce(attr_like(a, '.*response\.service_tier'), attr_like(a, '.*\.service_tier'),
            as_json(attr(a, 'llm.invocation_parameters')) ->> 'service_tier') AS service_tier,
        nullif(coalesce(attr(a, 'gen_ai.conversation.id'), attr(a, 'session.id'), attr(a, 'langfuse.session.id'),
            attr(a, 'traceloop.association.properties.session_id'), attr(a, 'ai.telemetry.metadata.sessionId')), '') AS session,
        nullif(coalesce(attr(a, 'user.id'), attr(a, 'enduser.id'), attr(a, 'enduser.pseudo.id'), attr(a, 'langfuse.user.id'),
            attr(a, 'traceloop.association.properties.user_id'), attr(a, 'ai.telemetry.metadata.userId'), attr(a, 'llm.user'),
            attr(a, 'metadata.user_api_key_end_user_id')), '') AS person,
        unless_zero(coalesce(attr(a, 'gen_ai.cost.total_cost'), attr(a, 'llm.cost.total'))) AS cost,
        regexp_extract(coalesce(attr(a, 'gen_ai.response.finish_reasons'), attr(a, 'gen_ai.completion.0.finish_reason'),
            attr(a, 'llm.response.finish_reason'), attr(a, 'llm.finish_reason'), attr(a, 'ai.response.finishReason')), '[\w-]+') AS finish,
        -- Recording an exception does not set a span's status. One that was caught on the way leaves an answer behind.
        exception.names IS NOT NULL AND marked_ok IS NOT true AND finish IS NULL AND (is_call OR status IS NULL)
            AND (tokens_out > 0 OR tokens_out = 0 AND tokens_in > 0) IS NOT true AS threw,
        coalesce(marked_failed OR status >= 400 OR attr(a, 'error.type') IS NOT NULL OR threw, false) AS failed,
        coalesce(attr(a, 'gen_ai.request.stream'), attr(a, 'llm.is_streaming'), attr(a, 'gen_ai.is_streaming'),
            as_json(attr(a, 'llm.invocation_parameters')) ->> 'stream', CASE WHEN is_try THEN suffix(attr(a, 'ai.operationId'), 'Stream')::VARCHAR END) AS stream,
        coalesce(unix_time(epoch_us(began) + to_number(attr(a, 'gen_ai.response.time_to_first_chunk')) * 1e6),
            unix_time(epoch_us(began) + to_number(attr_like(a, 'ai\.(response|stream)\.msToFirstChunk')) * 1e3), first_event) AS first_token,
        attr(resource, 'service.name') AS service,
        coalesce(attr(resource, 'deployment.environment.name'), attr(resource, 'deployment.environment')) AS environment
    FROM opened
), tree AS (
    SELECT DISTINCT ON (id) id, parent, name, is_call, failed, provider, tokens_in, tokens_out FROM spans WHERE id IS NOT NULL
), ancestors AS (
    SELECT id AS call, parent AS id, 1 AS depth FROM tree WHERE is_call
    UNION ALL
    SELECT call, parent, depth + 1 FROM ancestors JOIN tree USING (id) WHERE depth < 16
), wrappers AS (
    -- Stacked instrumentation reports one call at each level.
    SELECT call, depth, tree.* FROM ancestors JOIN tree USING (id) WHERE is_call
), wrapped AS (
    SELECT call AS id, arg_max_null(parent, depth) AS parent, arg_min(tokens_in, depth) AS tokens_in, arg_min(tokens_out, depth) AS tokens_out
    FROM wrappers GROUP BY call
), calls AS (
    -- The innermost report is kept. Calls that share a parent, above any wrappers, may be one request.
    SELECT c.* REPLACE (coalesce(c.tokens_in, w.tokens_in) AS tokens_in, coalesce(c.tokens_out, w.tokens_out) AS tokens_out),
        coalesce(CASE WHEN w.id IS NULL THEN c.parent ELSE w.parent END, c.trace) AS scope,
        c.id AS call, c.name = 'Received Proxy Server Request' AS from_litellm
    FROM spans c LEFT JOIN wrapped w ON w.id = c.id
    WHERE c.__empty OR c.is_call AND NOT EXISTS (FROM wrappers WHERE wrappers.id = c.id)
    UNION ALL BY NAME
    -- LiteLLM's proxy ends a request's span at its first failure, and reports a later success only as this child.
    SELECT c.* REPLACE (p.provider AS provider), coalesce(p.parent, c.trace) AS scope, p.id AS call, true AS from_litellm
    FROM spans c JOIN tree p ON p.id = c.parent
    WHERE c.name = 'raw_gen_ai_request' AND p.is_call AND p.failed
), posts AS (
    -- HTTP child spans are the SDK's tries. The last is the call itself, and the failed ones before it are its retries.
    SELECT id, parent AS call, began, ended, status, failed, error_type, message,
        began = max(began) OVER (PARTITION BY parent) AS is_last,
        failed AND NOT is_last AS is_retried
    FROM spans WHERE is_post AND parent IN (SELECT id FROM calls)
), last_posts AS (
    SELECT call, max(began) AS began, arg_max_null(status, began) AS status, bool_or(is_retried) AS retried FROM posts GROUP BY call
), tries AS (
    SELECT c.* REPLACE (CASE WHEN l.retried THEN l.began ELSE c.began END AS began, coalesce(c.status, l.status) AS status),
        l.call IS NOT NULL OR c.is_try AS traced
    FROM calls c LEFT JOIN last_posts l ON l.call = c.id
    UNION ALL BY NAME
    SELECT c.* REPLACE (p.id AS id, p.began AS began, p.ended AS ended, p.status AS status, true AS failed, p.error_type AS error_type,
        p.message AS message, NULL AS response_id, NULL AS finish, NULL AS cost), true AS traced
    FROM calls c JOIN posts p ON p.call = c.id AND p.is_retried
), owners AS (
    -- The session and the user are often named only on a span above the call.
    SELECT trace, CASE WHEN min(session) = max(session) THEN min(session) END AS trace_session,
        CASE WHEN min(person) = max(person) THEN min(person) END AS trace_person
    FROM spans WHERE coalesce(session, person) IS NOT NULL GROUP BY trace
)
SELECT COLUMNS('^__'),
    scope AS trace_id,
    call AS call_id,
    id AS attempt_id,
    response_id AS provider_request_id,
    lower(provider) AS provider,
    answering_model(asked, answered) AS model,
    -- An alias, or an Azure deployment. The failed calls have it as their model.
    nullif(asked, model) AS deployment,
    began AS started_at,
    ended AS ended_at,
    CASE WHEN NOT failed AND first_token >= began THEN millis_between(began, first_token) END AS ttft_ms,
    status AS status_code,
    CASE WHEN failed THEN error_type END AS error_type,
    CASE WHEN failed THEN message END AS error_message,
    finish AS finish_reason,
    CASE WHEN failed THEN NULL
        -- Before version 6, Vercel's SDK passed on Anthropic's and Bedrock's count, which leaves out the cache.
        WHEN old_vercel AND regexp_matches(provider, 'anthropic|bedrock') THEN tokens_in + coalesce(cached, 0) + coalesce(cache_written, 0)
        ELSE whole_input(tokens_in, cached, cache_written, tokens_total - tokens_out) END AS input_tokens,
    CASE WHEN NOT failed THEN tokens_out END AS output_tokens,
    CASE WHEN NOT failed THEN cached END AS cached_input_tokens,
    CASE WHEN NOT failed THEN cache_written END AS cache_write_tokens,
    CASE WHEN NOT failed THEN written_1h END AS cache_write_1h_tokens,
    CASE WHEN NOT failed THEN reasoning END AS reasoning_tokens,
    cost AS cost_usd,
    stream,
    CASE WHEN from_litellm THEN 'first_failure' WHEN NOT traced THEN 'hop' END AS covers,
    CASE WHEN covers = 'hop' AND ended IS NOT NULL THEN 'folded' END AS timing,
    service AS application,
    environment,
    tier(service_tier) AS service_tier,
    coalesce(session, trace_session) AS session_id,
    coalesce(person, trace_person) AS end_user
FROM tries LEFT JOIN owners USING (trace)
