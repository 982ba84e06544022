-- Helpers that the log formats' queries share.

CREATE OR REPLACE TEMP MACRO as_struct(x, shape) AS from_json(as_json(x), shape);

CREATE OR REPLACE TEMP MACRO unless_zero(x) AS CASE WHEN TRY_CAST(x AS DOUBLE) IS DISTINCT FROM 0 THEN x END;

CREATE OR REPLACE TEMP MACRO http_status(x) AS CASE
    WHEN TRY_CAST(x AS INTEGER) BETWEEN 100 AND 599 THEN TRY_CAST(x AS INTEGER)
    WHEN x <> '' THEN TRY_CAST(regexp_extract(x, '^(?i:http)? *([1-5]\d\d)( |$)', 1) AS INTEGER) END;

-- The problem of a row that lacks more than one cell, as a spreadsheet's sum or row of units does.
CREATE OR REPLACE TEMP MACRO unless_call(stamp, model) AS
    CASE WHEN model <> '' THEN NULL WHEN to_time(stamp) IS NULL THEN 'it has no time and no model' END;

-- A status that is blank or unknown leaves it to the error fields.
CREATE OR REPLACE TEMP MACRO has_failed(status, has_error) AS CASE
    WHEN lower(trim(status)) = 'success' THEN false
    WHEN regexp_matches(status, '(?i)^ *(fail|err|cancel|time)') THEN true
    ELSE coalesce(has_error, false) END;

-- An operation that asks no model: a poll for a stored response, a count of tokens, a list of files.
CREATE OR REPLACE TEMP MACRO is_errand(operation) AS coalesce(regexp_matches(operation,
    '(^a?|[_.])(fetch|get|retrieve|list|delete|cancel|count|files?|download|input_items)($|[_.])'), false);

-- Such an operation counts only if it carries a bill, as the poll that finds a batch finished does.
CREATE OR REPLACE TEMP MACRO is_billable(operation, cost, tokens) AS
    NOT is_errand(operation) OR to_number(cost) > 0 OR contains(operation, 'batch') AND to_count(tokens) > 0;

CREATE OR REPLACE TEMP MACRO values_of(m, pattern) AS
    list_transform(list_filter(map_entries(m), lambda e: regexp_matches(e.key, pattern)), lambda e: e.value);

-- A usage object, as OpenAI's two APIs, Anthropic, DeepSeek, LiteLLM and Bifrost write it.
CREATE OR REPLACE TEMP MACRO input_details_shape() AS '{"cached_tokens": "DOUBLE", "cached_read_tokens": "DOUBLE",
    "cache_write_tokens": "DOUBLE", "cached_write_tokens": "DOUBLE", "cache_creation_tokens": "DOUBLE",
    "cache_creation_token_details": {"ephemeral_1h_input_tokens": "DOUBLE"}, "cached_write_token_details": {"cached_write_tokens_1h": "DOUBLE"}}';

CREATE OR REPLACE TEMP MACRO usage_shape() AS '{"prompt_tokens": "DOUBLE", "input_tokens": "DOUBLE", "completion_tokens": "DOUBLE",
    "output_tokens": "DOUBLE", "total_tokens": "DOUBLE", "service_tier": "VARCHAR", "prompt_cache_hit_tokens": "DOUBLE",
    "cache_read_input_tokens": "DOUBLE", "cache_creation_input_tokens": "DOUBLE", "cache_creation": {"ephemeral_1h_input_tokens": "DOUBLE"},
    "completion_tokens_details": {"reasoning_tokens": "DOUBLE"}, "output_tokens_details": {"reasoning_tokens": "DOUBLE"},
    "prompt_tokens_details": ' || input_details_shape() || ', "input_tokens_details": ' || input_details_shape() || '}';

-- A gateway may write 0 under one name and the count under another.
CREATE OR REPLACE TEMP MACRO detail_counts(d) AS {
    cached: greatest(d.cached_tokens, d.cached_read_tokens),
    written: greatest(d.cache_write_tokens, d.cached_write_tokens, d.cache_creation_tokens),
    written_1h: greatest(d.cache_creation_token_details.ephemeral_1h_input_tokens, d.cached_write_token_details.cached_write_tokens_1h)};

CREATE OR REPLACE TEMP MACRO details(u) AS detail_counts(coalesce(u.prompt_tokens_details, u.input_tokens_details));

CREATE OR REPLACE TEMP MACRO usage_counts(u) AS {
    input: coalesce(u.prompt_tokens, u.input_tokens),
    output: coalesce(u.completion_tokens, u.output_tokens),
    all_but_output: u.total_tokens - coalesce(u.completion_tokens, u.output_tokens),
    cached: greatest(details(u).cached, u.cache_read_input_tokens, u.prompt_cache_hit_tokens),
    written: greatest(details(u).written, u.cache_creation_input_tokens),
    written_1h: greatest(details(u).written_1h, u.cache_creation.ephemeral_1h_input_tokens),
    reasoning: greatest(u.completion_tokens_details.reasoning_tokens, u.output_tokens_details.reasoning_tokens),
    tier: u.service_tier};

-- The prompt with its cached and written tokens. Anthropic and Bedrock leave both out of their count, and older LiteLLM
-- the written ones. That shows in the total, or in a count too small to hold them.
CREATE OR REPLACE TEMP MACRO whole_input(n, cached, written, all_but_output) AS n + CASE
    WHEN n < cached OR all_but_output = n + coalesce(cached, 0) + coalesce(written, 0) THEN coalesce(cached, 0) + coalesce(written, 0)
    WHEN n < coalesce(cached, 0) + written THEN written
    ELSE 0 END;

-- A request's "auto" leaves the tier to the provider.
CREATE OR REPLACE TEMP MACRO tier(x) AS nullif(nullif(lower(x), 'auto'), '');

CREATE OR REPLACE TEMP MACRO model_family(x) AS
    regexp_replace(lower(x), '^(.*/)?([a-z]+\.)*|([-@](20\d\d-?\d\d-?\d\d|\d{3,4}|latest|v\d+:\d+))+$', '', 'g');

-- A snapshot of the model that was asked for keeps the name asked for, which is all that the failed calls have.
CREATE OR REPLACE TEMP MACRO answering_model(asked, answered) AS CASE
    WHEN asked = answered THEN asked
    WHEN answered <> '' AND model_family(asked) IS DISTINCT FROM model_family(answered) THEN answered
    ELSE asked END;
