package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hindcast/hindcast/ingest/remote"
)

// shape is what may leave the server of a JSON value: all of it, some parts, or else only that it is there.
type shape struct {
	whole bool
	parts map[string]*shape
	// like matches the keys of further parts, which are whole.
	like string
}

func shapeOf(pick remote.Pick) *shape {
	root := &shape{like: pick.Like}
	for _, path := range pick.Keys {
		root.at(path...).whole = true
	}
	for _, key := range pick.Present {
		root.at(key)
	}
	return root
}

// at returns the part at a path, which it adds if need be.
func (s *shape) at(path ...string) *shape {
	for _, key := range path {
		if s.parts == nil {
			s.parts = map[string]*shape{}
		}
		if s.parts[key] == nil {
			s.parts[key] = &shape{}
		}
		s = s.parts[key]
	}
	return s
}

// cut is SQL for the JSON text of the value at a path of a jsonb document, or for NULL if there is no such value.
// Joining text is several times faster than building jsonb, and leaves out the keys that are absent.
func (s *shape) cut(document string, path []string) string {
	value := document
	if len(path) > 0 {
		value = fmt.Sprintf("(%s #> ARRAY[%s])", document, strings.Join(path, ", "))
	}
	if s.whole {
		return value + "::text"
	}
	blank := "CASE WHEN " + value + " IS NOT NULL THEN 'null' END"
	if len(s.parts) == 0 && s.like == "" {
		return blank
	}
	part := func(key string) string {
		return s.parts[key].cut(document, append(slices.Clone(path), literal(key)))
	}
	var keys, members, elements []string
	var places []int
	for _, key := range slices.Sorted(maps.Keys(s.parts)) {
		quoted, _ := json.Marshal(key) // a string never fails
		keys, members = append(keys, literal(key)), append(members, literal(string(quoted)+":")+" || "+part(key))
		if place, err := strconv.ParseUint(key, 10, 31); err == nil && fmt.Sprint(place) == key {
			places = append(places, int(place))
		}
	}
	if s.like != "" {
		members = append(members, fmt.Sprintf("(SELECT string_agg(to_json(key)::text || ':' || value::text, ',') FROM jsonb_each(%s) WHERE key ~ %s AND key <> ALL (ARRAY[%s]::text[]))",
			value, literal("^(?:"+s.like+")$"), strings.Join(keys, ", ")))
	}
	slices.Sort(places)
	next := 0
	for _, place := range places { // each keeps its place, behind nulls
		elements = append(elements, fmt.Sprintf("repeat('null,', least(%d, jsonb_array_length(%s))) || %s", place-next, value, part(fmt.Sprint(place))))
		next = place + 1
	}
	return fmt.Sprintf("CASE jsonb_typeof(%s) WHEN 'object' THEN '{' || %s || '}' WHEN 'array' THEN '[' || %s || ']' ELSE %s END",
		value, joined(members), joined(elements), blank)
}

// joined puts commas between those of the texts that are not NULL.
func joined(texts []string) string {
	return "array_to_string(ARRAY[" + strings.Join(texts, ", ") + "]::text[], ',')"
}

// parsable is a column's text if it may begin an object or a list, less the one escape that jsonb cannot hold.
func parsable(name string) string {
	return fmt.Sprintf(`CASE WHEN left(%s::text, 1) IN ('{', '[', ' ', E'\t', E'\r', E'\n') THEN replace(%[1]s::text, E'\\u0000', E'\\u0020') END`, name)
}

// findBrokenSQL leaves in a setting the hashes of those of a query's cells that are not JSON. Trying each alone is slow,
// so that is done only once one has failed. The notices show that it has not stalled.
const findBrokenSQL = `DECLARE query text := %s; documents refcursor; cell text; document jsonb; broken bigint[] := '{}'; tried bigint := 0;
BEGIN
	BEGIN
		OPEN documents NO SCROLL FOR EXECUTE 'SELECT cell::jsonb FROM (' || query || ') AS cells (cell)';
		LOOP
			MOVE FORWARD 10000 IN documents;
			EXIT WHEN NOT FOUND;
			RAISE NOTICE 'working';
		END LOOP;
		CLOSE documents;
	EXCEPTION WHEN OTHERS THEN
		FOR cell IN EXECUTE query LOOP
			BEGIN
				document := cell::jsonb;
			EXCEPTION WHEN OTHERS THEN
				broken := broken || hashtextextended(cell, 0);
			END;
			tried := tried + 1;
			IF tried %% 10000 = 0 THEN RAISE NOTICE 'working'; END IF;
		END LOOP;
	END;
	PERFORM set_config(%s, broken::text, true);
END`

// parse returns SQL that turns the text under an alias into jsonb, or into NULL if it is not JSON. The text is that of value in the rows of from.
// Before version 16 nothing in SQL tests a cast, so the cells that would end the query are found first.
func (t *table) parse(ctx context.Context, alias, value, from string) (string, error) {
	if t.version >= 160000 {
		return fmt.Sprintf("CASE WHEN pg_input_is_valid(%s, 'jsonb') THEN %[1]s::jsonb END", alias), nil
	}
	setting := literal("hindcast.broken_" + alias)
	_, err := t.ask(ctx, "DO "+literal(fmt.Sprintf(findBrokenSQL, literal("SELECT "+value+" "+from), setting)))
	return fmt.Sprintf("CASE WHEN hashtextextended(%s, 0) NOT IN (SELECT unnest(current_setting(%s)::bigint[])) THEN %[1]s::jsonb END", alias, setting), err
}
