# For Claude Code: docs/agents.md has the lines to paste. Needs ANTHROPIC_API_KEY and HINTGATE_KEY.
# Every setting under `args` is in docs/configuration.md.

http_options: {host: 0.0.0.0, port: 8000}

controller_options:
  runtime_env:
    # Serve's fast path. HAProxy comes with Ray on Linux only; elsewhere drop ENABLE_HA_PROXY.
    env_vars: &fast_path
      RAY_SERVE_THROUGHPUT_OPTIMIZED: "1"
      RAY_SERVE_ENABLE_HA_PROXY: "1"
      RAY_SERVE_HAPROXY_NBTHREAD: "1"
      RAY_SERVE_HAPROXY_TUNE_BUFSIZE: "131072"  # an image passes in fewer pieces
      RAY_SERVE_HAPROXY_HARD_STOP_AFTER_S: "900"  # as long as a replica may take to drain
      # While splicing a body, HAProxy misses a client that leaves, and the model call runs on.
      # Ray has no switch for it, so the line rides in on the one that ends its `defaults` section.
      RAY_SERVE_HAPROXY_BALANCE_ALGORITHM: "leastconn\n    no option splice-request"
      RAY_SERVE_HAPROXY_METRICS_ENABLED: "0"  # a log line a request; hintgate has its own metrics
      RAY_SERVE_CONTROL_LOOP_INTERVAL_S: "0.3"
      RAY_SERVE_METRICS_EXPORT_INTERVAL_MS: "500"  # requests wait while a backlog is exported
      RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH: "268435456"  # for large bodies, when HAProxy is off
      RAY_worker_niceness: "0"  # or requests wait behind Ray's own monitoring

applications:
  - name: hintgate
    import_path: serve_app:build
    runtime_env: {env_vars: *fast_path}
    args:
      # Hidden thinking sends no content, so the strong models need a long timeout.
      models:
        haiku: {api: anthropic, model: claude-haiku-5-5, api_key_env: ANTHROPIC_API_KEY, timeout_s: 120}
        sonnet: {api: anthropic, model: claude-sonnet-5-6, api_key_env: ANTHROPIC_API_KEY, timeout_s: 600}
        opus: {api: anthropic, model: claude-opus-5-6, api_key_env: ANTHROPIC_API_KEY, timeout_s: 600}
      # A kind for each model that a developer can choose, so that none is moved to a dearer one.
      kinds:
        default: {cheap: haiku, strong: opus}
        sonnet: {cheap: haiku, strong: sonnet}
        haiku: {cheap: haiku, strong: haiku, mode: strong}
      # The longest pattern wins. Whatever version is asked for, the models above answer.
      aliases: {"claude-*": default, "claude-sonnet-*": sonnet, "claude-haiku-*": haiku}
      keys:
        developers: {key_env: HINTGATE_KEY}
        admin: {key_env: HINTGATE_ADMIN_KEY, admin: true, optional: true}  # opens /dashboard
      ledger: {url: "sqlite:///hintgate.db"}

    # A stage grows when its replicas average more jobs in flight than the target, or 75% of a core.
    deployments:
      - name: Router
        user_config: {force_strong: []}  # the kill switch: kinds, or "*"
        autoscaling_config:
          min_replicas: 1
          max_replicas: 2
          target_ongoing_requests: 1000
          policy: &by_load {policy_function: "serve_app.deployments.scaling:by_load"}
      - name: Bucketer
        autoscaling_config: {min_replicas: 1, max_replicas: 2, target_ongoing_requests: 1, policy: *by_load}
      - name: CheapModel
        autoscaling_config: {min_replicas: 1, max_replicas: 4, target_ongoing_requests: 500, policy: *by_load}
      - name: GateEvaluator
        autoscaling_config: {min_replicas: 1, max_replicas: 4, target_ongoing_requests: 2, policy: *by_load}
      - name: StrongModel
        autoscaling_config: {min_replicas: 1, max_replicas: 4, target_ongoing_requests: 500, policy: *by_load}
