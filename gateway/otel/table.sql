-- The table that the Collector's ClickHouse exporter writes, opened for calls.sql.
WITH RECURSIVE opened AS (
    SELECT COLUMNS('^__'), flat_attributes(SpanAttributes) AS a,
        flat_attributes(json_merge_patch(json_object('service.name', nullif(ServiceName, '')), coalesce(as_json(ResourceAttributes), '{}'))) AS resource,
        SpanName AS name, TraceId AS trace_id, SpanId AS span_id, ParentSpanId AS parent_id,
        to_time("Timestamp") AS began, make_timestamp(epoch_us(began) + (to_number(Duration) / 1e3)::BIGINT) AS ended,
        upper(StatusCode) IN ('ERROR', 'STATUS_CODE_ERROR') AS marked_failed, upper(StatusCode) IN ('OK', 'STATUS_CODE_OK') AS marked_ok,
        nullif(StatusMessage, '') AS description,
        flat_attributes(event_named("Events.Name", "Events.Attributes", 'exception')[-1]) AS exception,
        to_time(event_named("Events.Name", "Events.Timestamp", 'First Token Stream Event')[1]) AS first_event
    FROM source
),
