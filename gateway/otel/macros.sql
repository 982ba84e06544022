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

CREATE OR REPLACE TEMP MACRO attr_like(a, pattern) AS attr(a, list_filter(a.names, lambda n: regexp_full_match(n, pattern))[1]);

-- A count in a usage object that is held as text: JSON, or a Python dict.
CREATE OR REPLACE TEMP MACRO count_in(text, names) AS
    list_max(list_transform(regexp_extract_all(text, '\b(?:' || names || ')[''"]?(?:: ?|=)(\d+)', 1), lambda n: TRY_CAST(n AS DOUBLE)));

CREATE OR REPLACE TEMP MACRO jaeger_tags_shape() AS '[{"key": "VARCHAR", "value": "VARCHAR"}]';

-- Jaeger's times are in microseconds.
CREATE OR REPLACE TEMP MACRO jaeger_spans(x) AS as_struct(x, '[{"traceID": "VARCHAR", "spanID": "VARCHAR", "parentSpanID": "VARCHAR",
    "operationName": "VARCHAR", "processID": "VARCHAR", "startTime": "DOUBLE", "duration": "DOUBLE",
    "references": [{"refType": "VARCHAR", "spanID": "VARCHAR"}], "tags": ' || jaeger_tags_shape() || ',
    "logs": [{"timestamp": "DOUBLE", "fields": ' || jaeger_tags_shape() || '}]}]');

CREATE OR REPLACE TEMP MACRO jaeger_processes(x) AS
    as_struct(x, '"MAP(VARCHAR, STRUCT(serviceName VARCHAR, tags STRUCT(key VARCHAR, value VARCHAR)[]))"');

CREATE OR REPLACE TEMP MACRO jaeger_tags(list) AS {names: list_transform(list, lambda e: e.key), texts: list_transform(list, lambda e: e.value)};

CREATE OR REPLACE TEMP MACRO jaeger_resource(process) AS jaeger_tags(list_append(process.tags, {key: 'service.name', value: process.serviceName}));

CREATE OR REPLACE TEMP MACRO jaeger_events(logs, name) AS list_filter(logs, lambda entry: list_contains(entry.fields, {key: 'event', value: name}));

-- LiteLLM's raw span has the provider's response under llm.<provider>.<key>.
CREATE OR REPLACE TEMP MACRO litellm_raw(a, span, key) AS CASE WHEN span = 'raw_gen_ai_request' THEN attr_like(a, 'llm\.\w+\.' || key) END;

CREATE OR REPLACE TEMP MACRO flat_attributes(x) AS
    {names: map_keys(as_struct(x, '"MAP(VARCHAR, VARCHAR)"')), texts: map_values(as_struct(x, '"MAP(VARCHAR, VARCHAR)"'))};

-- ClickHouse keeps a span's events as one list for each of their fields.
CREATE OR REPLACE TEMP MACRO event_named(names, field, name) AS
    list_transform(list_filter(list_zip(as_struct(names, '["VARCHAR"]'), as_struct(field, '["VARCHAR"]')), lambda e: e[1] = name), lambda e: e[2]);
