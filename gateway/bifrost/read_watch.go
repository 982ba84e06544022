package bifrost

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/gateway"
)

// ruleKeys are those that the policy follows in a rule and its targets.
const ruleKeys = "id name enabled cel_expression scope priority targets fallbacks provider model weight"

// watchTheRest watches all that the policy does not follow, outside the rules.
func (b *reader) watchTheRest(root *gateway.Node) {
	b.WatchRest(root, "$schema providers governance client plugins model fallbacks config_store auth_config")
	b.WatchRest(root.Get("governance"), "routing_rules auth_config")
	b.WatchRest(root.Get("client"), "allowed_origins")
	for _, plugin := range root.Get("plugins").List() {
		if !slices.Contains([]string{"logging", "telemetry", "otel", "maxim", "datadog"}, plugin.Get("name").Text) {
			b.Watch(plugin)
		}
	}
	for _, provider := range b.providers.Items {
		network := provider.Get("network_config")
		b.WatchRest(provider, "keys network_config custom_provider_config send_back_raw_request send_back_raw_response")
		b.WatchRest(network, "base_url max_retries retry_backoff_initial retry_backoff_max default_request_timeout_in_seconds")
		// The keys' number, weights and models count. Their values do not.
		b.WatchAddress(provider, "keys custom_provider_config")
		b.WatchAddress(network, "base_url")
	}
}

// watchSkipped watches a rule that is left out, with the settings of the providers that it calls.
func (b *reader) watchSkipped(rule *gateway.Node) {
	b.WatchRest(rule, "id name enabled")
	for _, target := range slices.Concat(gateway.First(rule.Get("targets"), rule).List(), rule.Get("fallbacks").List()) {
		provider, _, _ := strings.Cut(target.Text, "/")
		b.Watch(b.providers.Get(cmp.Or(provider, target.Get("provider").Text), "network_config"))
	}
}
