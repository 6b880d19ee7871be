# One sweep as a KubeRay job (KubeRay 1.6 or later), on a cluster that lasts as long as it does.
# Build the image from the Dockerfile here, change the lines marked EDIT, and then:
#   kubectl apply -f examples/cluster/kuberay.yaml

# KubeRay binds its autoscaler's role to this account, but does not create one that is named.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: consweep
  annotations:                    # EDIT: what lets it use the bucket; on GKE, iam.gke.io/…
    eks.amazonaws.com/role-arn: arn:aws:iam::ACCOUNT:role/ROLE
---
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
  ttlSecondsAfterFinished: 3600   # the head and its logs stay this long; idle workers go sooner
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {idleTimeoutSeconds: 180}
    headGroupSpec:
      # The object store must hold the prepared data, which may take 40% of the memory.
      rayStartParams: {num-cpus: "0", object-store-memory: &store "6700000000"}
      template:
        spec:
          serviceAccountName: consweep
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
        rayStartParams: {object-store-memory: *store}
        template:
          spec:
            serviceAccountName: consweep
            containers:
              - name: ray-worker
                image: *image
                resources:
                  limits: {cpu: "3", memory: 14Gi, nvidia.com/gpu: "1"}
