package routing_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/hindcast/hindcast/internal/rehearsal"
	"github.com/hindcast/hindcast/internal/routingtest"
	"github.com/hindcast/hindcast/internal/yamlfile"
	"github.com/hindcast/hindcast/routing"
)

func fullPolicy(t testing.TB) string {
	text, err := os.ReadFile("../testdata/full.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func edited(t *testing.T, text string, pairs ...string) string {
	t.Helper()
	changed := strings.NewReplacer(pairs...).Replace(text)
	if changed == text {
		t.Fatalf("%q changes nothing", pairs)
	}
	return changed
}

func mustParse(t *testing.T, text string) *routing.Policy {
	t.Helper()
	p, err := routing.ParsePolicy("policy.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestPoliciesAsPeopleTypeThem(t *testing.T) {
	clean := fullPolicy(t)
	notepad := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		notepad = append(notepad, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"a byte order mark":      "\ufeff" + clean,
		"UTF-16":                 string(notepad),
		"CRLF":                   edited(t, clean, "\n", "\r\n"),
		"blank lines and spaces": edited(t, clean, "\n", "  \n\n"),
		"document markers":       "---\n" + clean + "...\n---\n",
		"keys in capitals":       edited(t, clean, "workloads:", "Workloads:", "deadline:", "DEADLINE:"),
		"values in capitals":     edited(t, clean, "[overload, rate_limit]", "[Overload, RATE_LIMIT]", "abandoned: input", "abandoned: Input", "lock: [retries", "lock: [Retries"),
		"yes for true":           edited(t, clean, ": true", ": Yes"),
		"quoted values":          edited(t, clean, "retries: 1", `retries: "1"`, " 8s", " '8s'", ": true", `: "true"`),
		"other durations":        edited(t, clean, "4.5s", "4500 ms", "300ms", "0.3S", "window: 30s", "window: 0.5m"),
		"other numbers":          edited(t, clean, "128000", "1.28e5", "max_attempts: 3", "max_attempts: 3.0", "3000", "3_000"),
		"a list of one":          edited(t, clean, "[fast]", "fast"),
		"empty keys":             edited(t, clean, "  batch:\n", "  batch:\n    hedge:\n    contract: ~\n"),
		"anchors and merges": edited(t, clean, "    provider: azure\n    model: small\n    class: fast\n", "    <<: &shared {class: fast, model: small}\n    provider: azure\n",
			"    model: medium\n    class: fast\n", "    <<: *shared\n    model: medium\n"),
	} {
		if p, err := routing.ParsePolicy("policy.yaml", []byte(text)); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if p.Hash() != mustParse(t, clean).Hash() {
			t.Errorf("%s: read as\n%s", name, p.YAML())
		}
	}
}

func TestErrorsGiveTheLineAndTheWayOut(t *testing.T) {
	for _, c := range [][3]string{
		{"timeout: 4.5s", "timout: 4.5s", `policy.yaml:48: workloads.chat.chain.0: unknown key "timout"; the nearest known key is "timeout"`},
		{"4.5s", "4.5", `:48: workloads.chat.chain.0.timeout: "4.5" is not a duration`},
		{"4.5s", "0s", `:48: workloads.chat.chain.0.timeout: must be above zero`},
		{"4.5s", "-1s", `:48: workloads.chat.chain.0.timeout: -1s is not between`},
		{"max_cost_usd: 0.08", "max_cost_usd: 0,08", `:40: workloads.chat.contract.max_cost_usd: "0,08" is not a number`},
		{"max_cost_usd: 0.08", "max_cost_usd: .nan", `is not a number`},
		{"input: 0.15", "input: 0,15", `:12: routes.main.price: a comma splits "0,15"`},
		{"burst: 500", "burst: 1,500", `:13: routes.main.limits: a comma splits "1,500"`},
		{"retries: 1", "retries: 1.5", `is not a whole number`},
		{"retries: 1", "retries: 101", `over the limit of 100`},
		{"route: main", "route: mian", `:48: workloads.chat.chain.0.route: no route is named "mian"; the nearest is "main"`},
		{"[overload, rate_limit]", "[overloaded]", `:52: workloads.chat.retry.classes.0: unknown class "overloaded"; use one of`},
		{"[overload, rate_limit]", "[accepted]", `accepted is not a failure`},
		{"failure_rate: 0.5", "failure_rate: 50", `:16: routes.main.breakers.0.failure_rate: 50 is over 1`},
		{"        failure_rate: 0.5\n", "", `:15: routes.main.breakers.0: needs failure_rate`},
		{"reserve: 300ms", "reserve: 8s", `:39: workloads.chat.contract.reserve: 8s leaves nothing`},
		{"side_effect_free: true", "side_effect_free: false", `:54: workloads.chat.hedge: runs a request twice`},
		{"input: 1, output: 5", "input: 1", `give both input and output`},
		{"{east: 3, west: 1}", "{east: 0}", `a weight above zero`},
		{"{pool: account}", "{pool: other}", `no route of pool "other" gives`},
		{"[2s, 20s]", "[20s, 2s]", `give two bounds, the lower first`},
		{"  batch:", "  chat:", `:56: workloads: key "chat" is given twice`},
		{"version: 1\n", "", "start the file with `version: 1`"},
		{"version: 1\n", "version: 2\nnovelty: 1\n", `:2: version: this release reads version 1, not 2`},
		{"    region: us", "\tregion: us", `not valid YAML`},
		{"version: 1\n", "version: 1\n---\n", `a second YAML document`},
		{"    region: us", "    api_key_env: sk-secret", `:8: routes.main.api_key_env: give the name of an environment variable`},
	} {
		_, err := routing.ParsePolicy("policy.yaml", []byte(edited(t, fullPolicy(t), c[0], c[1])))
		if err == nil || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v, want %s", c[1], err, c[2])
		}
	}
}

func TestAMoneyLimitNeedsPrices(t *testing.T) {
	err := mustParse(t, edited(t, fullPolicy(t), "    price: {input: 1, output: 5}\n", "")).CheckPrices()
	if err == nil || !strings.Contains(err.Error(), `policy.yaml:39: workloads.chat.contract.max_cost_usd: route "west" has no price`) {
		t.Errorf("err = %v", err)
	}
}

func TestOversizedInputIsRefused(t *testing.T) {
	multiplying := "version: 1\nroutes: {r: {}}\nworkloads:\n  w:\n    contract:\n      schema:\n        a: &a [x, x, x, x, x, x, x, x]\n"
	for level := 'b'; level <= 'm'; level++ {
		multiplying += "        " + string(level) + ": &" + string(level) + " [" + strings.Repeat("*"+string(level-1)+", ", 8) + "]\n"
	}
	for text, want := range map[string]string{
		strings.Repeat("# padding\n", yamlfile.MaxBytes/9): "larger than 4 MiB",
		multiplying: "once aliases are expanded",
		"workloads: {w: {contract: {schema: &loop [*loop]}}}": "once aliases are expanded",
		"": "the file is empty",
	} {
		if _, err := routing.ParsePolicy("policy.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: %.200v, want %s", text, err, want)
		}
	}
}

func TestPoliciesReadBackAsWritten(t *testing.T) {
	for seed := range 50 {
		text := string(routingtest.New(seed).Policy().YAML())
		if again := string(mustParse(t, text).YAML()); again != text {
			t.Fatalf("seed %d: wrote\n%s\nand then\n%s", seed, text, again)
		}
	}
}

func TestMatching(t *testing.T) {
	p := mustParse(t, fullPolicy(t))
	fields := func(pairs ...string) func(string) string {
		return func(name string) string {
			for i := 0; i < len(pairs); i += 2 {
				if pairs[i] == name {
					return pairs[i+1]
				}
			}
			return ""
		}
	}
	for name, c := range map[string][2]int{
		"the first match wins":     {p.MatchWorkload(fields("workload", "batch", "environment", "prod")), 0},
		"a name selects by itself": {p.MatchWorkload(fields("workload", "batch")), 1},
		"a match replaces a name":  {p.MatchWorkload(fields("workload", "chat")), -1},
		"a route's name decides":   {p.MatchRoute(fields("route", "west", "model", "small")), 2},
		"then provider and model":  {p.MatchRoute(fields("provider", "Azure", "model", "small")), 1},
		"a field that differs":     {p.MatchRoute(fields("provider", "openai", "model", "small", "region", "eu")), -1},
	} {
		if c[0] != c[1] {
			t.Errorf("%s: %d, want %d", name, c[0], c[1])
		}
	}
}

// FuzzParsePolicy expects a placed error, or a policy that can be written, read back and run.
func FuzzParsePolicy(f *testing.F) {
	f.Add(fullPolicy(f))
	for seed := range 4 {
		f.Add(string(routingtest.New(seed).Policy().YAML()))
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := routing.ParsePolicy("policy.yaml", []byte(text))
		if placed := new(yamlfile.Error); err != nil {
			if !errors.As(err, &placed) {
				t.Fatalf("an error without a place: %v", err)
			}
			return
		}
		if again := mustParse(t, string(p.YAML())); again.Hash() != p.Hash() {
			t.Fatalf("wrote\n%s\nand then\n%s", p.YAML(), again.YAML())
		}
		dice := routingtest.New(1)
		if engine, err := routing.NewEngine(p, dice); err == nil {
			rehearsal.Stage{Engine: engine}.Play(dice.Requests(p, midnight, 20, 0.7)...)
		}
	})
}
