-- Traces as OTLP JSON or Jaeger's, opened for calls.sql.
WITH RECURSIVE resources AS (
    -- A file of bare spans is given the wrapping of a batch.
    SELECT COLUMNS('^__'), unnest(coalesce(otlp_resources(coalesce(resourceSpans, batches, CASE WHEN attributes IS NOT NULL THEN
        json_array(json_object('scopeSpans', [json_object('spans', [json_object(
            'traceId', traceId, 'spanId', spanId, 'parentSpanId', parentSpanId, 'name', name,
            'startTimeUnixNano', startTimeUnixNano, 'endTimeUnixNano', endTimeUnixNano,
            'status', as_json(status), 'attributes', as_json(attributes), 'events', as_json(events))])]))::VARCHAR END)), [NULL])) AS r
    FROM source WHERE spans IS NULL OR processes IS NULL
), listed AS (
    SELECT COLUMNS('^__'), otlp_attributes(r.resource.attributes) AS resource,
        unnest(CASE WHEN __empty THEN [NULL]
            ELSE flatten(list_transform(coalesce(r.scopeSpans, r.instrumentationLibrarySpans), lambda scope: scope.spans)) END) AS s
    FROM resources
), jaeger AS (
    SELECT COLUMNS('^__'), jaeger_processes(processes) AS owners, unnest(jaeger_spans(spans)) AS s FROM source WHERE processes IS NOT NULL
), opened AS (
    SELECT COLUMNS('^__'), resource, otlp_attributes(s.attributes) AS a,
        s.name AS name, s.traceId AS trace_id, s.spanId AS span_id, s.parentSpanId AS parent_id,
        to_time(s.startTimeUnixNano) AS began, to_time(s.endTimeUnixNano) AS ended,
        s.status.code IN ('2', 'STATUS_CODE_ERROR') AS marked_failed, s.status.code IN ('1', 'STATUS_CODE_OK') AS marked_ok,
        s.status.message AS description,
        otlp_attributes(list_filter(s.events, lambda e: e.name = 'exception')[-1].attributes) AS exception,
        to_time(list_filter(s.events, lambda e: e.name = 'First Token Stream Event')[1].timeUnixNano) AS first_event
    FROM listed
    UNION ALL BY NAME
    SELECT COLUMNS('^__'), jaeger_resource(owners[s.processID]) AS resource, jaeger_tags(s.tags) AS a,
        s.operationName AS name, s.traceID AS trace_id, s.spanID AS span_id,
        coalesce(list_filter(s.references, lambda r: r.refType = 'CHILD_OF')[1].spanID, s.parentSpanID) AS parent_id,
        unix_time(s.startTime) AS began, unix_time(s.startTime + s.duration) AS ended,
        attr(jaeger_tags(s.tags), 'error') = 'true' OR attr(jaeger_tags(s.tags), 'otel.status_code') = 'ERROR' AS marked_failed,
        attr(jaeger_tags(s.tags), 'otel.status_code') = 'OK' AS marked_ok,
        attr(jaeger_tags(s.tags), 'otel.status_description') AS description,
        jaeger_tags(jaeger_events(s.logs, 'exception')[-1].fields) AS exception,
        unix_time(jaeger_events(s.logs, 'First Token Stream Event')[1].timestamp) AS first_event
    FROM jaeger
),
