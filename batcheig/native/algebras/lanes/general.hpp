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
  static constexpr bool repairs = width<V> > 1;  // on a GPU, every thread would have to reserve the memory for it
  static constexpr bool persists = false;
  Prefetcher prefetcher;

  BATCHEIG_INLINE Outcome<V> eigenpairs(const Task& task, Matrix<S, Size>& a, const Mask<V>& may_scale,
                                        Eigensystem<V, Size>& system, Arena& arena) {
    return eigenpairs_by(task, a, may_scale, system, arena, [&](Matrix<S, Size>* z) BATCHEIG_INLINE_LAMBDA {
      reduce_to_hessenberg(a, z, arena);
      return schur_form(a, z, prefetcher);
    });
  }

  // triangularize(z) brings a to Schur form, fills z unless it is null, and returns the lanes that converged.
  template <class Triangularize>
  static BATCHEIG_INLINE Outcome<V> eigenpairs_by(const Task& task, Matrix<S, Size>& a, const Mask<V>& may_scale,
                                                  Eigensystem<V, Size>& system, Arena& arena,
                                                  Triangularize triangularize) {
    const Size n = a.n;
    Balancing<V, Size> balancing(n, arena);
    const bool vectors = task.left_vectors || task.right_vectors;
    Matrix<S, Size> z(n, vectors ? int(n) : 0, arena);
    Vector<V, Size> row_size(n, arena), rounding(n, arena);

    V unscale;
    const Mask<V> in_range = balance(a, may_scale, balancing, unscale);
    if (vectors) find_row_sizes(a, n, row_size.data);
    const Mask<V> converged = triangularize(vectors ? &z : nullptr);
    Vector<Complex<V>, Size> offsets(n, arena);
    schur_eigenvalues(a, system.w.data, offsets.data);
    for (int j = 0; vectors && j < n; ++j) rounding[j] = rounding_of(system.w[j], z, j, n, row_size.data);
    if (task.right_vectors) {
      schur_vectors(a, z, system.w.data, offsets.data, rounding.data, system.right, arena);
      balancing.undo(system.right, false);
    }
    if (task.left_vectors) {
      left_schur_vectors(a, z, system.w.data, offsets.data, rounding.data, system.left, arena);
      balancing.undo(system.left, true);
    }
    for (int j = 0; j < n; ++j) system.w[j] = system.w[j] * unscale;
    return {Mask<V>(converged & in_range), balancing.spread(n)};
  }

  Mask<V> schur(Matrix<S, Size>& a, Matrix<S, Size>& z, Arena& arena) {
    Balancing<V, Size> balancing(a.n, arena);
    V unscale;
    const Mask<V> in_range = balance(a, Mask<V>(false), balancing, unscale);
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
  // Also scales a to about 1. Returns the lanes that these kernels can solve.
  static BATCHEIG_INLINE Mask<V> balance(Matrix<S, Size>& a, const Mask<V>& may_scale, Balancing<V, Size>& balancing,
                                         V& unscale) {
    Mask<V> in_range = balancing.apply(a, may_scale);
    V largest(0), smallest = abs1(a(0, 0));
    for_each_entry<Part::whole>(a, [&](const S& x) { largest = max(largest, largest_part(x)); });
    for (int i = 1; i < a.n; ++i) smallest = min(smallest, abs1(a(i, i)));
    if (any(smallest < largest * V(faint_line<V>(a.n)))) in_range = in_range & !has_faint_lines(a, balancing, largest);
    unscale = inverse_binade(scale_by_largest<Part::whole>(a, largest));
    return in_range;
  }

  // Only the entries that the eigenvalues depend on count.
  static BATCHEIG_STAGE Mask<V> has_faint_lines(const Matrix<S, Size>& a, const Balancing<V, Size>& balancing,
                                                const V& largest) {
    Mask<V> found(false), has_one(false);
    for (int i = 0; i < a.n; ++i) {
      V row(0), column(0);
      for (int k = 0; k < a.n; ++k) {
        const Mask<V> counts = (balancing.is_coupled(i) & balancing.is_coupled(k)) | Mask<V>(k == i);
        row = max(row, select(counts, abs1(a(i, k)), V(0))), column = max(column, select(counts, abs1(a(k, i)), V(0)));
      }
      const V line = min(row, column);
      const Mask<V> is_faint = (line > V(0)) & (line < largest * V(faint_line<V>(a.n)));
      found = found | (is_faint & (has_one | (line < largest * V(vanishing_line<V>)))), has_one = has_one | is_faint;
    }
    return found;
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
