package servers

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// WritePayloads fills dir as LiteLLM's S3 logger does, with a file of about 5 kB for each call in a folder for each
// day. The calls are spread over span, and one request in ten fails and is tried again two seconds later.
func WritePayloads(dir string, calls int, start time.Time, span time.Duration) error {
	random := rand.New(rand.NewPCG(1, 2))
	var request int
	var began time.Time
	for i, failed := 0, false; i < calls; i++ {
		if began = began.Add(2 * time.Second); !failed {
			request, began = request+1, start.Add(span/time.Duration(calls)*time.Duration(i)).UTC()
		}
		failed = random.IntN(10) == 0
		id, seconds := fmt.Sprintf("chatcmpl-%016x", random.Uint64()), float64(began.UnixMicro())/1e6
		payload := map[string]any{
			"id": id, "trace_id": fmt.Sprint("trace-", request), "call_type": "acompletion", "status": "success",
			"startTime": seconds, "endTime": seconds + 0.2 + random.Float64(),
			"model": "acme/main-1", "model_group": "main", "custom_llm_provider": "acme",
			"prompt_tokens": 1800, "completion_tokens": 1 + random.IntN(400), "response_cost": float64(1+random.IntN(64)) / 1024,
			"metadata": map[string]any{"user_api_key_team_id": "search"},
			"messages": []any{map[string]any{"role": "user", "content": strings.Repeat(Prompt, 4500/len(Prompt))}},
		}
		if failed {
			payload["status"], payload["error_information"] = "failure", map[string]any{"error_code": "503", "error_class": "ServiceUnavailableError"}
			payload["prompt_tokens"], payload["completion_tokens"], payload["response_cost"] = 0, 0, 0
		}
		path := filepath.Join(dir, began.Format(time.DateOnly), fmt.Sprintf("time-%s-%06d_%s.json", began.Format("15-04-05"), began.Nanosecond()/1e3, id))
		content, err := json.Marshal(payload)
		if err == nil {
			err = os.MkdirAll(filepath.Dir(path), 0o700)
		}
		if err == nil {
			err = os.WriteFile(path, content, 0o600)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
