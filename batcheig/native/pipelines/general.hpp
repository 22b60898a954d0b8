// A general problem without b, from start to finish: screen, scale, solve, check, normalise, order.
// The O(n³) steps come from an `Algebra`, so the same pipeline runs on all of them:
//
//   Outcome<V> eigenpairs(task, a, may_scale, system, arena);    destroys a; balances it by scaling where allowed
//   void for_each_product(a, x, arena, visit);                   visit(j, column j of a x)
//   void hessenberg(a, q, arena);                                a becomes H, where a = Q H Qᴴ
//   bool repairs;    whether it mends the vectors that balancing ruins, or leaves those matrices to the second try
//   bool persists;   whether it is the second try, and so has to find other ways to converge
//
// One that `has_own_layout` copies a anyway. It is handed a `Scaled` view, which spares a matrix, and has in place of
// `hessenberg`:
//
//   void improve(a, w, wanted, x, arena);                        a step of inverse iteration on the wanted columns
//   bool normalize(system, x, arena);                            as the system does it
#pragma once

#include "pipelines/steps/columns.hpp"
#include "pipelines/steps/eigensystem.hpp"
#include "pipelines/steps/faint_entries.hpp"
#include "pipelines/steps/status.hpp"
#include "pipelines/steps/vector_repair.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class V>
struct Outcome {
  Mask<V> converged;
  V spread;  // balancing's largest scale factor over its smallest
};

// The exponent that a's largest entry gets, given its `own`. It is high, to leave room for the small entries that
// balancing raises, and no higher, so that sums of squares cannot overflow. Whether LAPACK converges on entries that
// span the whole range hangs on what underflows. So it first gets all that SciPy would leave it, and then 2^36, the
// caller's scale and 1. Above 2^40 in single precision it scales by itself, wrongly in some releases.
template <bool persists, class V>
BATCHEIG_INLINE V working_exponent(const V& own, int attempt) {
  const V highest(sizeof(Element<V>) == 4 ? 36 : 440), moderate(36);
  if (!persists) return highest;
  if (attempt == 0) return min(max(own, moderate), highest);
  return attempt == 1 ? moderate : attempt == 2 ? min(max(own, -moderate), moderate) : V(0);
}
constexpr int scales_tried = 4;

// a / 2^exponent, or its adjoint.
template <class S, class Size>
class Scaled {
 public:
  const Size n;

  BATCHEIG_INLINE Scaled(const Matrix<S, Size>& a, const Real<S>& exponent, bool adjoint)
      : n(a.n), a_(a), scale_(-exponent), adjoint_(adjoint) {}
  BATCHEIG_INLINE S operator()(int i, int j) const { return scale_.times(adjoint_ ? conj(a_(j, i)) : a_(i, j)); }

  BATCHEIG_INLINE void copy_to(Matrix<S, Size>& work) const {
    for_each_column(n, n, [&](int j) BATCHEIG_INLINE_LAMBDA {
      for (int i = 0; i < n; ++i) work(i, j) = (*this)(i, j);
    });
  }

 private:
  const Matrix<S, Size>& a_;
  const WidePower<Real<S>> scale_;
  const bool adjoint_;
};

// The view itself, or a copy of it in `work`.
template <class Algebra, class S, class Size>
BATCHEIG_INLINE auto& input_for(const Scaled<S, Size>& a, Matrix<S, Size>& work) {
  if constexpr (has_own_layout<Algebra>) {
    return a;
  } else {
    a.copy_to(work);
    return work;
  }
}

// The lanes whose vectors are beyond repair. `system` belongs to a / 2^exponent, and a / 2^unit_exponent is about 1.
template <class S, class Size, class Algebra>
BATCHEIG_STAGE Mask<Real<S>> repair_system(const Task& task, Algebra& algebra, const Matrix<S, Size>& a,
                                           const Real<S>& exponent, const Real<S>& unit_exponent,
                                           Eigensystem<Real<S>, Size>& system, const Mask<Real<S>>& suspect,
                                           Matrix<S, Size>& work, Arena& arena) {
  using V = Real<S>;
  Vector<Complex<V>, Size> w(a.n, arena);
  Vector<V, Size> is_second(a.n, arena);
  Mask<V> bad(false);
  // Left eigenvectors are the right ones of the adjoint.
  for (int left = !task.right_vectors; left <= int(task.left_vectors); ++left) {
    const Scaled<S, Size> unit(a, unit_exponent, left);
    for (int j = 0; j < a.n; ++j) {
      w[j] = (left ? conj(system.w[j]) : system.w[j]) * power_of_two(exponent - unit_exponent);
      is_second[j] = is_complex<S> ? V(0) : select(system.w[j].im < V(0), V(1), V(0));
    }
    bad = bad | repair_vectors<S>(algebra, input_for<Algebra>(unit, work), w.data, is_second.data,
                                  left ? system.left : system.right, suspect, arena);
  }
  return bad;
}

// A lane of a that is not finite becomes zero. The outputs of a lane that fails are meaningless.
template <class S, class Size, class Algebra>
BATCHEIG_INLINE LaneStatus<Real<S>> solve_general(const Task& task, Algebra& algebra, Matrix<S, Size>& a,
                                                  Eigensystem<Real<S>, Size>& system, Arena& arena) {
  using V = Real<S>;
  const Size n = a.n;
  LaneStatus<V> status;
  V largest;
  status.require(screen<Part::whole>(a, largest), BATCHEIG_NOT_FINITE);
  if (!any(status.ok())) return status;

  Matrix<S, Size> work(n, has_own_layout<Algebra> ? 0 : int(n), arena);
  const V unit_exponent = exponent_of(largest);
  V exponent;
  Mask<V> may_scale(true), solved;
  for (int attempt = 0;;) {
    exponent = unit_exponent - working_exponent<Algebra::persists>(unit_exponent, attempt);
    const Scaled<S, Size> scaled(a, exponent, false);
    auto& input = input_for<Algebra>(scaled, work);
    if constexpr (Algebra::persists)
      if (attempt == scales_tried) drop_faint_entries(input, Limits<V>::eps);
    const Outcome<V> outcome = algebra.eigenpairs(task, input, may_scale, system, arena);
    solved = outcome.converged;
    const Mask<V> suspect = solved & (outcome.spread > V(2));
    if (any(suspect) && (task.left_vectors || task.right_vectors))
      solved = solved & !repair_system(task, algebra, a, exponent, unit_exponent, system, suspect, work, arena);
    if (!Algebra::persists || any(solved) || attempt == scales_tried) break;
    // An eigenvalue that no vector fits is found again without balancing, which can cost the small eigenvalues. So does
    // the last resort, which also drops faint entries.
    if (any(outcome.converged & may_scale) || ++attempt == scales_tried) may_scale = Mask<V>(false);
  }
  status.require(solved, BATCHEIG_NOT_CONVERGED);
  if (!any(status.ok())) return status;

  const auto normalize = [&](Matrix<Complex<V>, Size>& vectors) BATCHEIG_INLINE_LAMBDA {
    if constexpr (has_own_layout<Algebra>)
      return algebra.normalize(system, vectors, arena);
    else
      return system.template normalize<!is_complex<S>>(vectors, arena);
  };
  if (task.left_vectors) status.require(normalize(system.left), BATCHEIG_NOT_CONVERGED);
  if (task.right_vectors) status.require(normalize(system.right), BATCHEIG_NOT_CONVERGED);
  const WidePower<V> unscale(exponent);
  Mask<V> fits(true);
  for_each_column(n, n, [&](int j) BATCHEIG_INLINE_LAMBDA {
    const Complex<V> w = unscale.times(system.w[j]);
    system.w[j] = is_complex<S> ? w : keep_pair(task, w, system.w[j]);
    fits = fits & fits_output(task, w.re) & fits_output(task, w.im);
  });
  status.require(in_all_columns(n, fits), BATCHEIG_OUT_OF_DOMAIN);
  if (task.order != BATCHEIG_UNORDERED) system.template sort<!is_complex<S>>(task, arena, [](int, int, int) {});
  return status;
}

}  // namespace batcheig::BATCHEIG_TARGET
