// Which real eigenvalues are returned, and in what order.
#pragma once

#include "algebras/warp/spread.hpp"
#include "cuda/order.cuh"

namespace batcheig::BATCHEIG_TARGET {

// Each thread brings one eigenvalue. Puts the task's selection in w, and if it wants vectors, those columns of
// `vectors` in z.
template <class From, class S>
BATCHEIG_INLINE void select_eigenpairs(const Task& task, Real<S> value, const SpreadMatrix<From>& vectors,
                                       SpreadVector<Real<S>>& w, SpreadMatrix<S>& z) {
  const Spread n = z.n;
  int place = group::rank() < n ? group::rank() : -1;
  const auto publish = [&] {
    for_each_column(n, n, [&](int) {
      if (place >= 0) w[place] = value;
    });
  };
  const auto place_among = [&](int order, int begin, int end) {
    return begin <= place && place < end ? place_in_order(
                                               order, true, place, begin, end, [&](int i) { return w[i]; })
                                         : -1;
  };
  publish();
  place = place_among(BATCHEIG_ASCENDING, 0, n);
  if (task.count < n || task.order > BATCHEIG_ASCENDING) {
    publish();
    place = place_among(task.order, task.first, task.first + task.count);
  }
  publish();
  if (task.right_vectors) move_columns(vectors, z, place);
}

}  // namespace batcheig::BATCHEIG_TARGET
