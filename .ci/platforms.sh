# The stages of .ci/run for other systems and environments. They take Python and compilers from conda-forge, by micromamba.
# WHEEL_TARGETS=avx2 shortens the build of a wheel.

# Usage: debian_packages COMMAND PACKAGE...
debian_packages() {
  command -v "$1" >/dev/null || { apt-get update -qq && apt-get install -y -qq --no-install-recommends "${@:2}"; }
}

# Usage: conda_prefix FOLDER PLATFORM PACKAGE...
conda_prefix() {
  [ -d "$1" ] || micromamba create -q -y -p "$1" --platform "$2" -c conda-forge "${@:3}"
}

# Usage: foreign_packages FOLDER PLATFORM PYTHON_VERSION PACKAGE...
foreign_packages() {
  pip install -q --no-compile --upgrade --only-binary :all: --target "$1" --platform "$2" --python-version "$3" "${@:4}"
}

# The hard families of every operation on the NEON kernels, under emulation.
arm() {
  local place=$PWD/build/ci/arm
  debian_packages aarch64-linux-gnu-g++ g++-aarch64-linux-gnu
  debian_packages qemu-aarch64 qemu-user
  conda_prefix "$place/python" linux-aarch64 python=3.11
  foreign_packages "$place/site" manylinux_2_28_aarch64 3.11 numpy scipy threadpoolctl platformdirs tqdm
  cmake -S batcheig/native -B "$place/build" -G Ninja -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_CXX_FLAGS=-O1 -DBATCHEIG_FIXED_SIZES=OFF \
    -DPython_EXECUTABLE="$(command -v python)" -Dnanobind_DIR="$(python -m nanobind --cmake_dir)" \
    -DPython_INCLUDE_DIR="$place/python/include/python3.11" >/dev/null
  cmake --build "$place/build" -- --quiet
  git ls-files 'batcheig/*.py' | xargs cp --parents -t "$place/site"
  cp "$place"/build/_native.*so "$place/site/batcheig/_native.so"
  (
    cd "$place/site"
    # `batcheig check` at smaller sizes, since emulated arithmetic is a hundred times slower.
    OMP_NUM_THREADS=1 OPENBLAS_CORETYPE=ARMV8 qemu-aarch64 -cpu cortex-a72 -L /usr/aarch64-linux-gnu \
      ../python/bin/python3.11 -c '
from batcheig.cli import check
for backend, check._SIZES in ("cpu-simd", (3, 6, 11)), ("cpu-blocked", (5, 34)):
    assert check.check(backend)'
  )
}

# Compiles all the native code against Apple's headers. Nothing is linked or run.
macos() {
  local place=$PWD/build/ci/macos nanobind
  nanobind=$(python -c 'import nanobind; print(nanobind.include_dir())')
  mkdir -p "$place"
  compile_each() {
    xargs -I{} python -m ziglang c++ -target aarch64-macos -std=c++17 -O0 -g0 -fno-sanitize=all -w -c {} \
      -o "$place/last.o" -Ibatcheig/native "$@"
  }
  ls batcheig/native/workers/*.cpp |
    compile_each -DBATCHEIG_TARGET=baseline -DBATCHEIG_VECTOR_BYTES=16 -DBATCHEIG_FIXED_SIZES=0
  ls batcheig/native/tracking/*.cpp | compile_each -DBATCHEIG_TARGET=tracking
  git ls-files 'batcheig/native/*.cpp' | grep -v -e /workers/ -e /tracking/ |
    compile_each -Ibuild/ci/release -I"$nanobind" -I"$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')"
}

# Builds the Windows wheel, and tests it under Wine.
windows() {
  local place=$PWD/build/ci/windows
  debian_packages wine wine wine64
  local version tag
  version=$(python -c 'import sysconfig; print(sysconfig.get_python_version())') # CMake wants the two to agree
  tag=${version/./}
  conda_prefix "$place/python" win-64 python="$version"
  rm -rf "$place/dist" "$place/tests"
  ZIG_TARGET=x86_64-windows-gnu SETUPTOOLS_EXT_SUFFIX=.cp$tag-win_amd64.pyd \
    pip wheel -q --no-build-isolation --no-deps -w "$place/dist" -Cbuild-dir="$place/build" \
    -Ccmake.toolchain-file="$PWD/.ci/zig.cmake" -Ccmake.define.BATCHEIG_TARGETS="${WHEEL_TARGETS:-avx2;avx512}" \
    -Ccmake.define.Python_INCLUDE_DIR="$place/python/include" -Cwheel.tags=cp$tag-cp$tag-win_amd64 \
    -Ccmake.define.Python_LIBRARY="$place/python/libs/python$tag.lib" -Cinstall.strip=false \
    -Cwheel.py-api= -Ccmake.define.NB_SUFFIX=".cp$tag-win_amd64.pyd" .
  local site=$place/python/Lib/site-packages
  foreign_packages "$site" win_amd64 "$version" "$(echo "$place"/dist/*.whl)[test]" colorama
  echo 'import sys; sys.modules["_wmi"] = None' >"$site/wine.pth" # Wine's WMI hangs
  cp -r tests "$place"
  (
    cd "$place"
    # Wine's own C runtime lacks functions that NumPy calls, and its streams must be pipes.
    export WINEPREFIX=$place/wine WINEDEBUG=-all WINEDLLOVERRIDES=ucrtbase=n,b BATCHEIG_ISA=avx2
    under_wine() { : | wine python/python.exe "$@" 2>&1 | cat; }
    under_wine -m pytest -q -k "not cuda and not avx512 and not simd-baseline and not blocked-baseline" tests/conformance
    under_wine -m batcheig calibrate --budget 10
    under_wine -m batcheig info | tee info.txt
    grep -q avx2 info.txt
  )
}

# Builds the Linux wheel for glibc 2.28, and tries it where there is no compiler.
manylinux() {
  local place=$PWD/build/ci/manylinux
  conda_prefix "$place/gcc" linux-64 gxx_linux-64=14 sysroot_linux-64=2.28
  pip install -q auditwheel patchelf
  rm -rf "$place"/{raw,dist,venv}
  CXX=$place/gcc/bin/x86_64-conda-linux-gnu-g++ LDFLAGS="-static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL" \
    pip wheel -q --no-build-isolation --no-deps -w "$place/raw" -Cbuild-dir="$place/build" \
    -Ccmake.define.BATCHEIG_TARGETS="${WHEEL_TARGETS:-avx2;avx512}" .
  auditwheel repair --plat manylinux_2_28_x86_64 -w "$place/dist" "$place"/raw/*.whl
  local wheel
  wheel=$(echo "$place"/dist/*.whl)
  [ "$(stat -c %s "$wheel")" -lt 15000000 ]
  python -m zipfile -l "$wheel" | grep -c -e include/batcheig.h -e cuda/warp.cu | grep -qx 2
  python -m venv --without-pip "$place/venv"
  pip --python "$place/venv" install -q --no-compile "$wheel"
  sed -n '/^```python/,/^```$/{/```/!p}' README.md >"$place/readme.py"
  (cd "$place" && PATH=$place/venv/bin && python readme.py && batcheig check)
}

# The hardware check as far as it goes without a GPU or a package index, one stage at a time, on one build.
gpu_check() {
  local place=$PWD/build/ci/gpu-check report=build/gpu-check/report.md packages
  packages=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  rm -rf "$place" build/gpu-check
  # It installs batcheig, so it gets an environment of its own, which sees the packages of ours.
  python -m venv --without-pip "$place"
  echo "$packages" >"$(echo "$place"/lib/python*/site-packages)/outer.pth"
  for stage in check tests calibration benchmark large; do
    PATH=$place/bin:$PATH PIP_NO_INDEX=1 PIP_FIND_LINKS= CUDA_VISIBLE_DEVICES= bench/check_gpu.sh --here $stage || true
  done | tee "$place/log"
  [ "$(grep -c '^Building batcheig' "$place/log")" = 1 ]
  [ "$(grep -c '^## ' $report)" = 5 ]
  [ "$(grep -c -e 'cuda is unavailable' -e 'needs a GPU' $report)" = 4 ]
  [ "$(grep -c '^passed' $report)" = 1 ]
  [ -s build/gpu-check/profile.json ]
}

# The newest JAX needs Python 3.12 or later, and so a build of its own: the smallest.
newest_jax() {
  local place=$PWD/build/ci/newest-jax
  conda_prefix "$place" linux-64 python=3.13
  install_elsewhere "$place/bin/python" -Ccmake.build-type=None \
    -Ccmake.define.{CMAKE_CXX_FLAGS=-Og,BATCHEIG_TARGETS=baseline,BATCHEIG_FIXED_SIZES=OFF} ".[test,jax]"
  "$elsewhere/venv/bin/python" -c 'import jax; print("JAX", jax.__version__)'
  test_elsewhere -m '' -k 'not torch' tests/arrays
}
