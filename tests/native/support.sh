# shellcheck shell=bash
# Sourced by the tests. Their first two arguments are the folder of quern and that of the programs.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
quern=$(realpath "$1/quern")
PATH=$(realpath "$2"):$PATH
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
ulimit -c 0
plain=(--compress-strings=no --compress-pos=no)

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# record NAME [OPTION...] PROGRAM [ARGUMENT...]
record() { timeout -s KILL 120 "$quern" record "${plain[@]}" --callgrind-out-file="$1" "${@:2}"; }

# costs PROFILE OBJECT [1, for positions]
costs() { awk -v object="$2" -v positions="${3:-0}" -f "$here/costs.awk" "$1"; }

total() { sed -n 's/^totals: //p' "$1"; }

expect_balance() {
    local unbalanced
    unbalanced=$(awk -f "$here/balance.awk" "$1")
    [[ -z $unbalanced ]] || fail "inclusive costs of $(grep ^cmd: "$1"): $unbalanced"
}

expect_line() { grep -qxF -- "$1" "$2" || fail "no line '$1' in: $(cat "$2")"; }

expect_text() { grep -qF -- "$1" "$2" || fail "no '$1' in: $(head -c 2000 "$2")"; }

# expect_status STATUS COMMAND...; what it prints goes to the files `output` and `errors`.
expect_status() {
    local status=0
    { "${@:2}" >output || status=$?; } 2>errors
    [[ $status == "$1" ]] || fail "${*:2}: status $status, not $1: $(cat errors)"
}

# same_as_alone [OPTION...] PROGRAM [ARGUMENT...]; leaves the profile `profile`.
same_as_alone() {
    local options=() status=0
    while [[ $1 == --* ]]; do
        options+=("$1")
        shift
    done
    rm -f profile* ./*.profile*
    { "$@" >alone || status=$?; } 2>errors
    sed -n 's/^map: //p' errors | xargs rm -f
    [[ $status != 99 ]] || fail "$* fails alone: $(cat errors)"
    expect_status "$status" record profile "${options[@]}" "$@"
    sed -n 's/^map: //p' errors | xargs rm -f
    cmp -s alone output || fail "$*: other output: $(diff alone output | head)"
    [[ -f profile ]] || fail "$*: no profile: $(cat errors)"
}
