#!/usr/bin/env bash
# The whole hardware check: build in a new environment, test on the GPU, calibrate, benchmark, and write a report.
# With --peers, PyTorch and JAX are installed and timed too, which downloads several more gigabytes.
set -euo pipefail
cd "$(dirname "$0")/.."
place=$PWD/build/gpu-check
report=$place/report.md

major=$(nvidia-smi 2>/dev/null | sed -n 's/.*CUDA[A-Z ]*Version: *\([0-9]*\).*/\1/p' || true)
if [ "${major:-0}" -lt 12 ]; then
  echo "This check needs an NVIDIA GPU whose driver has CUDA 12 or later, as nvidia-smi shows." >&2
  exit 1
fi
cuda=cuda$((major > 12 ? 13 : 12))
packages=(-e ".[test,$cuda]" pytest-xdist)
case "${1:-}" in
  --peers) packages+=(torch "jax[$cuda]") ;;
  "") ;;
  *) echo "usage: $0 [--peers]" >&2 && exit 2 ;;
esac

python3 -m venv "$place/venv"
export PATH="$place/venv/bin:$PATH" BATCHEIG_PROFILE="$place/profile.json"
pip install -q "${packages[@]}"

# A stage that fails or runs out of time is reported, and the others still run.
failed=0
stage() {
  local title=$1 seconds=$2 start=$SECONDS verdict=passed
  shift 2
  printf '\n## %s\n\n```\n' "$title" | tee -a "$report"
  timeout "$seconds" "$@" 2>&1 | tee -a "$report" || verdict="FAILED with status $?"
  printf '```\n\n%s in %d s.\n' "$verdict" $((SECONDS - start)) | tee -a "$report"
  [ "$verdict" = passed ] || failed=1
}

echo "# batcheig $(git rev-parse --short HEAD 2>/dev/null || true) on a GPU" >"$report"
stage Hardware 5 nvidia-smi --query-gpu=name,compute_cap,memory.total,driver_version --format=csv
stage Tests 240 pytest --gpu -q --tb=short -n auto --maxprocesses 8 # most of it is compiling kernels
stage Calibration 90 batcheig calibrate
stage Benchmark 150 python bench/gpu.py
echo "The report is in $report."
exit $failed
