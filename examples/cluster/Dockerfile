# An image with everything installed, for kuberay.yaml and for cluster.yaml's `docker` section.
# From the checkout's root:
#   docker build -f examples/cluster/Dockerfile -t REGISTRY/consweep . && docker push REGISTRY/consweep

# No CUDA image is needed: torch brings its libraries, and the host brings the driver.
FROM debian:bookworm-slim

# `ray up` needs ssh, rsync and sudo in a container, and KubeRay's probes need wget.
# Triton builds its launchers with a compiler and Python.h, also for some of torch's own kernels.
RUN apt-get update -qq \
    && apt-get install -qq -y --no-install-recommends \
        ca-certificates g++ openssh-client python3 python3-dev python3-pip rsync sudo wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 --shell /bin/bash ray \
    && echo 'ray ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/ray
USER ray
ENV HOME=/home/ray UV_NO_CACHE=1 PIP_NO_CACHE_DIR=1
# GKE mounts the host's driver under /usr/local/nvidia.
ENV PATH=/home/ray/consweep-env/bin:/usr/local/nvidia/bin:$PATH LD_LIBRARY_PATH=/usr/local/nvidia/lib64
WORKDIR /home/ray

COPY --chown=ray examples/cluster/node consweep/examples/cluster/node
RUN bash consweep/examples/cluster/node/install.sh --dependencies-only

COPY --chown=ray pyproject.toml README.md LICENSE consweep/
COPY --chown=ray consweep consweep/consweep
COPY --chown=ray orchestration consweep/orchestration
COPY --chown=ray results consweep/results
COPY --chown=ray search_spaces consweep/search_spaces
COPY --chown=ray training consweep/training
RUN bash consweep/examples/cluster/node/install.sh
