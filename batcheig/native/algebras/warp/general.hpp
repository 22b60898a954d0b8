// The Algebra of pipelines/general.hpp with a group of threads for each matrix. It computes no left eigenvectors.
#pragma once

#include "algebras/warp/balance.hpp"
#include "algebras/warp/eigensystem.hpp"
#include "algebras/warp/householder.hpp"
#include "algebras/warp/schur_vectors.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
struct GeneralWarp {
  using V = Real<S>;
  static constexpr int headroom = sizeof(V) == 4 ? 36 : 440;  // balancing sums squares
  static constexpr bool repairs = false, persists = false;

  BATCHEIG_INLINE Outcome<V> eigenpairs(const Task& task, SpreadMatrix<S>& a, bool may_scale,
                                        Eigensystem<V, Spread>& system, Arena& arena) {
    const Spread n = a.n;
    const SpreadBalancing<V> balancing(a, may_scale);
    V largest;
    screen<Part::whole>(a, largest);
    if (has_vanishing_line(a, largest)) return {false, V(1)};
    const V factor = scale_by_largest<Part::whole>(a, largest);
    SpreadMatrix<S> z = schur_vectors_in(system.right);
    reduce_to_hessenberg(a, z, task.right_vectors);
    if (!SpreadSchur<S>(a, z, task.right_vectors).iterate()) return {false, V(1)};
    for_each_column(n, n, [&](int j) { system.w[j] = schur_eigenvalue(a, j); });
    if (task.right_vectors) {
      spread_schur_vectors(a, system.w.data, system.right, arena);
      balancing.undo(system.right);
    }
    for_each_column(n, n, [&](int j) { system.w[j] = system.w[j] * inverse_binade(factor); });
    return {true, balancing.spread()};
  }

 private:
  static BATCHEIG_INLINE SpreadMatrix<S> schur_vectors_in(const SpreadMatrix<Complex<V>>& x) {
    if constexpr (is_complex<S>)
      return x;
    else
      return real_matrix_in(x);
  }

  // As on lanes: a row or column so small that entries whose squares underflow matter to it is left to LAPACK.
  static BATCHEIG_INLINE bool has_vanishing_line(const SpreadMatrix<S>& a, V largest) {
    const int i = group::rank();
    V row(0), column(0);
    for (int k = 0; i < a.n && k < a.n; ++k) row = max(row, abs1(a(i, k))), column = max(column, abs1(a(k, i)));
    return group::vote(min(row, column) > V(0) && min(row, column) < largest * V(sizeof(V) == 4 ? 0x1p-28 : 0x1p-433));
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
