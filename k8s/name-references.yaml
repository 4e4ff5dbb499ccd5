# Where kustomize finds ConfigMap names inside a RayService.
nameReference:
  - kind: ConfigMap
    fieldSpecs:
      - {kind: RayService, path: spec/rayClusterConfig/headGroupSpec/template/spec/volumes/configMap/name}
      - {kind: RayService, path: spec/rayClusterConfig/headGroupSpec/template/spec/containers/envFrom/configMapRef/name}
      - {kind: RayService, path: spec/rayClusterConfig/headGroupSpec/template/spec/initContainers/envFrom/configMapRef/name}
      - {kind: RayService, path: spec/rayClusterConfig/workerGroupSpecs/template/spec/volumes/configMap/name}
      - {kind: RayService, path: spec/rayClusterConfig/workerGroupSpecs/template/spec/containers/envFrom/configMapRef/name}
      - {kind: RayService, path: spec/rayClusterConfig/workerGroupSpecs/template/spec/initContainers/envFrom/configMapRef/name}
