// Eigenpairs of a real tridiagonal matrix, by the method that its size and the task call for.
#pragma once

#include "algebras/blocked/divide_and_conquer.hpp"
#include "algebras/blocked/full_basis.hpp"
#include "algebras/blocked/small.hpp"
#include "algebras/lapack/tridiagonal.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Leaves the task's selection at the front of w, and in `position` its columns of y. d and e are destroyed, and so are
// the `spare_entries` of `spare`. `size` is that of `DivideAndConquer`. True if it converged.
template <class T>
BATCHEIG_STAGE bool solve_tridiagonal(const Task& task, T* d, T* e, T* size, T* w, T* position, Matrix<T>& y,
                                      void* spare, long long spare_entries, const Crew& crew, Arena& arena) {
  const int n = y.n, ratio = crew.tuning.few_pairs_ratio;
  const ArenaScope scope(arena);
  if (!size && n <= crew.tuning.largest_for_ql)
    return solve_small_tridiagonal(task, n, d, e, w, position, task.right_vectors ? &y : nullptr, arena);
  const auto divide_and_conquer = [&](auto basis) {
    return DivideAndConquer(n, d, e, size, basis).solve(task, w, position, crew, arena);
  };
  if (!task.right_vectors) return divide_and_conquer(EdgeBasis<T>(n, arena));
  if (!size && ratio && task.count * ratio <= n)
    return LapackTridiagonal<T>().solve(task, d, e, w, position, &y, arena);
  const long long needed = FullBasis<T>::spare_entries(n, task.count, crew.tuning);
  return divide_and_conquer(
      FullBasis<T>(y, needed <= spare_entries ? static_cast<T*>(spare) : take<T>(arena, needed), crew));
}

}  // namespace batcheig::BATCHEIG_TARGET
