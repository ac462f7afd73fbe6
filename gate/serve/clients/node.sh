# shellcheck shell=bash
# Source this to get Node 22 or later, which the Vercel AI SDK needs. If the machine has none, one
# from conda-forge is kept under $target, which is cargo's target folder.

use_recent_node() {
  local pinned=22.22.3
  local prefix="${target:?set it to the target folder of cargo}/node-$pinned"
  local major
  major=$(node --print 'parseInt(process.versions.node)' 2>/dev/null) || major=0
  if ((major >= ${pinned%%.*})); then
    return
  fi
  # An install that was cut short may have left programs that do not start.
  if ! "$prefix/bin/node" "$prefix/bin/npm" --version &>/dev/null; then
    if ! command -v micromamba >/dev/null; then
      echo "error: the TypeScript client's tests need Node ${pinned%%.*} or later." \
        "Install that, or install micromamba, which can fetch it." >&2
      return 1
    fi
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" \
      --override-channels --channel conda-forge "nodejs=$pinned" || return
  fi
  export PATH="$prefix/bin:$PATH"
}

use_recent_node
