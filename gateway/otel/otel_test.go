package otel

import (
	"regexp"
	"testing"
)

func TestAServerSendsEveryAttributeThatIsReadAndNoContent(t *testing.T) {
	sent := regexp.MustCompile("^(?:" + attributes + ")$")
	read := regexp.MustCompile(`attr\(a, '([^']+)'\)`).FindAllStringSubmatch(callsSQL, -1)
	if len(read) < 50 {
		t.Fatalf("found only %d attributes in the SQL", len(read))
	}
	for _, m := range read {
		if !sent.MatchString(m[1]) {
			t.Errorf("%s is read, but would stay on the server", m[1])
		}
	}
	for _, key := range []string{
		"gen_ai.prompt.0.content", "gen_ai.completion.0.content", "gen_ai.input.messages", "gen_ai.system_instructions", "input.value", "output.value",
		"llm.input_messages.0.message.content", "llm.openai.messages", "llm.openai.choices", "ai.prompt", "ai.response.text", "traceloop.entity.input",
		"http.request.header.authorization", "db.statement",
	} {
		if sent.MatchString(key) {
			t.Errorf("%s would be sent", key)
		}
	}
}
