# What each server and model does differently. Every row that matches applies, later rows last,
# and then the model's own `quirks`. Rows add to `refused`, and replace anything else. `model` is a
# regular expression searched for in the model's name; `server` is a list, where null is a server
# that we do not know. config/quirks.py explains the other keys.

# Servers
- server: [openai, azure, groq, gemini, deepseek]
  cache_control: false
  tool_result_images: false
  refused: [top_k, messages.reasoning_details]
- server: [groq, gemini, deepseek, ollama, vllm, llama.cpp, embedded]
  custom_tools: false
  developer_role: false
  encrypted_reasoning: false
  phases: false
- {server: [openai, azure, groq, deepseek], refused: [messages.extra_content, messages.tool_calls.extra_content]}
- {server: [openai, azure, groq, gemini], refused: [messages.reasoning_content]}
- {server: [openai, azure, gemini], refused: [messages.reasoning]}
# Bookkeeping that only OpenAI keeps.
- server: [groq, gemini]
  refused:
    [prompt_cache_key, prompt_cache_options, prompt_cache_retention, safety_identifier, verbosity, prediction,
     client_metadata]
- server: [openai, azure]
  cap_field: max_completion_tokens
  custom_tools: true
  developer_role: true
  python_patterns: true
  max_call_id_chars: 40
  max_stops: 4
  max_user_chars: 64
- {server: [openai, azure, groq], system_turns: anywhere}
- {server: [azure], key_header: api-key}
- server: [groq]
  cap_field: max_completion_tokens
  many_choices: false
  max_stops: 4
  service_tiers: {default: on_demand, priority: auto, fast: auto, scale: auto}
  refused:
    [logprobs, top_logprobs, logit_bias, presence_penalty,
     messages.refusal, messages.annotations, messages.audio, messages.function_call, messages.parsed]
- {server: [gemini], system_turns: first, max_stops: 5, refused: [store, metadata, seed, frequency_penalty]}
- server: [deepseek]
  cap_field: max_tokens
  many_choices: false
  json_schema: false
  system_turns: first
  vision: false
- server: [ollama]
  cap_field: max_tokens
  # Ollama cuts a prompt past its context without a word. Raise this with OLLAMA_CONTEXT_LENGTH.
  context_tokens: 4096
  many_choices: false
  prefill: true
- server: [vllm]
  system_turns: first
  prefill: true
  prefill_params: {continue_final_message: true, add_generation_prompt: false}
- {server: [llama.cpp], prefill: true, many_choices: false}
- {server: [embedded], prefill: true, many_choices: false, vision: false, tools: unsupported, context_tokens: 8192}

# Open models
- {model: 'qwen3(?!.*(instruct|coder))', thinks: true, thinking_off: {reasoning_effort: none}}
- model: 'qwen3(?!.*(instruct|coder))'
  server: [vllm, llama.cpp]
  thinking_off: {chat_template_kwargs: {enable_thinking: false}}
- {model: 'qwen-?(3\.[5-9]|[4-9](?!\d*b))', system_turns: first, developer_role: false}
- {model: 'gpt-oss|deepseek-r1|deepseek-reasoner|qwq|-thinking', thinks: true, thinking_off: null}
- {model: 'gpt-oss|smollm|llama-?3\.[13]', vision: false}
- {model: 'gpt-oss', efforts: {none: low, minimal: low, xhigh: high, max: high}}
- server: [groq]
  model: 'qwen3'
  efforts: {minimal: default, low: default, medium: default, high: default, xhigh: default, max: default}
- {server: [groq], model: '^(?!.*(gpt-oss|qwen3))', refused: [reasoning_effort]}
- {server: [groq], model: 'gpt-oss', max_output_tokens: 65536}
- {server: [groq], model: 'qwen3-32b', max_output_tokens: 40960}
- {server: [groq], model: 'llama-3\.3', max_output_tokens: 32768}
- {server: [groq], model: 'llama-4', max_output_tokens: 8192}

# Mistral's API and chat templates take ids of nine letters and digits.
- {model: '(mis|mix|minis|codes|devs|magis|pix)tral', max_call_id_chars: 9}

# DeepSeek
- server: [deepseek]
  model: 'deepseek-(v4|flash)'
  thinks: true
  thinking_off: {thinking: {type: disabled}}
  forced_tool_choice: without_thinking
  efforts: {minimal: low}
- {server: [deepseek], call_state: reasoning_content}

# OpenAI
- {model: '(^|/)(chat)?gpt-(3|4)', encrypted_reasoning: false, phases: false, refused: [reasoning_effort, verbosity]}
- {model: 'gpt-4o', max_output_tokens: 16384}
- {model: 'gpt-4\.1', max_output_tokens: 32768}
- {model: '(^|/)o[134](-|$)', max_output_tokens: 100000}
- model: '(^|/)(gpt-[5-9]|o[134](-|$))'
  thinks: true
  thinking_off: null
  cap_field: max_completion_tokens
  cache_control: false
  encrypted_reasoning: true
  python_patterns: true
  max_user_chars: 64
  refused: [top_k]
  refused_while_thinking:
    [temperature, top_p, presence_penalty, frequency_penalty, logit_bias, logprobs, top_logprobs]
- {model: '(^|/)o[134](-|$)', efforts: {none: low, minimal: low, xhigh: high, max: high}, refused: [verbosity]}
- {model: 'gpt-5(-|$)', efforts: {none: minimal, xhigh: high, max: high}}
- {model: 'gpt-(5\.|6)', efforts: {none: low, minimal: low}, chat_efforts: {max: xhigh}}
- {model: 'gpt-(5\.[3-9]|[6-9])', phases: true}
- {model: 'gpt-5\.[124]', thinks: false, thinking_off: {reasoning_effort: none}, efforts: {minimal: low, max: xhigh}}
- {model: 'gpt-5\.4', tools: without_thinking}
- {model: 'gpt-5\.5', thinking_off: {reasoning_effort: none}}
- model: 'gpt-5\.6|gpt-6-(luna|sol)|gpt-6\.1-terra'
  thinking_off: {reasoning_effort: none}
  tools: without_thinking
  many_choices: false
  context_tokens: 1050000
- {model: 'gpt-6(\.\d)?-astra|gpt-6\.[12]-sol', tools: responses_only, many_choices: false}
- {model: 'gpt-6-luna|gpt-6\.3-astra', refused: [stop]}

# Google
- {model: 'gemini-(2\.5|[3-9])', thinks: true, thinking_off: null, efforts: {none: low, xhigh: high, max: high}}
- {model: 'gemini-(2\.5|3)', max_output_tokens: 65536}
- {model: 'gemini-2\.5-flash', thinking_off: {reasoning_effort: none}}
- {model: 'gemini-[3-9]', server: [gemini, null], call_state: thought_signature}

# Anthropic
- {server: [anthropic], key_header: x-api-key, many_choices: false, blank_stops: false, max_user_chars: 512}
- {model: 'claude', cache_control: true}
# Of the older models some refuse a system turn, and others skip it without a word.
- {model: 'claude', server: [anthropic], system_turns: first}
- {model: 'claude-(opus-4[-.]8|(opus|fable)-5|\w+-5[-.][5-9]|\w+-[6-9])', server: [anthropic], system_turns: anywhere}
- {model: 'claude-(\w+-[5-9]|opus-4[-.][7-9])', server: [anthropic], refused: [temperature, top_p, top_k, thinking.budget_tokens]}
- {model: 'claude-\w+-4[-.][6-9]', max_output_tokens: 128000}
- model: 'claude-(\w+-4([-.][015])?(-\d{8})?$|haiku-4[-.]5|3[-.]7)'
  server: [anthropic]
  thinking_budget: true
  max_output_tokens: 64000
  refused_while_thinking: [temperature, top_p, top_k]
- {model: 'claude-opus-4([-.][01])?(-\d{8})?$', max_output_tokens: 32000}
- {model: 'claude-\w+-[5-9]', thinks: true, thinking_off: null, forced_tool_choice: false, max_output_tokens: 128000}
- {model: 'claude-(haiku|sonnet)', refused: [speed]}
- model: 'claude-haiku-4[-.]5'
  prefill: true
  context_tokens: 200000
  max_output_tokens: 64000
  refused_betas: [context-1m]
- model: 'claude-((opus|sonnet)-5|haiku-5[-.]5)(-\d{8})?$'
  thinking_off: {thinking: {type: disabled}}
  forced_tool_choice: true
- {model: 'claude-sonnet-5[-.]5', thinking_off: {thinking: {type: between_tools}}}

# OpenRouter has one switch for every model whose thinking can be turned off.
- server: [openrouter]
  model: 'qwen3(?!.*(instruct|coder|thinking))|gemini-2\.5-flash|claude-(opus|sonnet)-5$'
  thinking_off: {reasoning: {effort: none}}
- {server: [openrouter], many_choices: false, prefill: false}

# Clouds. Claude and Gemini there also match the rows of their makers' servers.
- server: [bedrock, vertex]
  model: 'claude'
  key_header: authorization
  # One beta that they do not know fails the request.
  known_betas:
    [compact-, computer-use-, context-1m-, context-management-, dangerous-tool-use-, interleaved-thinking-,
     thinking-binding-controls-, thinking-display-updates-, tool-search-tool-, effort-, fine-grained-tool-streaming-,
     mid-conversation-output-config-, mid-conversation-tool-changes-]
  renamed_betas: {advanced-tool-use-2025-11-20: tool-search-tool-2025-10-19}
  refused:
    [service_tier, speed, system.cache_control.scope, tools.cache_control.scope, messages.content.cache_control.scope]
- {server: [bedrock], model: 'claude', refused: [cache_control, tools.eager_input_streaming]}
- server: [vertex]
  model: 'claude'
  known_betas:
    [compact-, computer-use-, context-1m-, context-management-, dangerous-tool-use-, interleaved-thinking-,
     thinking-binding-controls-, thinking-display-updates-, tool-search-tool-, inline-tools-, per-turn-control-,
     web-search-]
- server: [bedrock, vertex]
  model: '^(?!.*(claude|gemini))'
  cap_field: max_tokens
  cache_control: false
  custom_tools: false
  developer_role: false
  many_choices: false
  system_turns: first
  tool_result_images: false
  refused:
    [store, metadata, user, service_tier, prompt_cache_key, prompt_cache_options, prompt_cache_retention,
     safety_identifier, verbosity, prediction, client_metadata]
- {server: [vertex], model: 'mistral|codestral', stream_usage: false, refused: [seed]}
# Converse
- server: [bedrock]
  model: '^(?!.*claude)'
  forced_tool_choice: false
  json_schema: false
  max_call_id_chars: 64
  max_stops: 4
  stream_usage: false
  refused: [seed, frequency_penalty, presence_penalty, parallel_tool_calls, top_k, tools.function.strict]
- {server: [bedrock], model: '^(?!.*(claude|gpt-))', thinks: false, thinking_off: {}, refused: [reasoning_effort]}
- {server: [bedrock], model: 'deepseek\.r1|-thinking', thinks: true, thinking_off: null}
- {server: [bedrock], model: '^(?!.*(claude|nova|mistral))', refused: [stop]}
- {server: [bedrock], model: 'nova', forced_tool_choice: true}
- {server: [bedrock], model: 'nova-(micro|lite|pro)', max_output_tokens: 10000}
- {server: [bedrock], model: 'nova-micro|llama3-[13]', vision: false}
- {server: [bedrock], model: 'llama|mistral', streams_tools: false}
- {server: [bedrock], model: 'llama3', max_output_tokens: 4096}
- {server: [bedrock], model: 'llama4', max_output_tokens: 8192}
