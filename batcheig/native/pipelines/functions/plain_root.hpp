// The small eigenvalues of a steeply graded matrix look like a singular matrix's zeros. Where they may be, or where
// treating them so has cost much, the root is taken again with nothing moved or dropped. It is kept if its residual is
// smaller, or if the bounds on its errors show the other to be wrong.
#pragma once

#include "pipelines/functions/settling.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class V>
class PlainRoot {
  using C = Complex<V>;

 public:
  // Keeps a copy of the triangular t, whose `norm` is given, if any lane is a `candidate`.
  PlainRoot(Jet<C>& t, const V& norm, const Mask<V>& candidate, Arena& arena)
      : candidate_(candidate),
        unit_(unit_scale(max(norm, V(Limits<V>::tiny)))),
        t_(any(candidate) ? t.value.n : 0, t.has_change, arena) {
    if (any(candidate)) copy_where(Mask<V>(true), t, t_);
  }

  // `root` was taken with these `tolerances`. Returns the lanes that now have the root of a negative eigenvalue, though
  // the root `is_real`.
  template <class Algebra, class Form>
  BATCHEIG_STAGE Mask<V> replace_worse(Algebra& algebra, const Form& form, Jet<C>& root,
                                       const RootTolerances<V>& tolerances, bool is_real, Arena& arena) {
    if (!any(candidate_)) return candidate_;
    // A real root is not given up for what was dropped, only for its size.
    const Mask<V> turns_complex = is_real ? has_negative_eigenvalue(t_.value) : Mask<V>(false);
    // Residuals, in units of eps.
    const V allowed = sqrt(sum_of_squares(t_.value, unit_)) * V(10 * larger(t_.value.n, 4));
    const V dropped = select(turns_complex, V(0), sqrt(tolerances.dropped_squares)) *
                      (tolerances.of_matrix * unit_ / V(Limits<V>::eps));
    const V square = sum_of_squares(root.value, sqrt(unit_));
    const Mask<V> is_poor = candidate_ & (dropped + square * V(4) > allowed) & (square < V(Limits<V>::huge));
    const Mask<V> may_be_graded = candidate_ & form.may_have_kept_small_eigenvalue();
    if (!any(is_poor | may_be_graded)) return is_poor;

    take_root<V>(algebra, t_, arena);
    Mask<V> is_worse = is_poor & (dropped + square > sum_of_squares(t_.value, sqrt(unit_)) * V(4));
    if (const Mask<V> open = may_be_graded & !is_worse; any(open))
      is_worse = is_worse | is_refuted(algebra, form, root.value, open, turns_complex, arena);
    copy_where(is_worse, t_, root);
    return is_worse & turns_complex;
  }

 private:
  // The `chosen` lanes in which `root` is twice as far from the plain root as that can be from the truth.
  template <class Algebra, class Form>
  Mask<V> is_refuted(Algebra& algebra, const Form& form, const Matrix<C>& root, Mask<V> chosen,
                     const Mask<V>& turns_complex, Arena& arena) const {
    const int n = root.n;
    V size(0), distance(0);
    for (int j = 0; j < n; ++j) {
      for (int i = 0; i < n; ++i) {
        const V apart = abs1(root(i, j) - t_.value(i, j));
        chosen = chosen & (apart < V(Limits<V>::huge));
        size = max(size, abs1(t_.value(i, j))), distance = max(distance, apart);
      }
    }
    // A real root may be off by the root of the noise.
    const V rounding(10 * larger(n, 4) * Limits<V>::eps);
    chosen = chosen & (distance > size * select(turns_complex, sqrt(rounding) * V(4), rounding));
    if (!any(chosen)) return chosen;
    const ArenaScope scope(arena);
    Matrix<V> bound(n, n, arena);
    form.bound_errors(bound, arena);
    return is_root_within(algebra, t_.value, bound, distance * V(0.5), chosen, arena);
  }

  static V sum_of_squares(Matrix<C>& x, const V& scale) {
    V sum(0);
    for_each_entry<Part::whole>(x, [&](C& entry) { sum = sum + abs2(entry * scale); });
    return sum;
  }

  const Mask<V> candidate_;
  const V unit_;
  Jet<C> t_;
};

}  // namespace batcheig::BATCHEIG_TARGET
