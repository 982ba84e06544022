package gateway

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func mustExport(t *testing.T, text, to string) *Exported {
	t.Helper()
	e, err := Export(mustParse(t, text), to)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// eachConfig runs a test on one config of each gateway.
func eachConfig(t *testing.T, test func(t *testing.T, text string)) {
	files, _ := filepath.Glob("testdata/configs/*") // the pattern is well formed
	if len(files) != len(dialects) {
		t.Fatalf("found %v, want a config for each gateway", files)
	}
	for _, path := range files {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(filepath.Base(path), func(t *testing.T) { test(t, string(text)) })
	}
}

// nativePolicy writes a policy over the routes a, b and c. a has the given further keys.
func nativePolicy(a, workloads string) string {
	return fmt.Sprintf(`version: 1
routes:
  a: {provider: openai, model: a, url: %[1]q, %[2]s}
  b: {provider: self-hosted, model: b, url: %[1]q, capabilities: [tools]}
  c: {provider: openai, model: c, url: %[1]q, capabilities: [tools]}
workloads: {%[3]s}
`, mockAddress, a, workloads)
}

// exportStories are hindcast policies that LiteLLM can follow. `make litellm` plays them on the real one.
var exportStories = []story{
	{"retries on the first step only", nativePolicy("", "chat: {chain: [{route: a, retries: 1}, {route: b}, {route: c}]}"), "chat", faults{"a": "503", "b": "503"}, "a a b c"},
	{"a timeout falls back without a retry", nativePolicy("", "chat: {chain: [{route: a, retries: 1, timeout: 500ms}, {route: b}]}"), "chat", faults{"a": "hang"}, "a b"},
	{"a refusal stops", nativePolicy("", "chat: {chain: [{route: a}, {route: b}]}"), "chat", faults{"a": "filter context 503"}, "a ! | a ! | a b"},
	{"workloads share a route and not its fallbacks", nativePolicy("", "chat: {chain: [{route: a}, {route: b}]}, batch: {chain: [{route: a}, {route: c}]}"), "batch", faults{"a": "503"}, "a c"},
	{"a breaker of four failures is not lost to allowed_fails 3", nativePolicy("breakers: [{consecutive_failures: 4}]", "chat: {chain: [{route: a}, {route: b}]}"), "chat", faults{"a": "503"}, "a b | a b | a b | a b | b"},
	{"a barred route is left out", nativePolicy("", "chat: {contract: {requires: [tools]}, chain: [{route: a}, {route: b}, {route: c}]}"), "chat", faults{"b": "503"}, "b c"},
}

func TestExportToLiteLLMKeepsTheCalls(t *testing.T) {
	for _, s := range exportStories {
		t.Run(s.name, func(t *testing.T) {
			e := mustExport(t, s.config, "litellm")
			for name, got := range map[string]run{
				"the policy": play(t, mustParse(t, s.config).Policy, s.ask, s.faults, s.requests(), 0, 0),
				"its export": play(t, e.Policy, s.ask, s.faults, s.requests(), 0, 0),
			} {
				if got.calls != s.want {
					t.Errorf("%s called %q, want %q\n%s", name, got.calls, s.want, e.Text)
				}
			}
		})
	}
}

func TestRoundTrips(t *testing.T) {
	eachConfig(t, func(t *testing.T, text string) {
		c := mustParse(t, text)
		checkRoundTrip(t, c)
		// Through a hindcast policy nothing at all changes.
		if native := mustParse(t, string(mustExport(t, text, Native).Text)); native.Policy.Hash() != c.Policy.Hash() {
			t.Errorf("as a hindcast policy:\n%s\nwant\n%s", native.Policy.YAML(), c.Policy.YAML())
		}
	})
}

func TestKeysStayInTheirFile(t *testing.T) {
	eachConfig(t, func(t *testing.T, text string) {
		c := mustParse(t, text)
		said := fmt.Sprint(c.Warnings(), c.Notes, string(c.Text()))
		for _, to := range append(Names(), Native) {
			e := mustExport(t, text, to)
			said += fmt.Sprint(string(e.Text), e.Losses, e.Remaining)
		}
		if strings.Contains(said, "SECRET") {
			t.Errorf("a key was copied:\n%s", said)
		}
	})
}

func TestLossesNameWhatNoGatewayHas(t *testing.T) {
	text, err := os.ReadFile("../testdata/full.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, to := range Names() {
		var lost []string
		for _, l := range mustExport(t, string(text), to).Losses {
			lost = append(lost, l.Setting)
		}
		for _, want := range []string{"hedge after", "max_cost_usd", "hourly_budget_usd", "daily_budget_usd", "min_budget", "checks on answers", "breaker"} {
			if !slices.Contains(lost, want) {
				t.Errorf("%s: losses %v lack %q", to, lost, want)
			}
		}
		if keeps := !slices.Contains(lost, "deadline less reserve"); keeps != (to == "envoy") {
			t.Errorf("%s keeps the deadline: %t", to, keeps)
		}
	}
}

func TestUnknownProviderIsNotSentToOpenAI(t *testing.T) {
	for _, to := range []string{"litellm", "portkey", "bifrost"} {
		e := mustExport(t, "{version: 1, routes: {a: {provider: acme, model: m}}, workloads: {chat: {chain: [{route: a}]}}}", to)
		if !bytes.Contains(e.Text, []byte("fill-in.invalid")) || !strings.Contains(fmt.Sprint(e.Remaining), "address of route a") {
			t.Errorf("%s: %s\n%v", to, e.Text, e.Remaining)
		}
	}
}

func TestExportRefusesAChainOutsideItsContract(t *testing.T) {
	_, err := Export(mustParse(t, nativePolicy("", "chat: {contract: {requires: [vision]}, chain: [{route: a}]}")), "portkey")
	if err == nil || !strings.Contains(err.Error(), "config:6: workloads.chat.chain: no route meets the contract") {
		t.Errorf("err = %v", err)
	}
}

func TestRoutesAreAlignedAcrossGateways(t *testing.T) {
	const policy = `{version: 1, workloads: {chat: {chain: [{routes: {main: 1, own: 1}}, {route: backup}]}}, routes: {
		main: {provider: google, model: a}, own: {provider: acme, model: b}, backup: {provider: openai, model: c}}}`
	current := mustParse(t, policy).Policy
	for _, to := range Names() {
		c := mustParse(t, string(mustExport(t, policy, to).Text))
		if c.AlignWith(current); c.Policy.Check() != nil || len(c.Policy.Routes) != 3 {
			t.Fatalf("%s: %v\n%s", to, c.Policy.Check(), c.Policy.YAML())
		}
		for _, r := range c.Policy.Routes {
			if i := current.RouteIndex(r.Name); i < 0 || current.Routes[i].Model != r.Model {
				t.Errorf("%s: route %s of model %s is not the policy's", to, r.Name, r.Model)
			}
		}
	}
	moved := mustParse(t, `{"provider": "azure-openai", "override_params": {"model": "c"}}`)
	if moved.AlignWith(current); moved.Policy.Routes[0].Name == "backup" {
		t.Error("the same model at another provider is another route")
	}
}
