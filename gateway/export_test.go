package gateway_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/gateway/gatewaytest"
	"github.com/hindcast/hindcast/gateway/known"
	"github.com/hindcast/hindcast/internal/testkit"
)

// eachConfig runs a test on one config of each gateway.
func eachConfig(t *testing.T, test func(t *testing.T, text string)) {
	files, _ := filepath.Glob("*/testdata/config.*") // the pattern is well formed
	if len(files) != len(known.Gateways.Names()) {
		t.Fatalf("found %v, want a config for each gateway", files)
	}
	for _, path := range files {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(filepath.Dir(filepath.Dir(path)), func(t *testing.T) { test(t, string(text)) })
	}
}

func TestRoundTrips(t *testing.T) {
	eachConfig(t, func(t *testing.T, text string) {
		c := gatewaytest.MustParse(t, text)
		gatewaytest.CheckRoundTrip(t, c)
		// Through a hindcast policy nothing at all changes.
		if native := gatewaytest.MustParse(t, string(gatewaytest.MustExport(t, text, gateway.Native).Text)); native.Policy.Hash() != c.Policy.Hash() {
			t.Errorf("as a hindcast policy:\n%s\nwant\n%s", native.Policy.YAML(), c.Policy.YAML())
		}
	})
}

func TestKeysStayInTheirFile(t *testing.T) {
	eachConfig(t, func(t *testing.T, text string) {
		c := gatewaytest.MustParse(t, text)
		said := fmt.Sprint(c.Assumptions(), c.Warnings(nil), c.Notes, string(testkit.Must(c.EditedPolicy(c.Policy, c.Policy))))
		for _, to := range append(known.Gateways.Names(), gateway.Native) {
			e := gatewaytest.MustExport(t, text, to)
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
	for _, to := range known.Gateways.Names() {
		var lost []string
		for _, l := range gatewaytest.MustExport(t, string(text), to).Losses {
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
		e := gatewaytest.MustExport(t, "{version: 1, routes: {a: {provider: acme, model: m}}, workloads: {chat: {chain: [{route: a}]}}}", to)
		if !bytes.Contains(e.Text, []byte("fill-in.invalid")) || !strings.Contains(fmt.Sprint(e.Remaining), "address of route a") {
			t.Errorf("%s: %s\n%v", to, e.Text, e.Remaining)
		}
	}
}

func TestExportRefusesAChainOutsideItsContract(t *testing.T) {
	_, err := known.Gateways.Export(gatewaytest.MustParse(t, gatewaytest.NativePolicy("", "chat: {contract: {requires: [vision]}, chain: [{route: a}]}")), "portkey")
	if err == nil || !strings.Contains(err.Error(), "config:6: workloads.chat.chain: no route meets the contract") {
		t.Errorf("err = %v", err)
	}
}

func TestRoutesAreAlignedAcrossGateways(t *testing.T) {
	const policy = `{version: 1, workloads: {chat: {chain: [{routes: {main: 1, own: 1}}, {route: backup}]}}, routes: {
		main: {provider: google, model: a}, own: {provider: acme, model: b}, backup: {provider: openai, model: c}}}`
	current := gatewaytest.MustParse(t, policy).Policy
	for _, to := range known.Gateways.Names() {
		c := gatewaytest.MustParse(t, string(gatewaytest.MustExport(t, policy, to).Text))
		if c.AlignWith(current); c.Policy.Check() != nil || len(c.Policy.Routes) != 3 {
			t.Fatalf("%s: %v\n%s", to, c.Policy.Check(), c.Policy.YAML())
		}
		for _, r := range c.Policy.Routes {
			if i := current.RouteIndex(r.Name); i < 0 || current.Routes[i].Model != r.Model {
				t.Errorf("%s: route %s of model %s is not the policy's", to, r.Name, r.Model)
			}
		}
	}
	moved := gatewaytest.MustParse(t, `{"provider": "azure-openai", "override_params": {"model": "c"}}`)
	if moved.AlignWith(current); moved.Policy.Routes[0].Name == "backup" {
		t.Error("the same model at another provider is another route")
	}
}
