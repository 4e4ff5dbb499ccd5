# Needs the KubeRay operator, an image and a Secret. See docs/operating.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hintgate

resources:
  - namespace.yaml
  - rayservice.yaml
  - disruption-budget.yaml
  - network-policy.yaml
  # To use a managed service, delete its line. The docs say which address to change.
  - backing/postgres.yaml
  - backing/redis.yaml
  - backing/jaeger.yaml

patches:
  - path: serve-config.patch.yaml

images:
  - {name: hintgate, newName: hintgate, newTag: 0.1.0}

# These names end in a hash of their content, so a change to either starts a new cluster,
# which takes traffic only once it has passed its checks.
configMapGenerator:
  - name: hintgate-config
    files: [serve-config.yaml]
  - name: hintgate-environment
    literals:
      - OTEL_EXPORTER_OTLP_ENDPOINT=http://jaeger:4318
      - HINTGATE_POLICY_DIR=/etc/hintgate
      - HINTGATE_SERVING_CLUSTER=http://hintgate-head-svc:8265 # a new cluster starts at its size
      - RAY_SERVE_HAPROXY_MAXCONN=16384
      - RAY_AUTH_SKIP_METRICS=1 # the network policy guards that port
      - RAY_USAGE_STATS_ENABLED=0
      - SECRET_REVISION=1 # raise this after changing the Secret

configurations:
  - name-references.yaml
