package ingest

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"github.com/hindcast/hindcast/internal/yamlfile"
)

// HasJSONRows reports whether a JSON file holds rows, as a log does, and not one object of settings, as a config does.
func HasJSONRows(path string) bool {
	text, err := yamlfile.Read(path)
	if _, tooLarge := errors.AsType[*yamlfile.Error](err); err != nil {
		return tooLarge
	}
	var first any
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))))
	if decoder.Decode(&first) != nil {
		return false
	}
	object, isObject := first.(map[string]any)
	return !isObject || decoder.More() || slices.ContainsFunc(envelopeKeys, func(key string) bool {
		_, isList := object[key].([]any)
		return isList && object["kind"] == nil // a list of Kubernetes resources has items too
	})
}
