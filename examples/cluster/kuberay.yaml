# One sweep as a KubeRay job (KubeRay 1.6 or later), on a cluster that lasts as long as it does.
# Build the image from the Dockerfile here, change the lines marked EDIT, and then:
#   kubectl apply -f examples/cluster/kuberay.yaml

# KubeRay keeps its worker groups from Ray's jobs, so consweep is told them here.
apiVersion: v1
kind: ConfigMap
metadata:
  name: consweep-node-types
data:
  ray_bootstrap_config.yaml: |
    max_workers: 4
    available_node_types:
      one-gpu: {resources: {CPU: 3, GPU: 1}}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: consweep
spec:
  # EDIT
  entrypoint: consweep run concurl --data s3://BUCKET/photos --clusters 10 --out s3://BUCKET/run
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {idleTimeoutSeconds: 180}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          serviceAccountName: consweep              # EDIT: one that may use the bucket
          containers:
            - name: ray-head
              image: &image REGISTRY/consweep       # EDIT
              resources:
                limits: {cpu: "3", memory: 14Gi}
              volumeMounts:
                - name: node-types
                  mountPath: /home/ray/ray_bootstrap_config.yaml
                  subPath: ray_bootstrap_config.yaml
          volumes:
            - name: node-types
              configMap: {name: consweep-node-types}
    workerGroupSpecs:
      - groupName: one-gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4            # EDIT, and max_workers above
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: consweep            # EDIT
            containers:
              - name: ray-worker
                image: *image
                resources:
                  limits: {cpu: "3", memory: 14Gi, nvidia.com/gpu: "1"}
