model_list:
  - model_name: Team Llama
    litellm_params:
      model: hosted_vllm/meta-llama/Llama-3.3-70B-Instruct
      api_base: os.environ/VLLM_URL
      api_key: written-out-secret-1
      input_cost_per_token: 2e-7
      output_cost_per_token: 0.0000006
      order: 1
  - model_name: Team Llama
    litellm_params:
      model: groq/llama-3.3-70b-versatile
      litellm_credential_name: groq
      extra_headers: {x-token: written-out-secret-2}
      order: 2
  - model_name: laptop
    litellm_params: {model: ollama_chat/qwen3, api_base: "http://me:written-out-secret-3@ollama.test:11434"}
  - model_name: "openai/*"
    litellm_params: {model: "openai/*", api_key: written-out-secret-4}
  - model_name: pictures
    litellm_params: {model: openai/gpt-image-1}
    model_info: {mode: image_generation}

credential_list:
  - credential_name: groq
    credential_values: {api_key: written-out-secret-5}

environment_variables:
  VLLM_URL: http://vllm.test:8000/v1
  LANGFUSE_SECRET_KEY: written-out-secret-6

litellm_settings:
  success_callback: [langfuse]
  fallbacks: [{laptop: [Team Llama, pictures]}]

general_settings:
  master_key: written-out-secret-7
  database_url: postgresql://litellm:written-out-secret-8@db.test/litellm
