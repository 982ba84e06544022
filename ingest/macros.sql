-- Conversions shared by every format. Each tries DuckDB's own cast first, and
-- calls into Go only for the rare values that the cast cannot read.

CREATE OR REPLACE TEMP MACRO to_number(x) AS
    coalesce(TRY_CAST(x AS DOUBLE), CASE WHEN x <> '' THEN parse_number(x, false) END);

CREATE OR REPLACE TEMP MACRO to_count(x) AS
    coalesce(TRY_CAST(x AS DOUBLE), CASE WHEN x <> '' THEN parse_number(x, true) END);

CREATE OR REPLACE TEMP MACRO to_millis(x) AS
    coalesce(TRY_CAST(x AS DOUBLE), CASE WHEN x <> '' THEN coalesce(parse_number(x, false), parse_millis(x)) END);

CREATE OR REPLACE TEMP MACRO to_status(x) AS
    coalesce(TRY_CAST(x AS DOUBLE), CASE WHEN x <> '' THEN coalesce(parse_status(x), parse_number(x, true)) END);

CREATE OR REPLACE TEMP MACRO to_flag(x) AS CASE WHEN x IS NULL THEN NULL
    WHEN list_contains(['1.0', 'on', 'hit'], lower(x)) THEN true WHEN list_contains(['0.0', 'off', 'miss'], lower(x)) THEN false END;

CREATE OR REPLACE TEMP MACRO is_bracketed(x) AS prefix(x, '{') OR prefix(x, '[');

-- An object or list may hold prompts and keys, whatever its column is called.
CREATE OR REPLACE TEMP MACRO is_object(x) AS CASE WHEN is_bracketed(x) THEN is_nested(x) ELSE false END;

CREATE OR REPLACE TEMP MACRO unless_object(x) AS CASE WHEN NOT is_object(x) THEN x END;

-- 1.234,5 becomes 1234.5, and anything but a number stays as it is.
CREATE OR REPLACE TEMP MACRO point_decimal(x) AS CASE
    WHEN regexp_full_match(x, '-?(\d+|[1-9]\d{0,2}([.\pZ]\d{3})+)(,\d+)?([eE][-+]?\d+)?') THEN replace(regexp_replace(x, '[.\pZ]', '', 'g'), ',', '.')
    ELSE x END;

-- The size of a Unix time gives its unit: 1e11 seconds is the year 5138, and 1e11 ms is 1973.
CREATE OR REPLACE TEMP MACRO unix_time(n) AS make_timestamp(TRY_CAST(CASE
    WHEN n < 0 THEN NULL
    WHEN n < 1e11 THEN n * 1e6
    WHEN n < 1e14 THEN n * 1e3
    WHEN n < 1e17 THEN n
    WHEN n < 1e19 THEN n / 1e3 END AS BIGINT));

-- A cast straight to TIMESTAMP is the fastest, but it would drop an offset. Text too short
-- to tell one second from the next is a bare date, or a number that a spreadsheet has rounded.
CREATE OR REPLACE TEMP MACRO to_time(x) AS coalesce(CASE
    WHEN strlen(x) < 15 THEN unix_time(CASE WHEN NOT contains(upper(x), 'E') THEN TRY_CAST(x AS DOUBLE) END)
    WHEN x NOT LIKE '20__-%' THEN unix_time(TRY_CAST(x AS DOUBLE))
    WHEN suffix(x, 'Z') OR NOT (contains(x, '+') OR x LIKE '%:%-%') THEN TRY_CAST(x AS TIMESTAMP)
    ELSE make_timestamp(epoch_us(TRY_CAST(x AS TIMESTAMPTZ))) END,
    parse_time(x));

-- Unix times, and text that ends in Z, UTC or an offset.
CREATE OR REPLACE TEMP MACRO has_zone(x) AS regexp_matches(x, '^[\d.]+$|:.*(Z|UTC|GMT|[-+]\d\d:?(\d\d)?)$');

CREATE OR REPLACE TEMP MACRO millis_between(a, b) AS (epoch_us(b) - epoch_us(a)) / 1e3;

CREATE OR REPLACE TEMP MACRO as_json(x) AS TRY_CAST(x AS JSON);

-- An id or name that holds an address or key still groups rows, without showing it.
CREATE OR REPLACE TEMP MACRO masked(x) AS CASE WHEN is_personal(x) THEN 'masked-' || left(sha256(x), 16) ELSE x END;

-- A person's name or id is never stored. One that an export has already masked stays as it is.
CREATE OR REPLACE TEMP MACRO pseudonym(x) AS
    CASE WHEN strlen(x) = 23 AND prefix(x, 'masked-') THEN x ELSE 'masked-' || left(sha256(x), 16) END;

-- The cheap form for the native log's ids, which are on every row.
CREATE OR REPLACE TEMP MACRO masked_id(x) AS
    CASE WHEN has_key(x) THEN pseudonym(x) WHEN contains(x, '@') THEN masked(x) ELSE x END;

-- A name that a policy is matched on may look like an address, or a little like a key.
CREATE OR REPLACE TEMP MACRO masked_name(x) AS CASE WHEN has_sure_key(x) THEN pseudonym(x) ELSE x END;

-- Text that may echo a prompt is kept only if it reads as a code: a few plain words.
CREATE OR REPLACE TEMP MACRO code_only(x) AS CASE
    WHEN x IS NULL OR x IN ('stop', 'end_turn', 'tool_calls', 'tool_use') THEN x
    WHEN regexp_full_match(x, '[\w.:/-]{1,48}( [\w.:/-]{1,48}){0,3}') AND NOT is_personal(x) THEN x END;

-- An exported log says how its rows were classified. Another table may mean anything by a column named rule.
CREATE OR REPLACE TEMP MACRO rule_only(x) AS
    CASE WHEN regexp_full_match(x, '(code|text|status|finish|rule|validation) [a-z\d_ ]{1,40}|unmatched') THEN x END;

-- A bad value is quoted in a message only if it cannot be a sentence or a secret.
CREATE OR REPLACE TEMP MACRO shown(x) AS CASE
    WHEN regexp_full_match(x, '[\w.,:/+-]{1,20}|[-\d][\w.,:/+ -]{0,34}') AND NOT is_personal(x) THEN ' "' || x || '"'
    ELSE '' END;
