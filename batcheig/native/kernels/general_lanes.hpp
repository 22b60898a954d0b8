// The Algebra of general.hpp with one matrix per lane. It computes no left eigenvectors.
#pragma once

#include "balance.hpp"
#include "general.hpp"
#include "hessenberg.hpp"
#include "schur.hpp"
#include "schur_vectors.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S, class Size>
struct GeneralLanes {
  using V = Real<S>;
  static constexpr int headroom = sizeof(Element<V>) == 4 ? 36 : 440;  // balancing sums squares
  Prefetcher prefetcher;

  BATCHEIG_INLINE Outcome<V> eigenpairs(const Task& task, Matrix<S, Size>& a, const Mask<V>& may_scale,
                                        Eigensystem<V, Size>& system, Arena& arena) {
    const Size n = a.n;
    Balancing<V, Size> balancing(n, arena);
    Matrix<S, Size> z(n, task.right_vectors ? int(n) : 0, arena);
    Matrix<S, Size>* const wanted_z = task.right_vectors ? &z : nullptr;

    balancing.apply(a, may_scale);
    const V factor = scale_to_unit(a);
    reduce_to_hessenberg(a, wanted_z, arena);
    const Mask<V> converged = schur_form(a, wanted_z, prefetcher);
    Vector<Complex<V>, Size> offsets(n, arena);
    schur_eigenvalues(a, system.w.data, offsets.data);
    if (task.right_vectors) {
      schur_vectors(a, z, system.w.data, offsets.data, system.right, arena);
      balancing.undo(system.right);
    }
    const V unscale = inverse_binade(factor);
    for (int j = 0; j < n; ++j) system.w[j] = system.w[j] * unscale;
    return {converged, balancing.spread(n)};
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
