// The small eigenvalues of a steeply graded matrix look like a singular matrix's zeros. Where treating them so has
// cost much, the root is taken again with nothing moved or dropped, and the one with the smaller residual is kept.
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
  template <class Algebra>
  BATCHEIG_STAGE Mask<V> replace_worse(Algebra& algebra, Jet<C>& root, const RootTolerances<V>& tolerances,
                                       bool is_real, Arena& arena) {
    if (!any(candidate_)) return candidate_;
    // A real root is not given up for what was dropped, only for its size.
    const Mask<V> turns_complex = is_real ? has_negative_eigenvalue(t_.value) : Mask<V>(false);
    // Residuals, in units of eps.
    const V allowed = sqrt(sum_of_squares(t_.value, unit_)) * V(10 * larger(t_.value.n, 4));
    const V dropped = select(turns_complex, V(0), sqrt(tolerances.dropped_squares)) *
                      (tolerances.of_matrix * unit_ / V(Limits<V>::eps));
    const V square = sum_of_squares(root.value, sqrt(unit_));
    const Mask<V> is_poor = candidate_ & (dropped + square * V(4) > allowed) & (square < V(Limits<V>::huge));
    if (!any(is_poor)) return is_poor;

    take_root<V>(algebra, t_, arena);
    const Mask<V> is_worse = is_poor & (dropped + square > sum_of_squares(t_.value, sqrt(unit_)) * V(4));
    copy_where(is_worse, t_, root);
    return is_worse & turns_complex;
  }

 private:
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
