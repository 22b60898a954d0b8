// The steps of pipelines/general.hpp that finish an eigensystem, with a thread for each right eigenvector.
#pragma once

#include "algebras/warp/spread.hpp"
#include "cuda/order.cuh"
#include "pipelines/general.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class V>
struct Eigensystem<V, Spread> {
  using C = Complex<V>;
  SpreadVector<C> w;
  SpreadMatrix<C> left, right;

  BATCHEIG_INLINE Eigensystem(const Task& task, Spread n, Arena& arena)
      : w(n, arena), left(n, 0, arena), right(n, task.right_vectors ? int(n) : 0, arena) {}

  template <bool real_problem>
  BATCHEIG_INLINE bool normalize(SpreadMatrix<C>& x, Arena&) const {
    const Spread n = x.n;
    bool finite = true;
    for_each_column(n, n, [&](int j) {
      scale_to_unit(n, &x(0, j));
      const C pivot = phase_pivot(n, &x(0, j), largest_square(n, &x(0, j)));
      V squares(0);
      for (int i = 0; i < n; ++i) {
        C rotated = against_pivot(x(i, j), pivot);
        if (real_problem && w[j].im == V(0)) rotated.im = V(0);
        x(i, j) = rotated, squares = add_abs2(rotated, squares);
      }
      const V inverse = V(1) / sqrt(squares);
      finite = is_finite(inverse) || (real_problem && w[j].im < V(0));
      for (int i = 0; i < n; ++i) x(i, j) = x(i, j) * inverse;
    });
    for_each_column(n, real_problem ? int(n) : 0, [&](int j) {
      for (int i = 0; w[j].im < V(0) && i < n; ++i) x(i, j) = conj(x(i, j - 1));
    });
    return in_all_columns(n, finite);
  }

  template <bool real_problem, class Swap>
  BATCHEIG_INLINE void sort(const Task& task, Arena&, Swap) {
    const int n = right.n, j = group::rank();
    const int place = j < n ? place_in_order(task.order, real_problem, j, 0, n, [&](int i) { return w[i]; }) : -1;
    const C own = j < n ? w[j] : zero<C>();
    for_each_column(right.n, n, [&](int) { w[place] = own; });
    if (task.right_vectors) move_columns(right, right, place);
  }
};

// Only the check of vector_repair.hpp: whether balancing has ruined a vector, and the second try must mend it.
template <class S, class Algebra>
BATCHEIG_INLINE bool repair_system(const Task&, Algebra&, const SpreadMatrix<S>& a, const Real<S>& exponent,
                                   const Real<S>& unit_exponent, Eigensystem<Real<S>, Spread>& system, const bool&,
                                   SpreadMatrix<S>& work, Arena&) {
  using V = Real<S>;
  const Spread n = a.n;
  Scaled<S, Spread>(a, unit_exponent, false).copy_to(work);
  V column_sum(0), residual(0), length(0);
  for_each_column(n, n, [&](int j) {
    Complex<V>* const x = &system.right(0, j);
    const Complex<V> w = system.w[j] * power_of_two(exponent - unit_exponent);
    scale_to_unit(n, x);
    for (int i = 0; i < n; ++i) {
      Complex<V> difference = -(w * x[i]);
      for (int k = 0; k < n; ++k) difference = mul_add(work(i, k), x[k], difference);
      column_sum += abs1(work(i, j)), residual += abs1(difference), length += abs1(x[i]);
    }
  });
  const V limit = group::largest(column_sum) * V(6 * (n > 4 ? int(n) : 4) * Limits<V>::eps);
  const int j = group::rank();
  const bool is_checked = j < n && (is_complex<S> || !(system.w[j].im < V(0)));
  return group::vote(is_checked && !(residual <= limit * length && length > V(0)));
}

}  // namespace batcheig::BATCHEIG_TARGET
