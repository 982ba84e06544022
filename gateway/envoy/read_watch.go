package envoy

import "github.com/hindcast/hindcast/gateway"

// watch watches all of a resource that the policy does not follow.
func (e *reader) watch(resource *gateway.Node) {
	switch spec := resource.Get("spec"); resource.Get("kind").Text {
	case "Secret", "BackendSecurityPolicy":
	case "AIServiceBackend", "Backend", "BackendTLSPolicy":
		e.WatchAddress(resource, "spec")
	case "AIGatewayRoute":
		e.watchRoute(spec)
	case "BackendTrafficPolicy":
		e.watchTraffic(spec)
	default:
		e.WatchRest(spec, "")
	}
}

func (e *reader) watchRoute(spec *gateway.Node) {
	e.WatchRest(spec, "rules parentRefs targetRefs llmRequestCosts")
	for _, rule := range spec.Get("rules").List() {
		e.WatchRest(rule, "name matches backendRefs timeouts streamIdleTimeout modelsOwnedBy modelsCreatedAt")
		e.WatchRest(rule.Get("timeouts"), "request")
		for _, match := range rule.Get("matches").List() {
			e.WatchRest(match, "headers")
		}
		for _, ref := range rule.Get("backendRefs").List() {
			e.WatchRest(ref, "name modelNameOverride priority weight")
		}
	}
}

func (e *reader) watchTraffic(spec *gateway.Node) {
	e.WatchRest(spec, "targetRefs targetRef retry healthCheck timeout")
	for _, ref := range gateway.First(spec.Get("targetRefs"), spec.Get("targetRef")).List() {
		e.WatchRest(ref, "group kind name")
	}
	e.WatchRest(spec.Get("timeout"), "http")
	e.WatchRest(spec.Get("timeout", "http"), "requestTimeout")
	e.WatchRest(spec.Get("retry"), "numRetries numAttemptsPerPriority perRetry retryOn")
	e.WatchRest(spec.Get("retry", "retryOn"), "triggers httpStatusCodes")
	e.WatchRest(spec.Get("retry", "perRetry"), "timeout backOff")
	e.WatchRest(spec.Get("retry", "perRetry", "backOff"), "baseInterval maxInterval")
	e.WatchRest(spec.Get("healthCheck"), "passive")
	e.WatchRest(spec.Get("healthCheck", "passive"), `consecutive5XxErrors interval baseEjectionTime maxEjectionPercent
		alwaysEjectOneEndpoint consecutiveGatewayErrors splitExternalLocalOriginErrors`)
}
