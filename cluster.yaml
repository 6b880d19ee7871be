# A cluster on AWS: a small head, and spot GPU workers that come and go with the work.
# docs/cluster.md goes from an empty account to `ray down`. Change the lines marked EDIT, and then:
#   consweep check cluster.yaml && ray up cluster.yaml

cluster_name: consweep            # the head's policy in examples/cluster/aws-account.yaml names it
max_workers: 5                    # EDIT: the sum of the two caps below
idle_timeout_minutes: 3           # EDIT: how long an idle worker waits for more work
auth_mode: token                  # `ray up` makes one, and ships it to the nodes

provider:                         # Ray's security group opens SSH, and nothing else
  type: aws
  region: us-east-1               # EDIT: the bucket's
  cache_stopped_nodes: false      # terminate; the disks of stopped machines go on costing
auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}           # so it runs no trials
    node_config:
      InstanceType: m6i.xlarge    # vectors must fit in 40% of its 16 GB; images may stream
      IamInstanceProfile: {Name: consweep-head}
      <<: &machine                # has NVIDIA's driver and Docker, in every region
        ImageId: resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-22.04/latest/ami-id
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: {VolumeSize: 200, VolumeType: gp3, DeleteOnTermination: true}
  one_gpu:
    min_workers: 0
    max_workers: 4                # EDIT
    resources: {CPU: 4, GPU: 1}
    node_config: &worker
      <<: *machine
      InstanceType: g6.xlarge
      InstanceMarketOptions: {MarketType: spot}     # EDIT: delete for on-demand machines
      IamInstanceProfile: {Name: consweep-worker}   # Ray gives workers no access of itself
  four_gpus:
    min_workers: 0
    max_workers: 1                # EDIT
    resources: {CPU: 48, GPU: 4}
    node_config:
      <<: *worker
      InstanceType: g6.12xlarge

# EDIT, to install nothing on new nodes: an image built from examples/cluster/Dockerfile
# The size is only a cap. Ray's own, a third of the memory, would push the object store to the disk.
# docker: {image: REGISTRY/consweep, container_name: consweep, run_options: [--shm-size=1024g], worker_run_options: [--gpus=all]}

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
worker_start_ray_commands:
  - ray stop
  - >-
    ulimit -n $(ulimit -Hn); RAY_DEFAULT_OBJECT_STORE_MEMORY_PROPORTION=0.45
    ray start --address=$RAY_HEAD_IP:6379
