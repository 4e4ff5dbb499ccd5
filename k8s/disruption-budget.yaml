apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hintgate-workers
spec:
  # A whole number, since a RayCluster has no scale for Kubernetes to take a share of.
  minAvailable: 1
  selector:
    matchLabels: {app.kubernetes.io/part-of: hintgate-ray, ray.io/node-type: worker}
