# Machines of your own, reached by SSH. Each needs rsync, and python3 with pip.
# They all run trials, and nothing scales. Change the lines marked EDIT, and from the checkout's
# root: consweep check examples/cluster/ssh.yaml && ray up examples/cluster/ssh.yaml

cluster_name: consweep
auth_mode: token

provider:
  type: local
  head_ip: 192.0.2.10             # EDIT
  worker_ips: [192.0.2.11]        # EDIT
auth:
  ssh_user: ubuntu                # EDIT
  ssh_private_key: ~/.ssh/id_ed25519                # EDIT: the head gets a copy, to reach the rest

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

# The object store must hold the prepared data, which may take 40% of the memory. Ray's newer
# autoscaler never starts listed machines. `submit` tunnels to the dashboard.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n $(ulimit -Hn); RAY_DEFAULT_OBJECT_STORE_MEMORY_PROPORTION=0.45
    RAY_enable_autoscaler_v2=0 ray start --head --port=6379
    --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
    --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - >-
    ulimit -n $(ulimit -Hn); RAY_DEFAULT_OBJECT_STORE_MEMORY_PROPORTION=0.45
    ray start --address=$RAY_HEAD_IP:6379
