# A cluster on Google Cloud, like the one in cluster.yaml. Change the lines marked EDIT, and from
# the checkout's root: consweep check examples/cluster/gcp.yaml && ray up examples/cluster/gcp.yaml

cluster_name: consweep
max_workers: 5                    # EDIT: the sum of the two caps below
idle_timeout_minutes: 3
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
            sourceImage: projects/deeplearning-platform-release/global/images/family/common-cu129-ubuntu-2204-nvidia-580
  one_gpu:
    min_workers: 0
    max_workers: 4                # EDIT
    resources: {CPU: 4, GPU: 1}   # Ray does not look these up on GCP
    node_config: &worker
      machineType: g2-standard-4
      disks: *disks
      scheduling:
        provisioningModel: SPOT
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

# No container: the image has NVIDIA's driver, and torch brings its own CUDA.
file_mounts:                      # this checkout; run `ray up` from its root
  ~/consweep/consweep: consweep
  ~/consweep/orchestration: orchestration
  ~/consweep/results: results
  ~/consweep/search_spaces: search_spaces
  ~/consweep/training: training
  ~/consweep/pyproject.toml: pyproject.toml
  ~/consweep/README.md: README.md
  ~/consweep/LICENSE: LICENSE
rsync_exclude: ["**/__pycache__"]
setup_commands:
  - sudo apt-get update -qq && sudo apt-get install -qq -y pipx && pipx install uv
  - test -d ~/consweep-env || ~/.local/bin/uv venv --seed --python 3.11 ~/consweep-env
  - grep -q consweep-env ~/.bashrc || echo 'export PATH=~/consweep-env/bin:$PATH' >> ~/.bashrc
  - pip install --quiet "$HOME/consweep[gcp,pretrained]"
head_setup_commands: []

head_start_ray_commands:          # the dashboard stays on loopback; `submit` tunnels to it
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
