# For the Prometheus operator. A plain Prometheus finds the pods by their prometheus.io annotations.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: hintgate
  namespace: hintgate
spec:
  selector:
    matchLabels: {app.kubernetes.io/part-of: hintgate-ray}
  podMetricsEndpoints: [{port: metrics}]
