# The image for kuberay.yaml. From the checkout's root:
#   docker build -f examples/cluster/Dockerfile -t REGISTRY/consweep . && docker push REGISTRY/consweep
FROM rayproject/ray:2.61.0-py311-gpu
WORKDIR /home/ray/consweep
COPY pyproject.toml README.md LICENSE ./
COPY consweep consweep
COPY orchestration orchestration
COPY results results
COPY search_spaces search_spaces
COPY training training
RUN pip install --no-cache-dir ".[pretrained]"
WORKDIR /home/ray
