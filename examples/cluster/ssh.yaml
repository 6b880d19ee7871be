# Machines of your own, reached by SSH. Each needs rsync, and the same python3, 3.11 or later.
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
  ~/consweep/pyproject.toml: pyproject.toml
  ~/consweep/README.md: README.md
  ~/consweep/LICENSE: LICENSE
rsync_exclude: ["**/__pycache__"]
setup_commands:
  - python3 -m venv ~/consweep-env
  - grep -q consweep-env ~/.bashrc || echo 'export PATH=~/consweep-env/bin:$PATH' >> ~/.bashrc
  - pip install --quiet "$HOME/consweep[pretrained]"

head_start_ray_commands:          # Ray's newer autoscaler never starts listed machines
  - ray stop
  - >-
    ulimit -n $(ulimit -Hn); RAY_enable_autoscaler_v2=0 ray start --head --port=6379
    --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
    --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ulimit -n $(ulimit -Hn); ray start --address=$RAY_HEAD_IP:6379
