-- Helpers for the formats' queries.

CREATE OR REPLACE TEMP MACRO as_struct(x, shape) AS from_json(as_json(x), shape);

CREATE OR REPLACE TEMP MACRO unless_zero(x) AS CASE WHEN TRY_CAST(x AS DOUBLE) IS DISTINCT FROM 0 THEN x END;

CREATE OR REPLACE TEMP MACRO http_status(x) AS CASE WHEN TRY_CAST(x AS INTEGER) BETWEEN 100 AND 599 THEN TRY_CAST(x AS INTEGER) END;

CREATE OR REPLACE TEMP MACRO sum_keys(m, pattern) AS
    list_sum(list_transform(list_filter(map_entries(m), lambda e: regexp_matches(e.key, pattern)), lambda e: e.value));

CREATE OR REPLACE TEMP MACRO without_prefix(model, provider) AS
    CASE WHEN starts_with(model, provider || '/') THEN substr(model, length(provider) + 2) ELSE model END;

-- The proxy's own exceptions, such as for a wrong virtual key, name no provider.
CREATE OR REPLACE TEMP MACRO litellm_error_type(class, provider) AS CASE
    WHEN (class LIKE 'Proxy%' OR class = 'HTTPException') AND coalesce(provider, '') = '' THEN 'gateway_rejected'
    ELSE coalesce(nullif(class, ''), 'error') END;

-- The router appends the errors of the fallbacks to that of the first route.
CREATE OR REPLACE TEMP MACRO litellm_message(x) AS
    regexp_replace(left(x, 4096), '(?s)(Received Model Group|Error doing the fallback).*', '');

CREATE OR REPLACE TEMP MACRO envoy_value(x) AS nullif(nullif(x, '-'), '');

-- The shapes of OTLP's messages, for from_json.
CREATE OR REPLACE TEMP MACRO otlp_attributes_shape() AS '[{"key": "VARCHAR", "value": {
    "stringValue": "VARCHAR", "intValue": "VARCHAR", "doubleValue": "VARCHAR", "boolValue": "VARCHAR",
    "arrayValue": {"values": [{"stringValue": "VARCHAR"}]}}}]';

CREATE OR REPLACE TEMP MACRO otlp_scopes_shape() AS '[{"spans": [{
    "traceId": "VARCHAR", "spanId": "VARCHAR", "parentSpanId": "VARCHAR", "name": "VARCHAR",
    "startTimeUnixNano": "VARCHAR", "endTimeUnixNano": "VARCHAR", "status": {"code": "VARCHAR", "message": "VARCHAR"},
    "attributes": ' || otlp_attributes_shape() || ',
    "events": [{"name": "VARCHAR", "timeUnixNano": "VARCHAR", "attributes": ' || otlp_attributes_shape() || '}]}]}]';

CREATE OR REPLACE TEMP MACRO otlp_resources(x) AS as_struct(x, '[{"resource": {"attributes": ' || otlp_attributes_shape() || '},
    "scopeSpans": ' || otlp_scopes_shape() || ', "instrumentationLibrarySpans": ' || otlp_scopes_shape() || '}]');

-- Two lists rather than a MAP, which would fail on a repeated key. Of an array, the first item is kept.
CREATE OR REPLACE TEMP MACRO otlp_attributes(list) AS {
    names: list_transform(list, lambda e: e.key),
    texts: list_transform(list, lambda e: coalesce(e.value.stringValue, e.value.intValue, e.value.doubleValue,
        e.value.boolValue, e.value.arrayValue.values[1].stringValue))};

CREATE OR REPLACE TEMP MACRO attr(a, key) AS a.texts[list_position(a.names, key)];

-- LiteLLM's raw span has the provider's response under llm.<provider>.<key>.
CREATE OR REPLACE TEMP MACRO litellm_raw(a, span, key) AS CASE WHEN span = 'raw_gen_ai_request' THEN
    attr(a, list_filter(a.names, lambda n: regexp_full_match(n, 'llm\.\w+\.' || key))[1]) END;
