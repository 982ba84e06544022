package cmd

import (
	"bytes"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/gateway/known"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
)

// policyAdvice matches the keys that only a hindcast policy has, and words that send the reader to one.
var policyAdvice = regexp.MustCompile("limits[.:]\\s?[a-z{]|contract\\.[a-z]|cache_ttl|keeps_cut_calls|requests_per_minute|tokens_per_minute|" +
	"open_for|max_attempts|_budget_usd|`(match|price|url)|(price|one|limits) in the policy|to the route:|in its limits")

var jsonKey = regexp.MustCompile(`"\w+": `)

// saidBy returns all that a command prints, on one line.
func saidBy(t *testing.T, args ...string) string {
	t.Helper()
	var out bytes.Buffer
	Run(t.Context(), append(args, "--all-warnings"), nil, &out, &out)
	return strings.Join(strings.Fields(out.String()), " ")
}

func TestAdviceForAGatewayNamesOnlyKeysThatItHas(t *testing.T) {
	// Each world makes hindcast advise on another fact. finding is what is said of it, whatever the file.
	for kind, c := range map[string]struct {
		seed             uint64
		finding, traffic string
	}{
		"self-hosted":  {1, "acts like", "1x"},
		"quota":        {5, "429s fit", "1x"},
		"prompt-cache": {1, "prompt cached", "1x"},
		"outages":      {1, "was seen to carry", "4x"},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			dir, w := t.TempDir(), testkit.Must(world.New(kind, world.Options{Seed: c.seed, Requests: 6000}))
			testkit.Check(t, w.Save(dir))
			for i := range w.Logged.Routes { // so that they are left to be found
				w.Logged.Routes[i].Limits, w.Logged.Routes[i].CacheTTL = routing.Limits{}, 0
			}
			policy, store := filepath.Join(dir, "policy.yaml"), filepath.Join(dir, "log.duckdb")
			save(t, policy, string(w.Logged.YAML()))
			saidBy(t, "ingest", filepath.Join(dir, "attempts.csv"), "--db", store)
			simulate := func(file string) string {
				// An export behaves a little otherwise than its policy, and only JSON keeps the gaps of a replay that does not give back the log.
				return jsonKey.ReplaceAllString(saidBy(t, "simulate", "--db", store, "--policy", file, "--traffic", c.traffic, "--replications", "2", "--format", "json"), "")
			}
			if said := simulate(policy); !strings.Contains(said, c.finding) || !policyAdvice.MatchString(said) {
				t.Fatalf("the policy gets no advice, so this world tests nothing: %s", said)
			}
			for _, gateway := range known.Gateways.Names() {
				config := filepath.Join(dir, gateway+".yaml")
				saidBy(t, "export", policy, "--to", gateway, "--out", config)
				said := simulate(config)
				if key := policyAdvice.FindString(said); key != "" || !strings.Contains(said, c.finding) {
					t.Errorf("%s is told of %q, or not of %q: %s", gateway, key, c.finding, said)
				}
			}
		})
	}
}

func TestPricesAndErrorsKeepToAGatewaysKeys(t *testing.T) {
	dir := t.TempDir()
	policy, log := filepath.Join(dir, "policy.yaml"), filepath.Join(dir, "log.csv")
	save(t, policy, `{version: 1, routes: {a: {provider: openai, model: a}, b: {provider: openai, model: b}, c: {provider: openai, model: c}},
  workloads: {chat: {chain: [{route: a}, {route: b}]}, batch: {chain: [{route: c}]}}}`)
	save(t, log, "started_at,workload,provider,model,latency_ms,status_code,cost_usd\n"+
		"2026-03-24T15:04:05Z,chat,openai,a,80,200,\n2026-03-24T15:04:06Z,batch,openai,c,80,200,0\n2026-03-24T15:04:07Z,stray,openai,z,80,200,\n")
	for _, gateway := range known.Gateways.Names() {
		config := filepath.Join(dir, gateway+".yaml")
		saidBy(t, "export", policy, "--to", gateway, "--out", config)
		for command, want := range map[string]string{
			"analyze LOG": "with --prices", "simulate LOG": "with --prices", "budget LOG": "with --prices",
			"simulate LOG --workload stray": "", "serve": "export --to hindcast",
		} {
			args := strings.Fields(command)
			if len(args) > 1 {
				args[1] = log
			}
			said := saidBy(t, append(args, "--policy", config)...)
			if key := policyAdvice.FindString(said); key != "" || !strings.Contains(said, want) {
				t.Errorf("%s on %s names %q, or lacks %q: %s", command, gateway, key, want, said)
			}
			if own := strings.Contains(said, "input_cost_per_token"); want == "with --prices" && own != (gateway == "litellm") {
				t.Errorf("%s on %s: LiteLLM's key for a price is named: %v", command, gateway, own)
			}
		}
	}
}
