// cuda-lanes: the kernels of cpu-simd at width 1, one matrix per thread.
//
// The build defines BATCHEIG_N, BATCHEIG_REAL (float or double), BATCHEIG_COMPLEX, BATCHEIG_HERMITIAN and
// BATCHEIG_SINGULAR. It also defines BATCHEIG_OUTPUTS: 1 for a kernel that returns just all the values, and more if the
// vectors too, where the compiler can keep a small matrix in registers; 0 for one that takes any task.
#include "cuda/shared.cuh"
#include "cuda/tile.cuh"
#include "simd/storage.hpp"

#if BATCHEIG_N > 5
// These matrices outgrow the registers, and unrolling their loops only costs compile time: hide the size.
template <>
struct batcheig::BATCHEIG_TARGET::Fixed<BATCHEIG_N> {
  BATCHEIG_INLINE operator int() const {
    int n = BATCHEIG_N;
    asm("" : "+r"(n));
    return n;
  }
};
#endif

#if BATCHEIG_HERMITIAN
#include "algebras/lanes/hermitian.hpp"
#include "pipelines/hermitian.hpp"
#elif BATCHEIG_SINGULAR
#include "algebras/lanes/singular.hpp"
#else
#include "algebras/lanes/general.hpp"
#endif

namespace batcheig {

// Fixed sizes take nothing from it.
inline Arena::Arena() {}
inline Arena::~Arena() {}

namespace BATCHEIG_TARGET {

using T = BATCHEIG_REAL;
#if BATCHEIG_COMPLEX
using S = Complex<T>;
#else
using S = T;
#endif
using Size = Fixed<BATCHEIG_N>;
using Square = Matrix<S, Size>;

struct Input {
  const T* stack;
  bool lower, shared;
};

// In the order of their results.
struct Outputs {
  T *first, *second, *third;
};

template <class Entry>
BATCHEIG_INLINE auto entries_of(Matrix<Entry, Size>& x) {
  return [&x](int i, int j) -> Entry& { return x(i, j); };
}

#if BATCHEIG_HERMITIAN

BATCHEIG_INLINE void load_hermitian(Tile<T>& tile, const Input& input, Square& a) {
  const Size n{};
  tile.load<S>(input.stack, input.shared, n, n, entries_of(a));
  if (!tile.is_live()) return;
  for (int j = 0; j < n; ++j) {
    a(j, j) = S(real(a(j, j)));
    for (int i = j + 1; i < n; ++i) a(i, j) = select(input.lower, a(i, j), conj(a(j, i)));
  }
}

BATCHEIG_INLINE Status solve_one(const Task& task, Tile<T>& tile, Input a_input, Input b_input, Outputs out) {
  const Size n{};
  Arena arena;
  HermitianLanes<S, Size> algebra;
  Square a(n, n, arena), z(n, n, arena);
  Vector<T, Size> w(n, arena);
  Metric<S, Size> b(n, arena);
  load_hermitian(tile, a_input, a);
  if (task.pencil) {
    load_hermitian(tile, b_input, b.l);
    if (tile.is_live()) b.factor(algebra);
  }

  Status status = BATCHEIG_SKIPPED;
  if (tile.is_live()) status = solve_hermitian(task, algebra, a, task.pencil ? &b : nullptr, w, z, arena)[0];

  if (task.function != BATCHEIG_NO_FUNCTION) {
    tile.store<S>(out.first, n, n, entries_of(a));
  } else {
    tile.store<T>(out.first, 1, task.count, [&w](int, int j) -> T& { return w[j]; });
    if (task.right_vectors) tile.store<S>(out.second, n, task.count, entries_of(z));
  }
  return status;
}

#elif BATCHEIG_SINGULAR

BATCHEIG_INLINE Status solve_one(const Task& task, Tile<T>& tile, Input a_input, Input, Outputs out) {
  const Size n{};
  Arena arena;
  SingularLanes<S, Size> algebra;
  SingularSystem<S, Size> system(task, n, n, arena);
  Square a(n, n, arena), unitary(n, n, arena), hermitian(n, n, arena);
  tile.load<S>(a_input.stack, false, n, n, entries_of(a));

  Status status = BATCHEIG_SKIPPED;
  if (tile.is_live()) status = solve_singular(task, algebra, a, system, arena)[0];

  if (task.polar) {
    if (status == BATCHEIG_OK) multiply_polar_factors(task, algebra, system, unitary, hermitian, arena);
    tile.store<S>(out.first, n, n, entries_of(unitary));
    tile.store<S>(out.second, n, n, entries_of(hermitian));
    return status;
  }
  tile.store<T>(task.right_vectors ? out.second : out.first, 1, task.count,
                [&](int, int j) -> T& { return system.s[j]; });
  if (task.right_vectors) {
    tile.store<S>(out.first, n, task.count, entries_of(system.u));
    tile.store<S>(out.third, task.count, n, [&](int i, int j) -> S& { return system.w(j, i); });
  }
  return status;
}

#else

BATCHEIG_INLINE Status solve_one(const Task& task, Tile<T>& tile, Input a_input, Input, Outputs out) {
  using C = Complex<T>;
  const Size n{};
  Arena arena;
  GeneralLanes<S, Size> algebra;
  Square a(n, n, arena);
  Eigensystem<T, Size> system(task, n, arena);
  tile.load<S>(a_input.stack, false, n, n, entries_of(a));

  Status status = BATCHEIG_SKIPPED;
  if (tile.is_live()) status = solve_general(task, algebra, a, system, arena)[0];

  C denominator = one<C>();
  tile.store<C>(out.first, task.homogeneous ? 2 : 1, n,
                [&](int i, int j) -> C& { return i ? denominator : system.w[j]; });
  if (task.right_vectors) tile.store<C>(out.second, n, n, entries_of(system.right));
  return status;
}

#endif

// The task, with what the build knows of it as constants.
BATCHEIG_INLINE Task specialized(const Task& given) {
  Task task = given;
  if (BATCHEIG_OUTPUTS) {
    task = Task{};
    task.count = Size{};
    task.single_output = given.single_output;
    task.right_vectors = BATCHEIG_OUTPUTS > 1;
  }
  task.n = Size{};
  task.left_vectors = false;
  task.extra_rows = 0;
  return task;
}

// A pointer that the task does not need may be anything.
extern "C" __global__ void __launch_bounds__(BATCHEIG_BLOCK)
    lanes(Task task, int count, const T* a, bool a_lower, const T* b, bool b_lower, bool b_shared, T* first, T* second,
          T* third, signed char* codes) {
  Tile<T> tile(reinterpret_cast<Tile<T>::Row*>(shared_memory), count);
  const Status status =
      solve_one(specialized(task), tile, {a, a_lower, false}, {b, b_lower, b_shared}, {first, second, third});
  tile.report(codes, status);
}

}  // namespace BATCHEIG_TARGET
}  // namespace batcheig
