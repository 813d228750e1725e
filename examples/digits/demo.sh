#!/usr/bin/env bash
# make demo: a project on this machine, a request that its rules refuse, and a model trained to a fetched result.
set -euo pipefail
example=$(cd "$(dirname "$0")" && pwd -P)
checkout=${example%/examples/digits}
demo=${DEMO_DIR:-$checkout/.demo}

show() { printf '\n$ %s\n' "$*" && "$@"; }

# uv installs in seconds what takes pip a minute.
if ! uv=$(PATH=$PATH:$demo/uv/bin command -v uv); then
    echo "Installing uv into $demo/uv."
    uv=$demo/uv/bin/uv
    python3 -m pip install --quiet --disable-pip-version-check --target "$demo/uv" uv 2>/dev/null ||
        { python3 -m venv "$demo/uv" && "$demo/uv/bin/pip" install --quiet uv; } ||
        { echo "demo: it needs uv, or a python3 that has pip or venv." >&2 && exit 1; }
fi
echo "Installing gpuyard into $demo/venv."
[[ -x $demo/venv/bin/python ]] || "$uv" venv --quiet --no-project --python '>=3.11' "$demo/venv"
"$uv" pip install --quiet --python "$demo/venv" --editable "$checkout"

cat >"$demo/env" <<END
export PATH=$(printf %q "$demo/venv/bin"):"\$PATH:\$HOME/.pulumi/bin" PULUMI_CONFIG_PASSPHRASE=demo PULUMI_SKIP_UPDATE_CHECK=true
unset PULUMI_BACKEND_URL
cd $(printf %q "$demo/project")
END
[[ -d $demo/project ]] || { cp -R "$example" "$demo/project" && rm "$demo/project/demo.sh"; }
# shellcheck source=/dev/null
source "$demo/env"
command -v pulumi >/dev/null || echo "Installing the Pulumi CLI into ~/.pulumi/bin."
for stack in greedy demo; do gpuyard init --yes --install-pulumi --stack $stack >/dev/null; done

printf '\nThe stack "greedy" asks for 16 CPUs with one GPU, and the policy of its cluster allows 4.\n'
if show pulumi preview --stack greedy; then
    echo "demo: that should have been refused." >&2 && exit 1
fi
show pulumi up --yes --skip-preview
show gpuyard submit --wait train
show gpuyard logs train
show gpuyard fetch train
show cat results/train/metrics.json

cat <<END

Things to try next:
  source $(printf %q "${demo#"$checkout"/}/env")    # first: enters the project, with pulumi and gpuyard on PATH
  gpuyard status
  pulumi up && gpuyard submit train    # after editing src/train.py or shared.yaml
  pulumi destroy                       # and remove ~/gpuyard/demo, which keeps the logs and results
END
