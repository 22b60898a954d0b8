#!/usr/bin/env bash
# The hardware check: build, then run each stage and add its output to a report. See docs/gpu.md.
set -euo pipefail
cd "$(dirname "$0")/.."
place=$PWD/build/gpu-check
report=$place/report.md
usage="usage: $0 [--here [--wheels FOLDER] | --peers] [check] [tests] [calibration] [benchmark]"
most_seconds=530 # for a stage and the build before it

here="" peers="" wheels="" stages=()
while [ $# -gt 0 ]; do
  case $1 in
    --here) here=1 ;;
    --peers) peers=1 ;;
    --wheels) wheels=${2:?$usage} && shift ;;
    check | tests | calibration | benchmark) stages+=("$1") ;;
    *) echo "$usage" >&2 && exit 2 ;;
  esac
  shift
done
[ ${#stages[@]} -gt 0 ] || stages=(check tests calibration benchmark)
mkdir -p "$place"
export BATCHEIG_PROFILE=$place/profile.json

if [ "$here" ]; then
  offline=(python3 -m pip install -q --no-index --no-deps)
  if [ "$wheels" ]; then
    "${offline[@]}" --upgrade --target "$place/site" "$wheels"/*.whl
    export PYTHONPATH=$place/site${PYTHONPATH:+:$PYTHONPATH}
  fi
  "${offline[@]}" --no-build-isolation -Cbuild-dir="$place/native" -e .
else
  major=$(nvidia-smi 2>/dev/null | sed -n 's/.*CUDA[A-Z ]*Version: *\([0-9]*\).*/\1/p' || true)
  if [ "${major:-0}" -lt 12 ]; then
    echo "This check needs an NVIDIA GPU whose driver has CUDA 12 or later, as nvidia-smi shows." >&2
    exit 1
  fi
  cuda=cuda$((major > 12 ? 13 : 12))
  python3 -m venv "$place/venv"
  export PATH=$place/venv/bin:$PATH
  pip install -q -Cbuild-dir="$place/native" -e ".[test,$cuda]" pytest-xdist ${peers:+torch "jax[$cuda]"}
  SECONDS=0
fi

# A stage that fails or runs out of time is reported, and the others still run.
failed=0
run() {
  local title=$1 verdict=passed
  shift
  printf '\n## %s\n\n```\n' "$title" | tee -a "$report"
  timeout $((SECONDS < most_seconds - 60 ? most_seconds - SECONDS : 60)) "$@" 2>&1 | tee -a "$report" ||
    verdict="FAILED with status $?"
  printf '```\n\n%s in %d s.\n' "$verdict" $SECONDS | tee -a "$report"
  [ "$verdict" = passed ] || failed=1
  SECONDS=0
}

echo "# batcheig $(git rev-parse --short HEAD 2>/dev/null || true) on a GPU" >"$report"
nvidia-smi --query-gpu=name,compute_cap,memory.total,driver_version --format=csv >>"$report" || true
# Most of the tests' time goes to compiling kernels, which processes can share.
parallel=$(python3 -c 'import xdist; print("-n auto --maxprocesses 8")' 2>/dev/null || true)
for stage in "${stages[@]}"; do
  case $stage in
    check) run Check python3 -m batcheig check --backend cuda ;;
    tests) run Tests python3 -m pytest --gpu -q --tb=short $parallel ;;
    calibration) run Calibration python3 -m batcheig calibrate ;;
    benchmark) run Benchmark python3 bench/gpu.py ;;
  esac
done
echo "The report is in $report."
exit $failed
