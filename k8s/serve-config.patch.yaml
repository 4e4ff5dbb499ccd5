# Generated from configs/prod.yaml by `make k8s`. Do not edit.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: hintgate
spec:
  serveConfigV2: |
    http_options:
      host: 0.0.0.0
      port: 8000
    applications:
    - name: hintgate
      import_path: serve_app:build
      args:
        models:
          luna:
            api: openai
            model: gpt-5.6-luna
            api_key_env: OPENAI_API_KEY
            timeout_s: 120
          terra:
            api: openai
            model: gpt-5.6-terra
            api_key_env: OPENAI_API_KEY
        kinds:
          default:
            cheap: luna
            strong: terra
        aliases:
          gpt-5.6-terra: default
        keys:
          backend:
            key_env: HINTGATE_KEY
          admin:
            key_env: HINTGATE_ADMIN_KEY
            admin: true
            optional: true
        ledger:
          url_env: HINTGATE_LEDGER_URL
          spool_dir: /var/spool/hintgate
      deployments:
      - name: Router
        user_config:
          force_strong: []
        autoscaling_config:
          min_replicas: 2
          max_replicas: 48
          target_ongoing_requests: 1000
          policy:
            policy_function: serve_app.deployments.scaling:by_load
          upscale_delay_s: 15
        ray_actor_options:
          num_cpus: 1
        max_replicas_per_node: 1
      - name: Bucketer
        autoscaling_config:
          min_replicas: 2
          max_replicas: 12
          target_ongoing_requests: 1
          policy:
            policy_function: serve_app.deployments.scaling:by_load
          upscale_delay_s: 15
        ray_actor_options:
          num_cpus: 0.5
        max_replicas_per_node: 1
      - name: CheapModel
        autoscaling_config:
          min_replicas: 2
          max_replicas: 48
          target_ongoing_requests: 500
          policy:
            policy_function: serve_app.deployments.scaling:by_load
          upscale_delay_s: 15
        ray_actor_options:
          num_cpus: 1
        max_replicas_per_node: 1
      - name: GateEvaluator
        autoscaling_config:
          min_replicas: 2
          max_replicas: 24
          target_ongoing_requests: 2
          policy:
            policy_function: serve_app.deployments.scaling:by_load
          upscale_delay_s: 15
        ray_actor_options:
          num_cpus: 1
        max_replicas_per_node: 1
      - name: StrongModel
        autoscaling_config:
          min_replicas: 2
          max_replicas: 48
          target_ongoing_requests: 500
          policy:
            policy_function: serve_app.deployments.scaling:by_load
          upscale_delay_s: 15
        ray_actor_options:
          num_cpus: 0.5
        max_replicas_per_node: 1
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: hintgate-environment
data:
  RAY_SERVE_THROUGHPUT_OPTIMIZED: '1'
  RAY_SERVE_ENABLE_HA_PROXY: '1'
  RAY_SERVE_HAPROXY_NBTHREAD: '1'
  RAY_SERVE_HAPROXY_TUNE_BUFSIZE: '131072'
  RAY_SERVE_HAPROXY_HARD_STOP_AFTER_S: '900'
  RAY_SERVE_HAPROXY_BALANCE_ALGORITHM: "leastconn\n    no option splice-request"
  RAY_SERVE_HAPROXY_METRICS_ENABLED: '0'
  RAY_SERVE_CONTROL_LOOP_INTERVAL_S: '0.3'
  RAY_SERVE_METRICS_EXPORT_INTERVAL_MS: '500'
  RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH: '268435456'
  RAY_worker_niceness: '0'
  MALLOC_MMAP_THRESHOLD_: '33554432'
  MALLOC_TRIM_THRESHOLD_: '67108864'
  MALLOC_ARENA_MAX: '2'
