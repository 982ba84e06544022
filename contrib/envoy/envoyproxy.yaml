# Makes Envoy AI Gateway log each upstream attempt, for hindcast. Merge it into the
# EnvoyProxy resource of your gateway. It follows Envoy Gateway's API reference and
# has not been run against a cluster.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
metadata:
  name: envoy-ai-gateway
spec:
  telemetry:
    accessLog:
      settings:
        # One line for each attempt. This type is off unless it is named.
        - type: Upstream
          sinks: &stdout
            - type: File
              file: {path: /dev/stdout}
          format: &format
            type: JSON
            json:
              access_log_type: "%ACCESS_LOG_TYPE%"
              x-request-id: "%REQ(X-REQUEST-ID)%"
              start_time: "%START_TIME%"
              duration: "%DURATION%"
              method: "%REQ(:METHOD)%"
              response_code: "%RESPONSE_CODE%"
              response_flags: "%RESPONSE_FLAGS%"
              upstream_cluster: "%UPSTREAM_CLUSTER%"
              upstream_request_attempt_count: "%UPSTREAM_REQUEST_ATTEMPT_COUNT%"
              gen_ai.provider.name: "%DYNAMIC_METADATA(io.envoy.ai_gateway:backend_name)%"
              gen_ai.request.model: "%REQ(X-AI-EG-MODEL)%"
              gen_ai.request.model_override: "%DYNAMIC_METADATA(io.envoy.ai_gateway:model_name_override)%"
              gen_ai.response.model: "%DYNAMIC_METADATA(io.envoy.ai_gateway:response_model)%"
              # Tokens need llmRequestCosts with these metadata keys on the AIGatewayRoute.
              gen_ai.usage.input_tokens: "%DYNAMIC_METADATA(io.envoy.ai_gateway:llm_input_token)%"
              gen_ai.usage.output_tokens: "%DYNAMIC_METADATA(io.envoy.ai_gateway:llm_output_token)%"
              gen_ai.usage.cache_read.input_tokens: "%DYNAMIC_METADATA(io.envoy.ai_gateway:llm_cached_input_token)%"
              gen_ai.usage.cache_creation.input_tokens: "%DYNAMIC_METADATA(io.envoy.ai_gateway:llm_cache_creation_input_token)%"
              token_latency_ttft: "%DYNAMIC_METADATA(io.envoy.ai_gateway:token_latency_ttft)%"
        # One line for each request, with its arrival, its end and its tokens.
        - type: Route
          sinks: *stdout
          format: *format
