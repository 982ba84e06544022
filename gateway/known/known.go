// Package known lists the gateways. To add one, give it a folder beside this one and a line here.
package known

import (
	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/gateway/bifrost"
	"github.com/hindcast/hindcast/gateway/envoy"
	"github.com/hindcast/hindcast/gateway/langfuse"
	"github.com/hindcast/hindcast/gateway/litellm"
	"github.com/hindcast/hindcast/gateway/llmperf"
	"github.com/hindcast/hindcast/gateway/openrouter"
	"github.com/hindcast/hindcast/gateway/otel"
	"github.com/hindcast/hindcast/gateway/portkey"
)

// Gateways are all those whose configs or logs can be read.
var Gateways = gateway.List{
	litellm.Gateway,
	otel.Gateway,
	langfuse.Gateway,
	portkey.Gateway,
	envoy.Gateway,
	bifrost.Gateway,
	openrouter.Gateway,
	llmperf.Gateway,
}
