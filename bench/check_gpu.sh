#!/usr/bin/env bash
# The hardware check: build, then run each stage and add its output to a report. See docs/gpu.md.
set -euo pipefail
cd "$(dirname "$0")/.."
place=$PWD/build/gpu-check
report=$place/report.md
usage="usage: $0 [--here [--wheels FOLDER] | --peers] [check] [tests] [calibration] [benchmark] [large]"
most_seconds=530 # for a stage and the build before it
all_stages=(check tests calibration benchmark large)

here="" peers="" wheels="" stages=()
while [ $# -gt 0 ]; do
  case $1 in
    --here) here=1 ;;
    --peers) peers=1 ;;
    --wheels) wheels=${2:?$usage} && shift ;;
    check | tests | calibration | benchmark | large) stages+=("$1") ;;
    *) echo "$usage" >&2 && exit 2 ;;
  esac
  shift
done
[ ${#stages[@]} -gt 0 ] || stages=("${all_stages[@]}")
mkdir -p "$place"
export BATCHEIG_PROFILE=$place/profile.json
unset BATCHEIG_TARGETS # the build needs only this machine's instruction set

# Runs the command that installs batcheig, unless an earlier stage has. It goes by content, since a copy has new dates.
build_once() {
  local digest
  digest=$({ echo "$(command -v python3) $*" && find pyproject.toml batcheig/native -type f | sort | xargs sha256sum; } | sha256sum)
  if [ "$digest" != "$(cat "$place/built" 2>/dev/null)" ] || ! python3 -c 'import batcheig' 2>/dev/null; then
    rm -f "$place"/built "$place"/*.md
    echo "Building batcheig."
    "$@"
    echo "$digest" >"$place/built"
  fi
}

if [ "$here" ]; then
  offline=(python3 -m pip install -q --no-index --no-deps)
  if [ "$wheels" ]; then
    "${offline[@]}" --upgrade --target "$place/site" "$wheels"/*.whl
    export PYTHONPATH=$place/site${PYTHONPATH:+:$PYTHONPATH}
  fi
  build_once "${offline[@]}" --no-build-isolation -Cbuild-dir="$place/native" -e .
else
  major=$(nvidia-smi 2>/dev/null | sed -n 's/.*CUDA[A-Z ]*Version: *\([0-9]*\).*/\1/p' || true)
  if [ "${major:-0}" -lt 12 ]; then
    echo "This check needs an NVIDIA GPU whose driver has CUDA 12 or later, as nvidia-smi shows." >&2
    exit 1
  fi
  cuda=cuda$((major > 12 ? 13 : 12))
  python3 -m venv "$place/venv"
  export PATH=$place/venv/bin:$PATH
  build_once pip install -q -Cbuild-dir="$place/native" -e ".[test,$cuda]" pytest-xdist ${peers:+torch "jax[$cuda]"}
  SECONDS=0
fi

# A stage that fails or runs out of time is reported, and the others still run.
failed=0
run() {
  local section=$place/$stage.md verdict=passed
  printf '\n## %s\n\n```\n' "${stage^}" | tee "$section"
  timeout $((SECONDS < most_seconds - 60 ? most_seconds - SECONDS : 60)) "$@" 2>&1 | tee -a "$section" ||
    verdict="FAILED with status $?"
  printf '```\n\n%s in %d s.\n' "$verdict" $SECONDS | tee -a "$section"
  [ "$verdict" = passed ] || failed=1
  SECONDS=0
}

# The report has the latest run of each stage on this build.
write_report() {
  echo "# batcheig $(git rev-parse --short HEAD 2>/dev/null || true) on a GPU"
  nvidia-smi --query-gpu=name,compute_cap,memory.total,driver_version --format=csv 2>/dev/null || echo "nvidia-smi finds no GPU."
  for stage in "${all_stages[@]}"; do
    [ ! -f "$place/$stage.md" ] || cat "$place/$stage.md"
  done
}
trap 'write_report >"$report" && echo "The report is in $report."' EXIT

# Most of the tests' time goes to compiling kernels, which processes can share.
parallel=$(python3 -c 'import xdist; print("-n auto --maxprocesses 8")' 2>/dev/null || true)
for stage in "${stages[@]}"; do
  case $stage in
    check) run python3 -m batcheig check --backend cuda ;;
    tests) run python3 -m pytest --gpu -q --tb=short $parallel ;;
    calibration) run env TQDM_DISABLE=1 python3 -m batcheig calibrate ;; # a progress bar would fill the report
    benchmark) run python3 bench/gpu.py ;;
    large) run python3 bench/gpu.py large ;;
  esac
done
exit $failed
