# Nothing gets in but what is listed here.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: from-ray-only
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/part-of: hintgate-ray}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: into-ray
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: hintgate-ray}
  policyTypes: [Ingress]
  ingress:
    # Callers, who need a key.
    - from:
        - namespaceSelector: {}
      ports: [{port: 8000}]
    - from:
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/name: kuberay-operator}
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/component: kuberay-operator}
      ports: [{port: 8265}]
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: 8080}]
