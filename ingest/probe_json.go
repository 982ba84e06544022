package ingest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
)

// maxObjectBytes bounds one JSON object, which DuckDB holds whole and several times over.
const maxObjectBytes = 128 << 20

// envelopeKeys are where APIs list their rows.
var envelopeKeys = []string{"observations", "data", "logs", "rows", "results", "items", "attempts"}

type jsonObject = map[string]json.RawMessage

// probeJSON finds how the objects are laid out, and collects the keys in about the first depth bytes.
func (t *table) probeJSON(r io.Reader, depth int) error {
	limited := &io.LimitedReader{R: r, N: maxObjectBytes}
	objects, err := t.sampleJSON(bufio.NewReader(limited), depth)
	if len(objects) == 0 {
		switch {
		case limited.N == 0:
			return fmt.Errorf("one JSON object is over %d MiB; write one row to a line", maxObjectBytes>>20)
		case err != nil && !errors.Is(err, io.EOF):
			return fmt.Errorf("the JSON is not valid or is cut short, or its rows are not objects%s", jsonPlace(err))
		}
		return errEmptyFile
	}
	t.rowBytes = t.largest
	for _, object := range t.unwrap(objects) {
		for _, key := range slices.Sorted(maps.Keys(object)) {
			if _, known := t.looks[key]; !known {
				t.looks[key] = ""
				t.addColumn(column{key, "VARCHAR"})
			}
			t.noteLook(key, lookOfJSON(object[key]))
		}
		if len(t.columns) > maxColumns {
			return fmt.Errorf("the objects have over %d different keys", maxColumns)
		}
	}
	return nil
}

// jsonPlace gives the position of a syntax error without its text, which quotes the input.
func jsonPlace(err error) string {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Sprintf(" (near byte %d)", syntax.Offset)
	}
	return ""
}

var (
	arrayStart  = regexp.MustCompile(`^\s*\[\s*([{\]]|$)`)
	openObject  = regexp.MustCompile(`^\{(.*[{\[,])?$`)
	objectStart = regexp.MustCompile(`(?m)^\{\s*"[^"]`)
)

// looksLikeJSON also finds objects below other text, such as a server's start-up messages.
func looksLikeJSON(head []byte) bool {
	return hasPrefix(head, "{") || arrayStart.Match(head) || objectStart.Match(head)
}

func (t *table) sampleJSON(r *bufio.Reader, depth int) ([]jsonObject, error) {
	if head, _ := r.Peek(r.Size()); arrayStart.Match(head) { // a read error comes again below
		t.container = jsonArray
		decoder := json.NewDecoder(r)
		if _, err := decoder.Token(); err != nil {
			return nil, err
		}
		return t.decodeObjects(decoder, depth)
	}
	// It is JSON Lines if an early line is a whole object. Those inside a larger one are indented, or follow a first line that is left open.
	var seen bytes.Buffer
	var objects []jsonObject
	for blank := true; seen.Len() < depth; {
		line, err := r.ReadBytes('\n')
		seen.Write(line)
		var object jsonObject
		if (blank || len(objects) > 0 || hasPrefix(line, "{")) && json.Unmarshal(line, &object) == nil && object != nil {
			objects, t.largest = append(objects, object), max(t.largest, len(line))
		}
		line = bytes.TrimSpace(line)
		if err != nil || blank && len(objects) == 0 && openObject.Match(line) {
			break
		}
		blank = blank && len(line) == 0
	}
	if len(objects) > 0 {
		t.container = jsonLines
		return objects, nil
	}
	t.container = jsonObjects
	return t.decodeObjects(json.NewDecoder(io.MultiReader(&seen, r)), depth)
}

func (t *table) decodeObjects(decoder *json.Decoder, depth int) ([]jsonObject, error) {
	var objects []jsonObject
	for decoder.InputOffset() < int64(depth) && decoder.More() {
		start := decoder.InputOffset()
		var object jsonObject
		if err := decoder.Decode(&object); err != nil {
			return objects, err
		}
		objects, t.largest = append(objects, object), max(t.largest, int(decoder.InputOffset()-start))
	}
	return objects, nil
}

// unwrap returns the rows inside an API's page, such as {"data": [...], "meta": {...}}.
func (t *table) unwrap(objects []jsonObject) []jsonObject {
	const maxPageKeys, enoughRows = 6, 1000
	first := objects[0]
	for _, key := range envelopeKeys {
		var rows []jsonObject
		// A Langfuse trace lists its observations beside many keys of its own.
		isPage := len(first) <= maxPageKeys && first["latency_ms"] == nil || key == "observations"
		if isPage && json.Unmarshal(first[key], &rows) == nil && len(rows) > 0 {
			t.envelope, t.total = key, statedTotal(first)
			return rows[:min(len(rows), enoughRows)]
		}
	}
	return objects
}

func lookOfJSON(value json.RawMessage) string {
	switch value[0] {
	case '{', '[':
		return "JSON"
	case 't', 'f':
		return "BOOLEAN"
	case '"':
		return lookOfText(string(value[1 : len(value)-1]))
	}
	return lookOfText(string(value))
}
