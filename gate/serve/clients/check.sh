#!/usr/bin/env bash
# Lints, type-checks and tests the Python and TypeScript clients against the real service and the
# real frameworks, and the MCP proxy against the official SDK and servers. Needs Python 3.11 or later.
set -euo pipefail
cd "$(dirname "$0")"

cargo build --quiet --package tallygate-serve
target=$(cargo metadata --no-deps --format-version 1 |
  python3 -c 'import json, sys; print(json.load(sys.stdin)["target_directory"])')
export TALLYGATE_SERVE="$target/debug/tallygate-serve"

python3 -m venv "$target/clients-venv"
export PATH="$target/clients-venv/bin:$PATH"
pip install --quiet --requirement requirements.txt
# shellcheck source=gate/serve/clients/node.sh
source ./node.sh
npm_install() { npm ci --ignore-scripts --no-audit --no-fund; }
(cd ../tests/sdk && npm_install)

openapi-spec-validator ../openapi.json
(
  cd python
  sdk=../../tests/sdk
  ruff check --config pyproject.toml . "$sdk"
  ruff format --check --config pyproject.toml . "$sdk"
  mypy tallygate tests "$sdk"
  python -m unittest discover --start-directory tests
  python -m unittest discover --start-directory "$sdk"
)
(
  cd typescript
  npm_install
  npm run lint
  npm test
)
