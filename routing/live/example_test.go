package live_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/routing/live"
	"github.com/hindcast/hindcast/routing/live/boltstore"
)

// The official OpenAI client, with its own retries off. The workload's name takes the place of the model's.
func Example() {
	providers := httptest.NewServer(http.HandlerFunc(mainIsDown))
	defer providers.Close()
	policy, err := routing.ParsePolicy("policy.yaml", fmt.Appendf(nil, `
version: 1
routes:
  main: {model: small, url: %[1]s/main}
  backup: {model: large, url: %[1]s/backup}
workloads:
  chat:
    chain: [{route: main}, {route: backup}]
`, providers.URL))
	if err != nil {
		log.Fatal(err)
	}
	transport, err := live.New(policy, live.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer transport.Close()

	client := openai.NewClient(option.WithHTTPClient(&http.Client{Transport: transport}), option.WithMaxRetries(0))
	question := openai.ChatCompletionNewParams{Model: "chat", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hello?")}}

	var response *http.Response
	answer, err := client.Chat.Completions.New(context.Background(), question, option.WithResponseInto(&response))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(answer.Choices[0].Message.Content, "from", response.Header.Get(live.HeaderRoute))

	stream := client.Chat.Completions.NewStreaming(context.Background(), question)
	for stream.Next() {
		fmt.Println(stream.Current().Choices[0].Delta.Content)
	}
	fmt.Println(stream.Err())

	// Output:
	// Hello from backup
	// Hel
	// hindcast: attempt 2, on route backup, ended in ambiguous (connection_lost), and content had already reached the caller
}

// mainIsDown stands in for two providers. The one that works breaks off its streams.
func mainIsDown(w http.ResponseWriter, r *http.Request) {
	switch {
	case strings.HasPrefix(r.URL.Path, "/main"):
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.Header.Get("Accept") == "text/event-stream":
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"Hel"}}]}`+"\n\n")
	default:
		_, _ = fmt.Fprint(w, `{"choices":[{"message":{"content":"Hello"},"finish_reason":"stop"}]}`)
	}
}

// A repeat gets the first run's result, even after a restart.
func ExampleGuard() {
	dir, err := os.MkdirTemp("", "tools")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	for _, arguments := range []string{`{"order": 7, "usd": 20}`, `{"usd":20.0,"order":7}`} {
		store, err := boltstore.Open(filepath.Join(dir, "tools.db"))
		if err != nil {
			log.Fatal(err)
		}
		ctx := live.WithOperationID(context.Background(), "ticket-1042")
		result, err := live.NewGuard(store).Run(ctx, "refund", arguments, func(context.Context) ([]byte, error) {
			fmt.Println("refunding")
			return []byte("refund 881"), nil
		})
		fmt.Println(string(result), err, store.Close())
	}
	// Output:
	// refunding
	// refund 881 <nil> <nil>
	// refund 881 <nil> <nil>
}
