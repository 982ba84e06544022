version: 1
routes:
  main:
    provider: acme
    model: acme-fast
    price: {input: 0.25, output: 1.25}
    breakers:
      - {consecutive_failures: 3}
  backup:
    provider: borealis
    model: borealis-pro
    price: {input: 2, output: 6}
workloads:
  chat:
    contract: {deadline: 72s, expected_output_tokens: 150, side_effect_free: true}
    chain:
      - {route: main, timeout: 5.9s, retries: 2}
      - {route: backup, timeout: 14s, retries: 2}
    retry: {base: 500ms, cap: 4s}
