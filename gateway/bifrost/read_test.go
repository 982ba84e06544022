package bifrost_test

import (
	"fmt"
	"testing"

	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/gateway/gatewaytest"
)

func configWith(network, fallbacks string) string {
	return fmt.Sprintf(`{"providers": {"openai": {"network_config": {%s}}, "groq": {}}, "model": "openai/a", "fallbacks": [%s]}`, network, fallbacks)
}

func TestStories(t *testing.T) {
	for _, s := range []gatewaytest.Story{
		{Name: "Bifrost's retries are each provider's", Config: configWith(`"max_retries": 2`, `"groq/b"`), Ask: gatewaytest.All, Faults: gatewaytest.Faults{"a": "503", "b": "503"}, Want: "a a a b !"},
		{Name: "Bifrost does not retry its timeout", Config: configWith(`"max_retries": 2`, `"groq/b"`), Ask: gatewaytest.All, Faults: gatewaytest.Faults{"a": "hang"}, Want: "a b"},
	} {
		s.Check(t)
	}
}

func TestNotes(t *testing.T) {
	gatewaytest.CheckNotes(t, []gatewaytest.Noted{
		{Config: configWith("", `"openai/a"`), Kind: gateway.SelfFallback, Key: "fallbacks.0"},
		{Config: configWith(`"max_retires": 1`, ""), Kind: gateway.Ignored, Key: "providers.openai.network_config.max_retires"},
		{Config: configWith(`"stream_idle_timeout_in_seconds": 5`, ""), Kind: gateway.NotModelled, Key: "providers.openai.network_config.stream_idle_timeout_in_seconds"},
	})
}
