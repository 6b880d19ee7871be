# A cluster on Google Cloud, like the one in cluster.yaml. Change the lines marked EDIT, and from
# the checkout's root: consweep check examples/cluster/gcp.yaml && ray up examples/cluster/gcp.yaml

cluster_name: consweep
max_workers: 5                    # EDIT: the sum of the two caps below
idle_timeout_minutes: 3           # EDIT: how long an idle worker waits for more work
auth_mode: token

provider:
  type: gcp
  project_id: my-project          # EDIT
  region: us-central1             # EDIT
  availability_zone: us-central1-a                  # EDIT: one that has L4 GPUs
  cache_stopped_nodes: false
auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:                           # Ray gives it a service account of its own
    resources: {CPU: 0}
    node_config:
      machineType: n2-standard-4
      disks: &disks
        - boot: true
          autoDelete: true
          initializeParams:
            diskSizeGb: 200
            diskType: zones/us-central1-a/diskTypes/pd-balanced   # EDIT: the zone above
            sourceImage: projects/deeplearning-platform-release/global/images/family/common-cu129-ubuntu-2204-nvidia-580
  one_gpu:
    min_workers: 0
    max_workers: 4                # EDIT
    resources: {CPU: 4, GPU: 1}   # Ray does not look these up on GCP
    node_config: &worker
      machineType: g2-standard-4
      disks: *disks
      scheduling:
        provisioningModel: SPOT   # EDIT: delete this line and the next for on-demand machines
        instanceTerminationAction: DELETE
        onHostMaintenance: TERMINATE
      serviceAccounts:            # EDIT: one with roles/storage.objectAdmin on the bucket
        - email: consweep-worker@my-project.iam.gserviceaccount.com
          scopes: ["https://www.googleapis.com/auth/devstorage.read_write"]
  four_gpus:
    min_workers: 0
    max_workers: 1                # EDIT
    resources: {CPU: 48, GPU: 4}
    node_config:
      <<: *worker
      machineType: g2-standard-48

file_mounts:                      # this checkout; run `ray up` from its root
  ~/consweep/consweep: consweep
  ~/consweep/orchestration: orchestration
  ~/consweep/results: results
  ~/consweep/search_spaces: search_spaces
  ~/consweep/training: training
  ~/consweep/examples/cluster/node: examples/cluster/node
  ~/consweep/pyproject.toml: pyproject.toml
  ~/consweep/README.md: README.md
  ~/consweep/LICENSE: LICENSE
  # EDIT, for a gated model: the token that `hf auth login` saved
  # ~/.cache/huggingface/token: ~/.cache/huggingface/token
rsync_exclude: ["**/__pycache__"]

setup_commands: []                # a worker would run these twice
head_setup_commands: &install
  - bash ~/consweep/examples/cluster/node/install.sh
worker_setup_commands: *install

# The object store must hold the prepared data, which may take 40% of the memory. A worker that is
# still starting when its work is withdrawn is terminated. `submit` tunnels to the dashboard.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n $(ulimit -Hn); RAY_DEFAULT_OBJECT_STORE_MEMORY_PROPORTION=0.45
    RAY_AUTOSCALER_PENDING_NODE_IDLE_TIMEOUT_S=60 ray start --head --port=6379
    --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
    --disable-usage-stats
# Ray's GCP provider reads a stale label after the set-up, and so runs this again, up to twice.
# A `ray stop` here would end the worker that has just joined.
worker_start_ray_commands:
  - >-
    ulimit -n $(ulimit -Hn); pgrep -x raylet || RAY_DEFAULT_OBJECT_STORE_MEMORY_PROPORTION=0.45
    ray start --address=$RAY_HEAD_IP:6379
