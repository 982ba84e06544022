package report

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/hindcast/hindcast/ingest/sample"
	"github.com/hindcast/hindcast/sim/experiment"
)

// formatVersion rises when a key of the JSON output is removed or changes its meaning.
const formatVersion = 1

// envelope is what every command's JSON starts with.
type envelope struct {
	FormatVersion int      `json:"format_version"`
	Command       string   `json:"command"`
	Verdict       string   `json:"verdict,omitempty"`
	Summary       string   `json:"summary"`
	Window        *Window  `json:"window"`
	PolicyHash    *string  `json:"policy_hash"`
	Warnings      []string `json:"warnings"`

	Scenario *experiment.Coping `json:"scenario,omitempty"`
	Sample   *sample.Drawn      `json:"sample,omitempty"`
}

// writeJSON writes one object: the envelope's keys, then those of the result that it lacks.
func writeJSON(out *bytes.Buffer, d *Document) error {
	head := envelope{
		FormatVersion: formatVersion, Command: d.Command, Verdict: d.Verdict.String(), Summary: d.Summary(),
		Warnings: append([]string{}, d.Warnings...), Scenario: d.scenario, Sample: d.sample,
	}
	if !d.Window.IsZero() {
		head.Window = &Window{d.Window.From.UTC(), d.Window.To.UTC()}
	}
	if d.PolicyHash != "" {
		head.PolicyHash = &d.PolicyHash
	}
	var members [][]byte
	seen := map[string]bool{}
	for _, object := range []any{head, d.Result} {
		err := eachMember(object, func(key string, value json.RawMessage) {
			if !seen[key] {
				seen[key] = true
				members = append(members, fmt.Appendf(nil, "%q:%s", key, value))
			}
		})
		if err != nil {
			return fmt.Errorf("writing JSON: %w", err)
		}
	}
	return json.Indent(out, fmt.Appendf(nil, "{%s}\n", bytes.Join(members, []byte(","))), "", "  ")
}

// eachMember visits the members of a struct's JSON form, in order. Nil has none.
func eachMember(object any, visit func(key string, value json.RawMessage)) error {
	data, err := json.Marshal(object)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return err
		}
		visit(fmt.Sprint(key), value)
	}
	return nil
}
