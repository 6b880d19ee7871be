#!/usr/bin/env bash
# Installs consweep on a node, into ~/consweep-env, and puts that on the PATH of later shells.
# Every node gets the versions in requirements.txt. On an image that has them, nothing is fetched.
# With --dependencies-only it stops before consweep itself, for a Dockerfile's cached layer.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
environment=$HOME/consweep-env
uv=$HOME/consweep-uv/bin/uv

# At a machine's first boot, its own updates hold apt's locks for minutes.
apt_install() {
  for _ in {1..60}; do
    sudo apt-get update -qq && sudo apt-get install -qq -y "$@" && return
    sleep 5
  done
  return 1
}

if [[ ! -x $uv ]]; then
  python3 -m pip --version >/dev/null 2>&1 || apt_install python3-pip
  python3 -m pip install --quiet --target "$HOME/consweep-uv" uv==0.13.15
fi

if ! cmp -s "$here/requirements.txt" "$environment/requirements.txt"; then
  "$uv" venv --quiet --allow-existing --python 3.11 "$environment"
  "$uv" pip install --quiet --python "$environment" --no-deps -r "$here/requirements.txt"
  cp "$here/requirements.txt" "$environment"
fi

# On a GPU, Triton builds its launchers with a compiler and Python.h. uv's own Pythons have that.
if command -v nvidia-smi >/dev/null && sudo -n apt-get --version >/dev/null 2>&1; then
  command -v g++ >/dev/null || apt_install g++
  headers=$("$environment/bin/python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
  [[ -e $headers/Python.h ]] || apt_install python3.11-dev
fi

# torch brings its own CUDA libraries, and those of a GPU image would be loaded in their place.
# What stays is the folder in which GKE mounts the driver.
activation='export PATH=$HOME/consweep-env/bin:$PATH LD_LIBRARY_PATH=/usr/local/nvidia/lib64'
for file in ~/.bashrc ~/.profile; do
  grep -qsF "$activation" "$file" || echo "$activation" >> "$file"
done

if [[ ${1:-} != --dependencies-only ]]; then
  "$uv" pip install --quiet --python "$environment" --no-deps --no-build-isolation \
    --reinstall-package consweep "$here/../../.."
fi
