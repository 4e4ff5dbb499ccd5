applications:
- args:
    allow_anonymous: true
    kinds:
      default:
        cheap: cheap
        strong: strong
        gates:
        - schema
        - tool_args
        - truncated
        - empty_or_hedged
        - risk:
            weights: default-risk-6ac42620.json
            threshold: 0.7193741052451726
            samples: 1
            model:
            - other
        bucketer:
          weights: default-bucketer-9732e971.json
          strong_above: null
        learn: false
        hint:
          enabled: false
        mode: cascade
    models:
      cheap:
        api: openai
        base_url: http://127.0.0.1:1
        model: cheap
        price:
          input: 0.2
          output: 1.2
      other:
        api: openai
        base_url: http://127.0.0.1:1
        model: other
        price:
          input: 0.1
          output: 0.4
      strong:
        api: openai
        base_url: http://127.0.0.1:1
        model: strong
        price:
          input: 2
          output: 12
  import_path: serve_app:build
  name: hintgate
