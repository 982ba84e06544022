version: 1
routes:
  main:
    provider: acme
    model: acme-fast
    price: {input: 0.4, output: 2}
  backup:
    provider: borealis
    model: borealis-pro
    price: {input: 1.2, output: 6}
workloads:
  chat:
    contract: {deadline: 42s, expected_output_tokens: 200, side_effect_free: true}
    chain:
      - {route: main, timeout: 14s}
      - {route: backup, timeout: 5.5s, retries: 5}
    retry: {base: 100ms, cap: 8s}
  extraction:
    contract: {deadline: 42s, expected_output_tokens: 250, side_effect_free: true}
    chain:
      - {route: main, timeout: 14s}
      - {route: backup, timeout: 14s, retries: 2}
    retry: {base: 1s, cap: 4s}
    hedge: {after: 6.4s}
