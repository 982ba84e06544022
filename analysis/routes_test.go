package analysis

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/analysis/price"
)

func routeNames(in *Inputs) string {
	var names []string
	for _, route := range in.Routes {
		names = append(names, route.Name)
	}
	return strings.Join(names, " ")
}

const oneRoute = "version: 1\nroutes: {main: {provider: %s, model: %s}}\nworkloads: {default: {chain: [{route: main}]}}"

func TestAProviderIsMatchedUnderItsOtherNames(t *testing.T) {
	store := storeOf(t, "started_at,latency_ms,provider,model,outcome\n1772323200,900,azure.ai.openai,fast,accepted\n")
	for provider, want := range map[string]string{"azure": "main", "openai": "main azure.ai.openai/fast"} {
		if got := routeNames(read(t, store, Options{Current: policyOf(fmt.Sprintf(oneRoute, provider, "fast"))})); got != want {
			t.Errorf("with %s the routes are %q, want %q", provider, got, want)
		}
	}
	for pair, want := range map[[2]string]bool{
		{"aws.bedrock", "bedrock"}: true, {"Amazon Bedrock", "bedrock"}: true, {"gcp.vertex_ai", "vertex_ai"}: true,
		{"openai.chat", "OpenAI"}: true, {"anthropic.messages", "anthropic"}: true, {"google.generative-ai", "gemini"}: true,
		{"mistral_ai", "mistral"}: true, {"x_ai", "xai"}: true, {"gcp.gen_ai", "vertex"}: true,
		{"gcp.gemini", "vertex_ai"}: false, {"azure-east", "azure-west"}: false, {"vertex.anthropic.messages", "anthropic"}: false,
	} {
		if price.SameProvider(pair[0], pair[1]) != want {
			t.Errorf("%q are one provider: %t", pair, !want)
		}
	}
}

func TestADeploymentsFailuresStayWithItsAnswers(t *testing.T) {
	store := storeOf(t, `started_at,latency_ms,provider,model,deployment,outcome
1772323200,900,azure,prod,,overload
1772323201,900,azure,fast,prod,accepted
`)
	if got := routeNames(read(t, store, Options{})); got != "azure/fast" {
		t.Errorf("without a policy the routes are %q", got)
	}
	for _, model := range []string{"prod", "fast"} {
		if got := routeNames(read(t, store, Options{Current: policyOf(fmt.Sprintf(oneRoute, "azure", model))})); got != "main" {
			t.Errorf("with a route for %s the routes are %q", model, got)
		}
	}
}
