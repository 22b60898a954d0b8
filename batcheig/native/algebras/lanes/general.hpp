// The Algebra of pipelines/general.hpp with one matrix per lane.
#pragma once

#include "algebras/lanes/balance.hpp"
#include "algebras/lanes/hessenberg.hpp"
#include "algebras/lanes/schur.hpp"
#include "algebras/lanes/schur_vectors.hpp"
#include "algebras/lanes/standard_blocks.hpp"
#include "pipelines/general.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S, class Size>
struct GeneralLanes {
  using V = Real<S>;
  static constexpr int headroom = sizeof(Element<V>) == 4 ? 36 : 440;  // balancing sums squares
  static constexpr bool repairs = width<V> > 1;  // on a GPU, every thread would have to reserve the memory for it
  static constexpr bool persists = false;
  Prefetcher prefetcher;

  BATCHEIG_INLINE Outcome<V> eigenpairs(const Task& task, Matrix<S, Size>& a, const Mask<V>& may_scale,
                                        Eigensystem<V, Size>& system, Arena& arena) {
    const Size n = a.n;
    Balancing<V, Size> balancing(n, arena);
    const bool vectors = task.left_vectors || task.right_vectors;
    Matrix<S, Size> z(n, vectors ? int(n) : 0, arena);
    Matrix<S, Size>* const wanted_z = vectors ? &z : nullptr;

    balancing.apply(a, may_scale);
    V largest(0);
    for_each_entry<Part::whole>(a, [&](const S& x) { largest = max(largest, largest_part(x)); });
    const Mask<V> in_range = !has_vanishing_line(a, largest);
    const V factor = scale_by_largest<Part::whole>(a, largest);
    reduce_to_hessenberg(a, wanted_z, arena);
    const Mask<V> converged = schur_form(a, wanted_z, prefetcher);
    Vector<Complex<V>, Size> offsets(n, arena);
    schur_eigenvalues(a, system.w.data, offsets.data);
    if (task.right_vectors) {
      schur_vectors(a, z, system.w.data, offsets.data, system.right, arena);
      balancing.undo(system.right, false);
    }
    if (task.left_vectors) {
      left_schur_vectors(a, z, system.w.data, offsets.data, system.left, arena);
      balancing.undo(system.left, true);
    }
    const V unscale = inverse_binade(factor);
    for (int j = 0; j < n; ++j) system.w[j] = system.w[j] * unscale;
    return {converged & in_range, balancing.spread(n)};
  }

  Mask<V> schur(Matrix<S, Size>& a, Matrix<S, Size>& z, Arena& arena) {
    Balancing<V, Size> balancing(a.n, arena);
    balancing.apply(a, Mask<V>(false));
    V largest(0);
    for_each_entry<Part::whole>(a, [&](const S& x) { largest = max(largest, largest_part(x)); });
    const Mask<V> in_range = !has_vanishing_line(a, largest);
    const V unscale = inverse_binade(scale_by_largest<Part::whole>(a, largest));
    reduce_to_hessenberg(a, &z, arena);
    const Mask<V> converged = schur_form(a, &z, prefetcher);
    if constexpr (!is_complex<S>) standardize_blocks(a, z);
    for_each_entry<Part::whole>(a, [&](S& x) { x = x * unscale; });
    balancing.undo_permutation(z);
    return converged & in_range;
  }

  template <class Visit>
  BATCHEIG_INLINE void for_each_product(const Matrix<S, Size>& a, const Matrix<Complex<V>, Size>& x, Arena& arena,
                                        Visit visit) {
    Vector<Complex<V>, Size> product(a.n, arena);
    for (int j = 0; j < a.n; ++j) {
      combine_columns(a, &x(0, j), a.n, product.data);
      visit(j, product.data);
    }
  }

  void hessenberg(Matrix<S, Size>& a, Matrix<S, Size>& q, Arena& arena) { reduce_to_hessenberg(a, &q, arena); }

 private:
  // These kernels drop entries whose squares underflow. A row or column so small that they matter to it belongs to a
  // block with eigenvalues of its own size, which LAPACK can find.
  static BATCHEIG_INLINE Mask<V> has_vanishing_line(const Matrix<S, Size>& a, const V& largest) {
    const V small = largest * V(sizeof(Element<V>) == 4 ? 0x1p-28 : 0x1p-433);
    V smallest = abs1(a(0, 0));
    for (int i = 1; i < a.n; ++i) smallest = min(smallest, abs1(a(i, i)));
    return any(smallest < small) ? has_line_below(a, small) : Mask<V>(false);
  }

  static BATCHEIG_STAGE Mask<V> has_line_below(const Matrix<S, Size>& a, const V& small) {
    Mask<V> found(false);
    for (int i = 0; i < a.n; ++i) {
      V row(0), column(0);
      for (int k = 0; k < a.n; ++k) row = max(row, abs1(a(i, k))), column = max(column, abs1(a(k, i)));
      found = found | ((row > V(0)) & (column > V(0)) & (min(row, column) < small));
    }
    return found;
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
