#!/usr/bin/env bash
# Installs consweep on a node, into ~/consweep-env, and puts that on the PATH of later shells.
# Every node gets the versions in requirements.txt. On an image that has them, nothing is fetched.
# With --dependencies-only it stops before consweep itself, for a Dockerfile's cached layer.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
environment=$HOME/consweep-env
uv=$HOME/consweep-uv/bin/uv

# At a machine's first boot, its own updates hold apt's locks for minutes.
install_pip() {
  for _ in {1..60}; do
    sudo apt-get update -qq && sudo apt-get install -qq -y python3-pip && return
    sleep 5
  done
  return 1
}

if [[ ! -x $uv ]]; then
  python3 -m pip --version >/dev/null 2>&1 || install_pip
  python3 -m pip install --quiet --target "$HOME/consweep-uv" uv==0.13.15
fi

if ! cmp -s "$here/requirements.txt" "$environment/requirements.txt"; then
  "$uv" venv --quiet --allow-existing --python 3.11 "$environment"
  "$uv" pip install --quiet --python "$environment" --no-deps -r "$here/requirements.txt"
  cp "$here/requirements.txt" "$environment"
fi

# torch brings its own CUDA libraries, and those of a GPU image would be loaded in their place.
activation='export PATH=$HOME/consweep-env/bin:$PATH; unset LD_LIBRARY_PATH'
for file in ~/.bashrc ~/.profile; do
  grep -qsF "$activation" "$file" || echo "$activation" >> "$file"
done

if [[ ${1:-} != --dependencies-only ]]; then
  "$uv" pip install --quiet --python "$environment" --no-deps --no-build-isolation \
    --reinstall-package consweep "$here/../../.."
fi
