# Every section of a policy.
version: 1
replicas: 3
routes:
  main:
    provider: openai
    model: small
    region: us
    class: fast
    context_tokens: 128000
    capabilities: [tools, json_schema]
    price: {input: 0.15, output: 0.6, cached_input: 0.075, abandoned: input}
    limits: {requests_per_minute: 3000, burst: 500, pool: account}
    breakers:
      - classes: [transport, overload, timeout]
        failure_rate: 0.5
        min_samples: 10
        window: 30s
        open_for: 15s
        probes: 3
  east:
    provider: azure
    model: small
    class: fast
    capabilities: [tools, json_schema]
    price: {input: 0.2, output: 0.8}
    limits: {pool: account}
  west:
    provider: anthropic
    model: medium
    class: fast
    capabilities: [tools, json_schema]
    price: {input: 1, output: 5}
workloads:
  chat:
    match: {environment: prod}
    contract:
      deadline: 8s
      reserve: 300ms
      max_cost_usd: 0.08
      expected_output_tokens: 400
      requires: [tools]
      model_classes: [fast]
      side_effect_free: true
      schema: {type: object, required: [answer]}
    max_attempts: 3
    chain:
      - {route: main, timeout: 4.5s, first_token_timeout: 1s, retries: 1}
      - routes: {east: 3, west: 1}
        min_budget: 1.8s
        retries_by_class: {rate_limit: 0}
    retry: {classes: [overload, rate_limit], base: 100ms, cap: 2s, budget: 2s}
    fallback: {max_price_multiple: 10, hourly_budget_usd: 5, daily_budget_usd: 0}
    hedge: {after: 2s}
    tune: {lock: [retries, hedge], timeout: [2s, 20s], allow: [reorder]}
  batch:
    chain:
      - route: west
