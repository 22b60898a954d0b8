// cuda-warp: a group of threads for each matrix, which lies in shared memory.
//
// The build defines BATCHEIG_GROUP, BATCHEIG_REAL (float or double), BATCHEIG_COMPLEX and BATCHEIG_HERMITIAN, and
// BATCHEIG_PLAIN for a kernel that takes no b and no function.
#include "cuda/shared.cuh"

#if BATCHEIG_HERMITIAN
#include "algebras/warp/hermitian.hpp"
#include "pipelines/hermitian.hpp"
#else
#include "algebras/warp/general.hpp"
#endif

namespace batcheig {

// The arena is shared memory, and a mark is an offset into it. Every thread of a group takes the same pieces.
inline Arena::Arena() {}
inline Arena::~Arena() {}
inline int Arena::mark() const { return taken_; }
inline void Arena::rewind(int mark) { taken_ = mark; }
inline void* Arena::take(decltype(sizeof 0) bytes) {
  void* const piece = shared_memory + taken_;
  taken_ += (int(bytes) + 15) & -16;
  return piece;
}

namespace BATCHEIG_TARGET {

using T = BATCHEIG_REAL;
#if BATCHEIG_COMPLEX
using S = Complex<T>;
#else
using S = T;
#endif

// Matrix k of a contiguous, row-major stack. Neighbouring threads, each in its column, touch neighbouring words.
template <class Entry>
BATCHEIG_INLINE SpreadMatrix<Entry> matrix_at(const T* stack, long long k, int rows, int columns) {
  return {Spread{rows}, columns, 1, reinterpret_cast<Entry*>(const_cast<T*>(stack)) + k * rows * columns};
}

// A matrix that stores NaN is not OK, and gets a second try.
template <class Entry>
BATCHEIG_INLINE void store(const SpreadMatrix<Entry>& x, int columns, T* stack, long long k, Status& status) {
  const SpreadMatrix<Entry> target = matrix_at<Entry>(stack, k, x.n, columns);
  bool has_nan = false;
  for (int i = 0, j = group::rank(); j < columns && i < x.n; ++i) {
    const Entry entry = target(i, j) = x(i, j);
    has_nan |= real(entry) != real(entry) || imag(entry) != imag(entry);
  }
  if (group::vote(has_nan) && status == BATCHEIG_OK) status = BATCHEIG_NOT_CONVERGED;
}

struct Input {
  const T* stack;
  long long k;
  bool lower;
};

#if BATCHEIG_HERMITIAN

BATCHEIG_INLINE void load_lower(const Input& input, SpreadMatrix<S>& a) {
  const SpreadMatrix<S> given = matrix_at<S>(input.stack, input.k, a.n, a.n);
  for_each_column(a.n, a.n, [&](int j) {
    for (int i = 0; i < a.n; ++i) {
      const S x = given(i, j);
      if (i == j) a(j, j) = S(real(x));
      if (i > j && input.lower) a(i, j) = x;
      if (i < j && !input.lower) a(j, i) = conj(x);
    }
  });
}

BATCHEIG_INLINE Status solve_one(const Task& task, Input a_input, Input b_input, T* first, T* second, Arena& arena) {
  const Spread n{task.n};
  HermitianWarp<S> algebra;
  SpreadMatrix<S> a(n, n, arena), z(n, task.right_vectors ? int(n) : 0, arena);
  SpreadVector<T> w(n, arena);
  Metric<S, Spread> b(Spread{task.pencil ? task.n : 0}, arena);
  load_lower(a_input, a);
  if (task.pencil) {
    load_lower(b_input, b.l);
    b.factor(algebra);
  }

  Status status = solve_hermitian(task, algebra, a, task.pencil ? &b : nullptr, w, z, arena)[0];

  if (task.function != BATCHEIG_NO_FUNCTION) {
    store(a, n, first, a_input.k, status);
  } else {
    store(SpreadMatrix<T>(Spread{1}, 0, 1, w.data), task.count, first, a_input.k, status);
    if (task.right_vectors) store(z, task.count, second, a_input.k, status);
  }
  return status;
}

#else

// The pipeline only reads its input, which therefore stays in global memory.
BATCHEIG_INLINE Status solve_one(const Task& task, Input input, Input, T* first, T* second, Arena& arena) {
  using C = Complex<T>;
  const Spread n{task.n};
  GeneralWarp<S> algebra;
  SpreadMatrix<S> a = matrix_at<S>(input.stack, input.k, n, n);
  Eigensystem<T, Spread> system(task, n, arena);

  Status status = solve_general(task, algebra, a, system, arena)[0];

  const int rows = task.homogeneous ? 2 : 1;
  store(SpreadMatrix<C>(Spread{1}, 0, 1, system.w.data), n, first, input.k * rows, status);
  if (task.homogeneous && group::rank() < n) matrix_at<C>(first, input.k, rows, n)(1, group::rank()) = one<C>();
  if (task.right_vectors) store(system.right, n, second, input.k, status);
  return status;
}

#endif

// The arguments are those of lanes.cu. Each group has `group_bytes` of shared memory.
extern "C" __global__ void __launch_bounds__(BATCHEIG_BLOCK)
    warp(Task task, int count, const T* a, bool a_lower, const T* b, bool b_lower, bool b_shared, T* first, T* second,
         T*, signed char* codes, int group_bytes) {
  const int slot = threadIdx.x / BATCHEIG_GROUP, k = blockIdx.x * (blockDim.x / BATCHEIG_GROUP) + slot;
  if (k >= count) return;
  task.left_vectors = false;
  if (BATCHEIG_PLAIN) task.pencil = 0, task.function = BATCHEIG_NO_FUNCTION;
  Arena arena;
  arena.rewind(slot * group_bytes);
  const Status status = solve_one(task, {a, k, a_lower}, {b, b_shared ? 0 : k, b_lower}, first, second, arena);
  if (arena.mark() > (slot + 1) * group_bytes) __trap();
  if (group::rank() == 0) codes[k] = static_cast<signed char>(status);
}

}  // namespace BATCHEIG_TARGET
}  // namespace batcheig
