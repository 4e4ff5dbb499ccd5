# Keeps its most recent traces in memory, and loses them when it restarts.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: jaeger
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: jaeger}
  template:
    metadata:
      labels: {app.kubernetes.io/name: jaeger}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: jaeger
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          image: jaegertracing/jaeger:2.21.0
          args: [--set, "receivers.otlp.protocols.http.endpoint=0.0.0.0:4318"]
          resources:
            requests: {cpu: 500m, memory: 4Gi}
            limits: {memory: 4Gi}
          readinessProbe:
            tcpSocket: {port: 4318}
---
apiVersion: v1
kind: Service
metadata:
  name: jaeger
spec:
  selector: {app.kubernetes.io/name: jaeger}
  ports: [{name: otlp, port: 4318}, {name: ui, port: 16686}]
