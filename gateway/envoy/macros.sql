CREATE OR REPLACE TEMP MACRO envoy_value(x) AS nullif(nullif(x, '-'), '');
