version: 1
routes:
  main:
    provider: acme
    model: acme-fast
    price: {input: 1, output: 3}
    breakers:
      - {failure_rate: 0.15}
  backup:
    provider: borealis
    model: borealis-pro
    price: {input: 5, output: 25}
workloads:
  chat:
    contract: {deadline: 22s, expected_output_tokens: 150, side_effect_free: true}
    chain:
      - {route: main, timeout: 11s, retries: 1}
      - {route: backup, timeout: 6.2s, retries: 1}
    retry: {base: 1s, cap: 4s}
