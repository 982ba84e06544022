package drill

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/internal/schema"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/routing/live"
)

// script is how one group's requests are asked and answered.
type script struct {
	workload *routing.Workload
	// reported is the name that its figures go under, and model the one that the gateway is asked for.
	reported, model string
	header          http.Header
	// answer and finish meet the workload's contract.
	answer, finish string
}

func newScript(policy *routing.Policy, workload int, g model.Group) (s *script, err error) {
	w := &policy.Workloads[workload]
	s = &script{
		workload: w, reported: g.Workload, model: cmp.Or(g.Field("workload"), w.Name), header: http.Header{"Content-Type": {"application/json"}},
		answer: "This answer was made up for a drill.", finish: "stop",
	}
	for field, value := range w.Match {
		if field != "workload" {
			s.header.Set(live.FieldHeader(field), value)
		}
	}
	if allowed := w.Contract.FinishReasons; len(allowed) > 0 && !slices.Contains(allowed, s.finish) {
		s.finish = allowed[0]
	}
	if w.Contract.Schema != "" {
		if s.answer, err = schema.Example(string(w.Contract.Schema)); err != nil {
			return nil, policy.Errorf("workloads."+w.Name+".contract.schema", "%v", err)
		}
	}
	return s, nil
}

// isFallback reports whether a route is outside the first step.
func (s *script) isFallback(route string) bool {
	return !slices.ContainsFunc(s.workload.Chain[0].Members(), func(m routing.Member) bool { return m.Route == route })
}

// A prompt starts with a label, which is all that gateways can be relied on to pass along.
const labelFormat = "drill %s %s %d"

var labelPattern = regexp.MustCompile(`drill (\w+) (request|probe) (\d{1,9})`)

// What a label's number is the index of: a request, or for a probe its group.
const (
	ofRequest = "request"
	ofProbe   = "probe"
)

// readLabel returns what a call is for. The kind is empty when it is not for this drill.
func (d *Drill) readLabel(body []byte) (kind string, number int) {
	m := labelPattern.FindSubmatch(body)
	if m == nil || string(m[1]) != d.name {
		return "", 0
	}
	number, _ = strconv.Atoi(string(m[3])) // nine digits always parse
	return string(m[2]), number
}

// body writes a request. Its prompt is padded to the logged size, since gateways estimate cost from that.
func (d *Drill) body(s *script, kind string, number, tokens int, stream bool) []byte {
	const word = " the" // one token to common tokenizers, and of live.BytesPerToken bytes
	label := fmt.Sprintf(labelFormat, d.name, kind, number)
	words := min(tokens, live.MaxRequestBytes/2/len(word)) - len(label)/len(word)
	body, _ := json.Marshal(map[string]any{ // plain values always encode
		"model": s.model, "stream": stream,
		"messages": []any{map[string]string{"role": "user", "content": label + strings.Repeat(word, max(words, 0))}},
	})
	return body
}
