# What each server and model does differently. Every row that matches applies, later rows last,
# and then the model's own `quirks`. `model` is a regular expression searched for in the model's
# name; `server` is a list. config/quirks.py explains the other keys.

# Servers
- {server: [openai, azure], cap_field: max_completion_tokens, cache_control: false, refused: [top_k]}
- {server: [azure], key_header: api-key}
- server: [groq]
  cap_field: max_completion_tokens
  many_choices: false
  cache_control: false
  refused: [logprobs, top_logprobs, logit_bias, presence_penalty, top_k]
- {server: [gemini], cache_control: false, refused: [top_k]}
- server: [ollama]
  # Ollama cuts a prompt past its context without a word. Raise this with OLLAMA_CONTEXT_LENGTH.
  context_tokens: 4096
  many_choices: false
  prefill: true
- server: [vllm]
  prefill: true
  prefill_params: {continue_final_message: true, add_generation_prompt: false}
- {server: [llama.cpp], prefill: true, many_choices: false}
- {server: [embedded], prefill: true, many_choices: false, vision: false, tools: unsupported, context_tokens: 8192}

# Open models
- {model: 'qwen3(?!.*(instruct|coder))', thinks: true, thinking_off: {reasoning_effort: none}}
- model: 'qwen3(?!.*(instruct|coder))'
  server: [vllm, llama.cpp]
  thinking_off: {chat_template_kwargs: {enable_thinking: false}}
- {model: 'gpt-oss|deepseek-r1|deepseek-reasoner|qwq|-thinking', thinks: true, thinking_off: null}
- {model: 'gpt-oss|smollm|llama-?3\.[13]', vision: false}

# OpenAI
- model: '(^|/)(gpt-[5-9]|o[134](-|$))'
  thinks: true
  thinking_off: null
  cap_field: max_completion_tokens
  cache_control: false
  refused: [top_k]
  refused_while_thinking:
    [temperature, top_p, presence_penalty, frequency_penalty, logit_bias, logprobs, top_logprobs]
- {model: 'gpt-(5\.|6)', efforts: {minimal: low, max: xhigh}}
- {model: 'gpt-5\.[124]', thinks: false, thinking_off: {reasoning_effort: none}}
- {model: 'gpt-5\.4', tools: without_thinking}
- {model: 'gpt-5\.5', thinking_off: {reasoning_effort: none}}
- model: 'gpt-5\.6|gpt-6-(luna|sol)|gpt-6\.1-terra'
  thinking_off: {reasoning_effort: none}
  tools: without_thinking
  many_choices: false
  context_tokens: 1050000
- {model: 'gpt-6(\.\d)?-astra|gpt-6\.[12]-sol', tools: responses_only, many_choices: false}
- {model: 'gpt-6-luna|gpt-6\.3-astra', refused: [top_k, stop]}

# Google
- {model: 'gemini-(2\.5|[3-9])', thinks: true, thinking_off: null}
- {model: 'gemini-2\.5-flash', thinking_off: {reasoning_effort: none}}

# Anthropic
- server: [anthropic]
  key_header: x-api-key
  many_choices: false
  max_output_tokens: 32000
  refused: [temperature, top_p, top_k]
- {model: 'claude-\w+-[5-9]', thinks: true, thinking_off: null, forced_tool_choice: false, max_output_tokens: 128000}
- {model: 'claude-haiku-4[-.]5', prefill: true, thinking_budget: true, context_tokens: 200000, max_output_tokens: 64000}
- model: 'claude-((opus|sonnet)-5|haiku-5[-.]5)(-\d{8})?$'
  thinking_off: {thinking: {type: disabled}}
  forced_tool_choice: true
- {model: 'claude-sonnet-5[-.]5', thinking_off: {thinking: {type: between_tools}}}

# OpenRouter has one switch for every model whose thinking can be turned off.
- server: [openrouter]
  model: 'qwen3(?!.*(instruct|coder|thinking))|gemini-2\.5-flash|claude-(opus|sonnet)-5$'
  thinking_off: {reasoning: {effort: none}}
- {server: [openrouter], many_choices: false, prefill: false}
