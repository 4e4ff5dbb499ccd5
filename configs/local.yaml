# Two small open models in process, on loopback: no key, no GPU. The first start downloads 4.1 GB.
# The models are the slow part here, so Serve's fast path (see prod.yaml) is left off.

http_options: {host: 127.0.0.1, port: 8000}

applications:
  - name: hintgate
    import_path: serve_app:build
    args:
      models:
        # Nominal prices, in USD per million tokens, so that receipts have something to add up.
        smol-360m:
          api: embedded
          model: HuggingFaceTB/SmolLM2-360M-Instruct
          price: {input: 0.2, output: 1.2}
        smol-1.7b:
          api: embedded
          model: HuggingFaceTB/SmolLM2-1.7B-Instruct
          quantization: Q4_0
          price: {input: 2, output: 12}
      kinds:
        # `cascade` trusts the gates, so the first request shows it at work. The default, `auto`, proves itself first.
        default: {cheap: smol-360m, strong: smol-1.7b, mode: cascade}
        maths: {gates: [truncated, empty_or_hedged, arithmetic]}
      allow_anonymous: true

    # Each model replica holds its own copy of the weights.
    deployments:
      - name: CheapModel
        autoscaling_config: {min_replicas: 1, max_replicas: 1}
      - name: StrongModel
        autoscaling_config: {min_replicas: 1, max_replicas: 1}
