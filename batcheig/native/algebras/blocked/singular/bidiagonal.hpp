// Singular triplets of a real upper bidiagonal matrix, by the method that its size and the task call for.
#pragma once

#include "algebras/blocked/singular/divide_and_conquer.hpp"
#include "algebras/blocked/small.hpp"
#include "algebras/lapack/call.hpp"

namespace batcheig::BATCHEIG_TARGET {

// The diagonal d, and e[k] beside d[k]; each has n entries, and both are destroyed. The methods leave the values in s,
// descending, and return whether they converged.
template <class T>
struct Bidiagonal {
  int n;
  T *d, *e;

  // Each of the first `count` is accurate beside its own size.
  bool values(int count, T* s, const Crew& crew, Arena& arena) const {
    if (n < least_size_for_dqds) {
      NoRotations none;
      return by_ql(s, take<T>(arena, n), none, none, arena);
    }
    if (n <= crew.tuning.largest_for_ql) return by_dqds(s, arena);
    EdgeBasis<T> edges(n, arena);
    return BidiagonalDivideAndConquer<T, EdgeBasis<T>>(n, d, e, nullptr, edges)
               .solve(0, s, take<T>(arena, n), crew, arena) &&
           sharpen(count, s, arena);
  }

  // Also the vectors of the first `count`, in columns position[j] of u and v. `spare` is as `FullBasis` needs it. So
  // many values are `exact`, as above.
  bool triplets(int count, int exact, T* s, T* position, Matrix<T>& u, Matrix<T>& v, T* spare, const Crew& crew,
                Arena& arena) const {
    if (n <= crew.tuning.largest_for_ql) {
      ColumnRotations<T> left(u, true), right(v, true);
      if (!by_ql(s, position, left, right, arena)) return false;
      for (int j = 0; j < n; ++j)
        for (int i = 0; d[n - 1 - j] < 0 && i < n; ++i) v(i, j) = -v(i, j);
      return true;
    }
    FullBasis<T> left(u, spare, crew), right(v, spare, crew);
    return BidiagonalDivideAndConquer(n, d, e, &left, right).solve(count, s, position, crew, arena) &&
           sharpen(exact, s, arena);
  }

 private:
  static constexpr int least_size_for_dqds = 12;  // it drops entries of 100 eps, for which smaller gates have no room

  // Divide and conquer is accurate only beside the largest value. Few random matrices have one that is so far below it.
  bool sharpen(int count, T* s, Arena& arena) const {
    const T small = s[0] / T(64 * n);
    if (count == 0 || s[count - 1] >= small) return true;
    T* const sharp = take<T>(arena, n);
    if (!by_dqds(sharp, arena)) return false;
    for (int j = 1; j < n; ++j) s[j] = s[j] < small ? min(sharp[j], s[j - 1]) : s[j];
    return true;
  }

  bool by_dqds(T* s, Arena& arena) const {
    for (int j = 0; j < n; ++j) s[j] = d[j];
    return Routine<T>("lasq1").succeeds(n, s, e, take<T>(arena, 4 * n));
  }

  // The large entries tend to come first, and QL wants them last. It leaves the values in d, reversed and signed.
  template <class Rotations>
  BATCHEIG_STAGE bool by_ql(T* s, T* position, Rotations& left, Rotations& right, Arena& arena) const {
    reverse(n, d), reverse(n - 1, e);
    Prefetcher none;
    if (!bidiagonal_ql(n, d, e, left, right, none, arena)) return false;
    for (int j = 0; j < n; ++j) s[j] = abs(d[n - 1 - j]);
    number_positions(n, position);
    sort_by(n, s, position, [](T x) { return -x; });
    return true;
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
