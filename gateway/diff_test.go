package gateway_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/internal/testkit"
)

// runPatch applies a diff as the reports say to, but with no guessing.
func runPatch(t *testing.T, d gateway.Diff) (string, error) {
	t.Helper()
	if _, err := exec.LookPath("patch"); err != nil {
		t.Skip("patch is not installed")
	}
	command := exec.CommandContext(t.Context(), "patch", "-p0", "--batch", "--fuzz=0", "-d", d.Folder)
	command.Stdin = strings.NewReader(d.Text)
	out, err := command.CombinedOutput()
	return string(out), err
}

// revise changes the settings that are picked, or as many of them as the gateway takes together.
func revise(c *gateway.Config, picked func(gateway.Setting) bool) gateway.Revision {
	r := gateway.Revision{From: c.Policy, To: c.Policy}
	for _, s := range c.Settings() {
		r.Values = append(r.Values, s.Value)
	}
	for i, s := range c.Settings() {
		if r.Values[i] = 7; s.Values != nil {
			r.Values[i] = s.Values[len(s.Values)-1]
		}
		if p, err := c.With(r.Values); err == nil && picked(s) {
			r.To = p
		} else {
			r.Values[i] = s.Value
		}
	}
	return r
}

func everySetting(gateway.Setting) bool { return true }

// checkApplies holds a diff to giving the very files that Copies does, without a secret.
func checkApplies(t *testing.T, c *gateway.Config, r gateway.Revision) {
	t.Helper()
	d := testkit.Must(c.Diff(r))
	if strings.Contains(d.Text, "SECRET") || strings.Contains(d.Text, "hunter") || strings.Contains(d.Text, "4711") {
		t.Fatalf("a secret shows:\n%s", d.Text)
	}
	if d.Text == "" {
		return
	}
	if out, err := runPatch(t, d); err != nil || !d.Applies || strings.Contains(out, "offset") {
		t.Fatalf("%v: %s\n%s", err, out, d.Text)
	}
	for _, want := range testkit.Must(c.Copies(r.Values)) {
		if got := testkit.Must(os.ReadFile(filepath.Join(d.Folder, want.Name))); string(got) != string(want.Text) {
			t.Fatalf("patched %s:\n%s\nwant\n%s", want.Name, got, want.Text)
		}
	}
}

// secretive has keys of no known shape beside every setting.
const secretive = `model_list:
  - model_name: chat
    litellm_params:
      model: azure/gpt-4o
      api_key: hunter
      timeout: 30  # seconds, at most
      api_base: https://me:hunter@example.com
      # the old one was hunter
      num_retries: 1
      extra_headers:
        x-door: hunter
  - model_name: backup
    litellm_params:
      model: vertex_ai/gemini-pro
      vertex_credentials: |
        hunter
        4711
      timeout: 20
      novel_setting: hunter
  - {model_name: spare, litellm_params: {model: openai/gpt-4o, api_base: "https://example.com/v1", api_key: os.environ/KEY, timeout: 9}}
router_settings:
  fallbacks: [{chat: [backup, spare]}]
  redis_password: 4711
  num_retries: 2
  redis_pin: 4711
general_settings:
  master_key: hunter`

func TestADiffAppliesAndShowsNoKey(t *testing.T) {
	indented := "    " + strings.ReplaceAll(secretive, "\n", "\n    ")
	configs := map[string]files{
		"no last line break": {"config.yaml": secretive},
		"Windows":            {"config.yaml": "\ufeff" + strings.ReplaceAll(secretive+"\n", "\n", "\r\n")},
		"ConfigMap":          {"config.yaml": "apiVersion: v1\nkind: ConfigMap\ndata:\n  config.yaml: |\n" + indented + "\n"},
		"included":           {"config.yaml": "include: [my models/a.yaml]\nlitellm_settings:\n  request_timeout: 50\n", "my models/a.yaml": secretive},
	}
	for name, config := range configs {
		t.Run(name, func(t *testing.T) {
			nested := files{}
			for name, text := range config {
				nested["deploy/"+name] = text
			}
			lots := rand.New(rand.NewPCG(1, 1))
			for run := range 6 {
				c := nested.load(t, "deploy/config.yaml")
				checkApplies(t, c, revise(c, func(gateway.Setting) bool { return run == 0 || lots.IntN(3) == 0 }))
			}
		})
	}
}

func TestEveryGatewaysDiffAppliesOrIsRefusedWhole(t *testing.T) {
	eachConfig(t, func(t *testing.T, text string) {
		c := files{"config": text}.load(t, "config")
		r := revise(c, everySetting)
		d := testkit.Must(c.Diff(r))
		if d.Applies {
			checkApplies(t, c, r)
			return
		}
		out, err := runPatch(t, d)
		if err == nil || string(testkit.Must(os.ReadFile("config"))) != text || strings.Contains(d.Text, "SECRET") {
			t.Errorf("%s\n%s", out, d.Text)
		}
	})
}

func TestAKeyOnAChangedLineIsHidden(t *testing.T) {
	for _, rest := range []string{
		`api_key: hunter, timeout: 30}}`, `api_key:hunter, timeout: 30}}`, `timeout: 30, aws_secret_access_key: "hunter two"}}`,
		`timeout: 30}} # password hunter`, `timeout: 30}} # was sk-hunter`,
		`timeout: 30, api_base: "https://a.com/?key=hunter"}}`, `timeout: 30, odd: Zx9hunter8Qw3Er7}}`,
	} {
		text := "router_settings:\n  num_retries: 2\nmodel_list:\n  - {model_name: chat, litellm_params: {model: openai/gpt-4o, " + rest + "\n"
		c := files{"config.yaml": text}.load(t, "config.yaml")
		d := testkit.Must(c.Diff(revise(c, everySetting)))
		if d.Applies || strings.Contains(d.Text, "hunter") || !strings.Contains(d.Text, "timeout: 7") {
			t.Errorf("%s gives\n%s", rest, d.Text)
		}
		if out, err := runPatch(t, d); err == nil || string(testkit.Must(os.ReadFile("config.yaml"))) != text {
			t.Errorf("patch takes a part of it: %s", out)
		}
	}
}

func TestAPolicysDiffHasOnlyTheChangedLines(t *testing.T) {
	const workloads = 150
	text := "version: 1\nroutes:\n  main: {provider: openai, model: gpt-4o}\nworkloads:\n"
	for i := range workloads {
		text += fmt.Sprintf("  w%d:\n    chain:\n      - route: main\n        timeout: 30s\n        retries: 2\n", i)
	}
	c := files{"policy.yaml": text}.load(t, "policy.yaml")
	after := c.Policy.Clone()
	for i := range after.Workloads {
		after.Workloads[i].Chain[0].Timeout = 8 * time.Second
	}
	d := testkit.Must(c.Diff(gateway.Revision{From: c.Policy, To: after}))
	if removed := strings.Count(d.Text, "\n- "); removed != workloads || !strings.Contains(d.Text, "@@ workloads > w0 > chain > route: main\n") {
		t.Errorf("%d lines removed:\n%s", removed, d.Text)
	}
	if out, err := runPatch(t, d); err != nil || string(testkit.Must(os.ReadFile("policy.yaml"))) != strings.ReplaceAll(text, "30s", "8s") {
		t.Errorf("%v: %s", err, out)
	}
	var inferred *gateway.Config
	if d := testkit.Must(inferred.Diff(gateway.Revision{From: c.Policy, To: after})); d.Applies || !strings.Contains(d.Text, "timeout: 8s") {
		t.Errorf("an inferred policy gives %+v", d)
	}
}
