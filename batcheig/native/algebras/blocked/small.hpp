// Eigenpairs of one tridiagonal matrix that is too small to fill the lanes with leaves: QL on single numbers. Its
// rotations go to the vectors at once, and hide in the latency of the sweep.
#pragma once

#include "algebras/lanes/rotations.hpp"
#include "simd/segments.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class T>
class ColumnRotations {
 public:
  static constexpr bool costly = true;

  // If `reversed`, the rotations count the columns from the last.
  explicit ColumnRotations(Matrix<T>& z, bool reversed = false) : z_(z), segments_(groups_of(segment_length<T>, z.n)) {
    __builtin_memset(z.data, 0, z.stride * z.n * sizeof(T));
    for (int i = 0; i < z.n; ++i) z(i, i) = 1;
    if (reversed) z_.data = &z(0, z.n - 1), z_.stride = -z.stride;
  }

  BATCHEIG_INLINE void begin_sweep(int) {}

  BATCHEIG_INLINE void add(int i, T c, T s) { rotate_segments(&z_(0, i), &z_(0, i + 1), 0, segments_, c, s); }

 private:
  Matrix<T> z_;
  const int segments_;
};

// Leaves the task's selection at the front of w, and in `position` its columns of z, which is null for values alone.
// e is destroyed. True if it converged.
template <class T>
BATCHEIG_STAGE bool solve_small_tridiagonal(const Task& task, int n, const T* d, T* e, T* w, T* position, Matrix<T>* z,
                                            Arena& arena) {
  for (int i = 0; i < n; ++i) w[i] = d[i];
  const auto iterate = [&](auto rotations) {
    Prefetcher none;
    return tridiagonal_ql(n, w, e, rotations, none, arena);
  };
  if (!(z ? iterate(ColumnRotations<T>(*z)) : iterate(NoRotations{}))) return false;
  sort_ascending(n, w, position);
  select_and_order(task.first, task.count, task.order, w, position);
  return true;
}

}  // namespace batcheig::BATCHEIG_TARGET
