package litellm

import (
	"fmt"

	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/routing"
)

// proxyConfig stands for a LiteLLM proxy, the one gateway that logs only first failures.
const proxyConfig = `
model_list:
  - {model_name: a, litellm_params: {model: a}}
  - {model_name: b, litellm_params: {model: b}}
router_settings: {num_retries: %d, fallbacks: [a: [b]]}
`

// ProxyRules returns a workload with the proxy's rules and so many retries.
func ProxyRules(retries int) (*routing.Workload, error) {
	proxy, err := gateway.List{Gateway}.Parse("proxy", fmt.Appendf(nil, proxyConfig, retries))
	if err != nil {
		return nil, err
	}
	return &proxy.Policy.Workloads[0], nil
}
