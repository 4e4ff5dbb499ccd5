model_list:
  - model_name: claude
    litellm_params:
      model: bedrock/converse/us.anthropic.claude-haiku-4-5-20251001-v1:0
      aws_region_name: us-east-1
      aws_access_key_id: written-out-secret-1
      aws_secret_access_key: written-out-secret-2
      weight: 3
  - model_name: claude
    litellm_params:
      model: vertex_ai/claude-haiku-4-5@20251001
      vertex_project: acme-prod
      vertex_location: europe-west1
      vertex_credentials: '{"private_key": "written-out-secret-3"}'
      weight: 1
  - model_name: gemini
    litellm_params:
      model: vertex_ai/gemini-2.5-flash
      vertex_project: acme-prod
  - model_name: gpt
    litellm_params:
      model: azure/prod-terra
      api_base: https://acme.openai.azure.com/openai/deployments/prod-terra
      api_version: 2024-10-21
      tenant_id: os.environ/AZURE_TENANT_ID
      client_id: os.environ/AZURE_CLIENT_ID
      client_secret: written-out-secret-4
    model_info:
      base_model: azure/gpt-5.6-terra

litellm_settings:
  request_timeout: 120
  fallbacks: [{"*": [gpt]}, {gemini: [claude]}]
