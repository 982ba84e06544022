apiVersion: v1
kind: Secret
metadata: {name: openai-key}
stringData: {apiKey: sk-SECRET}
---
apiVersion: aigateway.envoyproxy.io/v1beta1
kind: AIGatewayRoute
metadata: {name: chat}
spec:
  parentRefs: [{kind: Gateway, name: edge}]
  rules:
    - matches:
        - headers: [{type: Exact, name: x-ai-eg-model, value: small}]
      backendRefs:
        - {name: openai, priority: 0}
        - {name: bedrock, priority: 1, modelNameOverride: large}
      timeouts: {request: 45s}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata: {name: failover}
spec:
  targetRefs: [{kind: HTTPRoute, name: chat}]
  retry:
    numRetries: 4
    numAttemptsPerPriority: 2
    perRetry:
      timeout: 10s
      backOff: {baseInterval: 100ms, maxInterval: 1s}
    retryOn:
      triggers: [5xx, retriable-status-codes]
      httpStatusCodes: [429]
  healthCheck:
    passive: {consecutive5XxErrors: 3, baseEjectionTime: 20s, maxEjectionPercent: 100}
