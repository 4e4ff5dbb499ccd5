model_list:
  - model_name: chat
    litellm_params:
      model: openai/gpt-5.6-terra
      api_key: os.environ/OPENAI_API_KEY
      rpm: 900
  - model_name: chat
    litellm_params:
      model: azure/terra-sweden
      api_base: https://acme-sweden.openai.azure.com/
      api_key: os.environ/AZURE_SWEDEN_KEY
      api_version: "2025-04-01-preview"
      timeout: 45
      rpm: 300
  - model_name: claude
    litellm_params:
      model: anthropic/claude-opus-5
      max_tokens: 2048
  - model_name: quick
    litellm_params:
      model: gpt-5.6-luna
  - model_name: vectors
    litellm_params:
      model: openai/text-embedding-3-small
    model_info:
      mode: embedding

router_settings:
  routing_strategy: simple-shuffle
  num_retries: 3
  timeout: 90
  model_group_alias:
    gpt-4o: chat
    legacy: {model: claude, hidden: true}
  fallbacks: [{chat: [claude]}, {claude: [chat]}]

litellm_settings:
  default_fallbacks: [chat]
  context_window_fallbacks: [{quick: [chat]}]

general_settings:
  master_key: os.environ/LITELLM_MASTER_KEY
