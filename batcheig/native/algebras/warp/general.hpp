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
  static constexpr bool repairs = false, persists = false;

  BATCHEIG_INLINE Outcome<V> eigenpairs(const Task& task, SpreadMatrix<S>& a, bool may_scale,
                                        Eigensystem<V, Spread>& system, Arena& arena) {
    const Spread n = a.n;
    const SpreadBalancing<V> balancing(a, may_scale);
    V largest;
    screen<Part::whole>(a, largest);
    if (!balancing.is_in_range(a, largest)) return {false, V(1)};
    const V factor = scale_by_largest<Part::whole>(a, largest);
    const V row_size = own_row_size(a);
    SpreadMatrix<S> z = schur_vectors_in(system.right);
    reduce_to_hessenberg(a, z, task.right_vectors);
    if (!SpreadSchur<S>(a, z, task.right_vectors).iterate()) return {false, V(1)};
    for_each_column(n, n, [&](int j) { system.w[j] = schur_eigenvalue(a, j); });
    if (task.right_vectors) {
      const int own = group::rank() < n ? group::rank() : 0;
      V size(0);
      for (int i = 0; i < n; ++i) size = mul_add(abs2(z(i, own)), group::read(row_size, i), size);
      const V rounding = max(size, largest_part(system.w[own])) * Limits<V>::eps;
      spread_schur_vectors(a, system.w.data, rounding, system.right, arena);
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

  // That of `find_row_sizes`, for this thread's row.
  static BATCHEIG_INLINE V own_row_size(const SpreadMatrix<S>& a) {
    const int i = group::rank();
    V sum(0), top(Limits<V>::tiny);
    for (int k = 0; i < a.n && k < a.n; ++k) {
      const V product = largest_part(a(i, k)) * largest_part(a(k, i));
      sum += product, top = max(top, product);
    }
    return sum / sqrt(group::largest(top));
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
