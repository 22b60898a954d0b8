// The Algebra of pipelines/pencil.hpp with one pencil per lane. Where rounding or underflow could decide whether an
// eigenvalue is zero, infinite or undefined, it reports no convergence, and LAPACK gives SciPy's answer.
#pragma once

#include "algebras/lanes/flip.hpp"
#include "algebras/lanes/hessenberg_triangular.hpp"
#include "algebras/lanes/pencil_isolation.hpp"
#include "algebras/lanes/qz.hpp"
#include "algebras/lanes/qz_blocks.hpp"
#include "algebras/lanes/qz_vectors.hpp"
#include "pipelines/pencil.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
class PencilLanes {
 public:
  using V = Real<S>;
  using C = Complex<V>;
  Prefetcher prefetcher;

  BATCHEIG_INLINE Mask<V> eigenpairs(const Task& task, Matrix<S>& a, Matrix<S>& b, Eigensystem<V, int>& system,
                                     C* alpha, C* beta, Arena& arena) {
    const int n = a.n;
    const V faint(4 * n * Limits<V>::eps);
    Mask<V> has_faint_entry(false);
    const V a_factor = scale_to_one(a, faint, has_faint_entry), b_factor = scale_to_one(b, faint, has_faint_entry);

    Matrix<S> q_adjoint = start_transformation(task.left_vectors, system.left, arena);
    Matrix<S> z = start_transformation(task.right_vectors, system.right, arena);
    PencilForm<S> form{a, b, task.left_vectors ? &q_adjoint : nullptr, task.right_vectors ? &z : nullptr};
    const Core<V> core = isolate_eigenvalues(form);
    const PivotLimits<V> limits = pivot_limits(b, core);
    reduce_to_hessenberg_triangular(form);
    Mask<V> solved = generalized_schur_form(form, limits, prefetcher);

    PencilForm<C> triangular = as_complex(form, system, arena);
    if constexpr (is_complex<S>)
      for (int k = 0; k < n; ++k) read_eigenvalue(triangular, k, alpha[k], beta[k]);
    else
      solved = solved & split_blocks(form, triangular, alpha, beta);
    for (int k = 0; k < n; ++k) {
      const V h = abs1(triangular.h(k, k)), t = abs1(triangular.t(k, k));
      const Mask<V> may_be_infinite = (t > V(0)) & (t <= limits.clear);
      const Mask<V> may_be_undefined = core.holds(k) & (max(h, t) <= limits.clear);
      const Mask<V> may_be_lost = has_faint_entry & (min(h, t) < faint);
      solved = solved & !(may_be_infinite | may_be_undefined | may_be_lost);
    }

    if (task.right_vectors) pencil_vectors(triangular.h, triangular.t, alpha, beta, system.right, arena);
    if (task.left_vectors) left_vectors(triangular, alpha, beta, system.left, arena);
    const V a_unscale = inverse_binade(a_factor), b_unscale = inverse_binade(b_factor);
    for (int k = 0; k < n; ++k) alpha[k] = alpha[k] * a_unscale, beta[k] = beta[k] * b_unscale;
    return solved;
  }

 private:
  // Returns the factor. Notes the lanes with an entry that is not zero, and less than `faint` times the largest.
  static BATCHEIG_STAGE V scale_to_one(Matrix<S>& x, const V& faint, Mask<V>& has_faint_entry) {
    const V huge(Limits<V>::huge);
    V largest(0), smallest = huge;
    for_each_entry<Part::whole>(x, [&](const S& entry) {
      const V size = largest_part(entry);
      largest = max(largest, size);
      smallest = min(smallest, select(size > V(0), size, huge));
    });
    has_faint_entry = has_faint_entry | (smallest < largest * faint);
    return scale_by_largest<Part::whole>(x, largest);
  }

  // The identity, where the vectors will be if they have its type.
  static BATCHEIG_INLINE Matrix<S> start_transformation(bool wanted, Matrix<C>& vectors, Arena& arena) {
    Matrix<S> x = [&] {
      if constexpr (is_complex<S>)
        return vectors;
      else
        return Matrix<S>(vectors.n, wanted ? vectors.n : 0, arena);
    }();
    if (wanted) set_identity(x);
    return x;
  }

  // `zero` is LAPACK's limit.
  static BATCHEIG_INLINE PivotLimits<V> pivot_limits(const Matrix<S>& b, const Core<V>& core) {
    V squares(0);
    for (int j = 0; j < b.n; ++j) {
      V column(0);
      for (int i = 0; i < b.n; ++i) column = column + select(core.holds(i), abs2(b(i, j)), V(0));
      squares = squares + select(core.holds(j), column, V(0));
    }
    const V norm = sqrt(squares);
    return {norm * V(Limits<V>::eps), max(norm, V(1)) * V(256 * Limits<V>::eps)};
  }

  // The same form in complex numbers, with its transformations where the vectors will be.
  static BATCHEIG_INLINE PencilForm<C> as_complex(const PencilForm<S>& form, Eigensystem<V, int>& system,
                                                  Arena& arena) {
    if constexpr (is_complex<S>) {
      return form;
    } else {
      const int n = form.h.n, above = form.keeps_all() ? n : 1;
      PencilForm<C> copy{
          {n, n, arena}, {n, n, arena}, form.q_adjoint ? &system.left : nullptr, form.z ? &system.right : nullptr};
      copy_band(form.h, above, 1, copy.h);
      copy_band(form.t, above, 1, copy.t);
      if (form.q_adjoint) copy_band(*form.q_adjoint, n, n, system.left);
      if (form.z) copy_band(*form.z, n, n, system.right);
      return copy;
    }
  }

  static BATCHEIG_STAGE void copy_band(const Matrix<S>& from, int above, int below, Matrix<C>& to) {
    for (int j = 0; j < from.n; ++j)
      for (int i = j > above ? j - above : 0; i < from.n && i <= j + below; ++i) to(i, j) = C(from(i, j));
  }

  // x holds Qᴴ at first. Destroys the form.
  static BATCHEIG_STAGE void left_vectors(PencilForm<C>& form, C* alpha, C* beta, Matrix<C>& x, Arena& arena) {
    const int n = x.n;
    for (int j = 0; j < n; ++j)
      for (int i = 0; i <= j; ++i) swap_conjugated(x(i, j), x(j, i));
    flip(form.h), flip(form.t), flip(n, alpha), flip(n, beta), reverse_columns(x);
    pencil_vectors(form.h, form.t, alpha, beta, x, arena);
    flip(n, alpha), flip(n, beta), reverse_columns(x);
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
