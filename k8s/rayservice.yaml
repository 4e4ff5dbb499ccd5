# serveConfigV2 comes from serve-config.patch.yaml.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: hintgate
spec:
  upgradeStrategy: {type: NewCluster}
  excludeHeadPodFromServeSvc: true
  rayClusterDeletionDelaySeconds: 960 # above the 900 s that a replica has to drain
  rayClusterConfig:
    rayVersion: "2.61.0"
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 120
      securityContext: &unprivileged
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
    authOptions: {mode: token, secretName: hintgate-backing}
    gcsFaultToleranceOptions:
      redisAddress: redis:6379
      redisPassword:
        valueFrom:
          secretKeyRef: {name: hintgate-backing, key: redis_password}

    headGroupSpec:
      rayStartParams: {num-cpus: "0", object-store-memory: "200000000"}
      template:
        metadata: &pod_metadata
          labels: {app.kubernetes.io/part-of: hintgate-ray}
          annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
        spec:
          securityContext: &non_root
            runAsNonRoot: true
            runAsUser: 1000
            fsGroup: 1000
            seccompProfile: {type: RuntimeDefault}
          volumes: &volumes
            - {name: config, configMap: {name: hintgate-config}}
            - {name: spool, emptyDir: {}}
          initContainers: &check_first
            - name: check
              image: hintgate
              # It waits instead of failing: the operator deletes a failed pod, and its log with it.
              command:
                - sh
                - -c
                - trap 'exit 1' TERM; until hintgate check "$0"; do sleep 30 & wait; done
                - /etc/hintgate/serve-config.yaml
              envFrom: &environment
                - configMapRef: {name: hintgate-environment}
                - secretRef: {name: hintgate}
              volumeMounts: &mounts
                - {name: config, mountPath: /etc/hintgate, readOnly: true}
                - {name: spool, mountPath: /var/spool/hintgate}
              resources:
                requests: {cpu: 100m, memory: 512Mi}
                limits: {memory: 512Mi}
              securityContext: *unprivileged
          containers:
            - name: ray-head
              image: hintgate
              envFrom: *environment
              volumeMounts: *mounts
              resources:
                requests: {cpu: "1", memory: 4Gi}
                limits: {cpu: "2", memory: 4Gi}
              securityContext: *unprivileged
              livenessProbe: &ray_is_alive
                httpGet: {path: /api/healthz, port: 52365}
                initialDelaySeconds: 30
                periodSeconds: 5
                timeoutSeconds: 5
                failureThreshold: 120
              readinessProbe:
                httpGet: {path: /api/healthz, port: 52365}
                periodSeconds: 5
                timeoutSeconds: 5

    workerGroupSpecs:
      - groupName: workers
        minReplicas: 2
        maxReplicas: 48
        rayStartParams: {num-cpus: "4", object-store-memory: "200000000"}
        template:
          metadata: *pod_metadata
          spec:
            terminationGracePeriodSeconds: 1020
            automountServiceAccountToken: false
            securityContext: *non_root
            volumes: *volumes
            initContainers: *check_first
            topologySpreadConstraints:
              - maxSkew: 1
                topologyKey: kubernetes.io/hostname
                whenUnsatisfiable: ScheduleAnyway
                labelSelector:
                  matchLabels: {ray.io/node-type: worker}
            containers:
              - name: ray-worker
                image: hintgate
                envFrom: *environment
                volumeMounts: *mounts
                ports:
                  - {name: serve, containerPort: 8000}
                  - {name: metrics, containerPort: 8080}
                resources:
                  requests: {cpu: "4", memory: 6Gi}
                  limits: {cpu: "5", memory: 6Gi}
                securityContext: *unprivileged
                livenessProbe: *ray_is_alive
                readinessProbe:
                  httpGet: {path: /-/healthz, port: 8000}
                  periodSeconds: 2
                  timeoutSeconds: 2
                  failureThreshold: 2
                lifecycle:
                  preStop:
                    exec:
                      command: [drain.sh, /etc/hintgate/serve-config.yaml]
