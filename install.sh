#!/usr/bin/env bash
# Builds Tallygate's programs in one go, so that what they share is compiled once, and installs them.
set -euo pipefail

usage="Usage: ./install.sh [FOLDER]

Builds Tallygate and puts its programs in FOLDER [default: cargo's bin folder]."

fail() {
    echo "error: $1" >&2
    exit 2
}

need() {
    command -v "$1" > /dev/null || fail "$1 is not on PATH. $2"
}

case $#:${1-} in
    1:-h | 1:--help) echo "$usage" && exit ;;
    0: | 1:[!-]*) ;;
    *) fail "expected at most one folder. $usage" ;;
esac

need cargo "Install Rust from https://rustup.rs"
toolchain="Install a C toolchain: build-essential on Debian, or xcode-select --install on macOS."
compiler=${CC:-cc}
need "${compiler%% *}" "$toolchain"
need make "$toolchain"

# A bad folder is refused before the build, which takes minutes.
folder=${1:-${CARGO_INSTALL_ROOT:-${CARGO_HOME:-$HOME/.cargo}}/bin}
mkdir -p "$folder" || fail "cannot make the folder $folder"
folder=$(CDPATH='' cd "$folder" && pwd)
[[ -w $folder ]] || fail "cannot write to $folder. Name a folder of your own, such as ~/.local/bin"

CDPATH='' cd "$(dirname "$0")"
# Cargo names the programs, since its settings may put them anywhere.
programs=$(
    cargo build --locked --release --workspace --message-format json-render-diagnostics |
        sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'
)

# An agent may start the hook at any moment, so each program arrives whole, by a rename.
staging=$(mktemp -d "$folder/.tallygate.XXXXXX")
trap 'rm -rf "$staging"' EXIT
while IFS= read -r program; do
    install -m 755 "$program" "$staging"
done <<< "$programs"
for program in "$staging"/*; do
    mv -f "$program" "$folder"
    echo "Installed $folder/${program##*/}"
done

if ! found=$(type -P tallygate); then
    printf 'The folder is not on PATH. Add this to the profile of your shell:\n'
    # shellcheck disable=SC2016 # The user's shell expands it.
    printf '  export PATH=%q:"$PATH"\n' "$folder"
elif [[ ! $found -ef $folder/tallygate ]]; then
    echo "PATH finds another tallygate: $found. Remove it, or put $folder first."
fi
