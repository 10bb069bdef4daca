#!/usr/bin/env bash
# Installs this copy of everdict into a new environment: install.sh PYTHON FOLDER
set -euo pipefail
python=$1
folder=$2
# Away from the job's checkout, its uv.toml, pyproject.toml and modules cannot affect the install.
cd "$(dirname "$0")/../../.."

# pip spends most of its time compiling libraries that a job never imports, such as Kubernetes' client. uv fetches in
# parallel and compiles nothing, so Python compiles only what is used.
with_uv() {
  "$python" -m pip install --quiet --disable-pip-version-check --no-compile --target "$folder-uv" uv==0.14.0 &&
    "$folder-uv/bin/uv" pip install --quiet --no-compile-bytecode --python "$folder/bin/python" \
      --refresh-package everdict --constraint requirements.txt .
}

"$python" -m venv --without-pip "$folder"
if ! with_uv; then
  # uv does not read pip's settings, which may name the only index that this machine can reach.
  echo "::notice::uv could not install everdict, so pip does, which is slower. If you use a mirror, set UV_DEFAULT_INDEX."
  "$python" -m pip --python "$folder/bin/python" install --quiet --no-compile --constraint requirements.txt .
fi
