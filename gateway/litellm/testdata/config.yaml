# A proxy with a balanced group, a lone primary and shared settings.
model_list:
  - model_name: chat
    litellm_params: &east
      model: azure/small-east
      api_base: https://east.example.com/?key=SECRET
      api_key: sk-SECRET
      weight: 3
    model_info: {id: east}
  - model_name: chat
    litellm_params:
      <<: *east
      model: azure/small-west
      weight: 1
    model_info: {id: west}
  - model_name: summarize
    litellm_params:
      model: openai/medium
      api_key: os.environ/OPENAI_API_KEY
      timeout: 45   # long documents
      input_cost_per_token: 0.000001
      output_cost_per_token: 0.000004
  - model_name: backup
    litellm_params: {model: anthropic/large, api_key: sk-SECRET}

router_settings:
  num_retries: 1
  timeout: 20
  fallbacks:
    - chat: [backup]
    - summarize: [chat]

general_settings:
  master_key: sk-SECRET
