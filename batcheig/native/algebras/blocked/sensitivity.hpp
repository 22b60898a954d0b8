// Which small eigenvalues the reduction of a graded matrix has lost. Step k leaves an error of eps times the size of
// what remains, so T is wrong by about eps·diag(size), where the sizes fall from the top. On an even slope a small
// eigenvalue lives on the last rows and is safe. Below a step it can turn up among the large rows, as an outlier does
// in the Lanczos process.
//
// So we add a multiple of that error to T, and see by Sturm counts which eigenvalues move too far.
#pragma once

#include "algebras/blocked/reflectors.hpp"

namespace batcheig::BATCHEIG_TARGET {

// A reflector also spreads its step's error, and those of the rows that it mixes, over the rows below. They can then be
// far above all that T shows there. Raises the falling sizes to cover that; `error` is scratch.
template <class S, class T>
BATCHEIG_STAGE void add_spread_errors(int n, Reflectors<S>& q, T* size, T* error) {
  for (int i = 0; i < n; ++i) error[i] = 0;
  for (int k = 0; k + 1 < n; ++k) {
    const Segment<S>* const v = q.vector(k);
    const T tau = abs2(q.tau(k)), fresh = size[k + 1] * tau;
    T gathered = 0, weight_below = 0;
    for (int i = k + 2; i < n; ++i) gathered += abs2(entry(v, i)) * error[i];
    const T carried = (error[k + 1] + gathered) * tau;
    for (int i = n - 1; i > k + 1; --i) {
      weight_below += abs2(entry(v, i));
      error[i] = max(error[i], max(fresh * weight_below, carried * abs2(entry(v, i))));
    }
    size[k + 1] = max(size[k + 1], abs2(one<S>() - q.tau(k)) * error[k + 1] + tau * gathered);
  }
  for (int i = n - 2; i >= 0; --i) size[i] = max(size[i], size[i + 1]);
}

// The eigenvalue with so many `below` it may rise to `limit`.
template <class T>
struct Suspect {
  int below;
  T limit;
};

// Of the error; enough to stand clear of the rounding in the counts.
constexpr int probe_multiple = 32;

// The first of the suspects that passes its limit, or `count`.
template <class T>
BATCHEIG_STAGE int first_sensitive(int n, const T* d, const T* e, const T* size, const Suspect<T>* suspects,
                                   int count) {
  using V = Lanes<T, 2>;
  for (int first = 0; first < count; first += width<V>) {
    V limit, pivot(1), negatives(0);
    for (int l = 0; l < width<V>; ++l) lane(limit, l) = suspects[smaller(first + l, count - 1)].limit;
    for (int i = 0; i < n; ++i) {
      pivot = (V(d[i] + probe_multiple * Limits<T>::eps * size[i]) - limit) - V(i ? e[i - 1] * e[i - 1] : 0) / pivot;
      pivot = select(pivot == V(0), V(Limits<T>::tiny), pivot);
      negatives = negatives + select(pivot < V(0), V(1), V(0));
    }
    for (int k = first; k < smaller(first + width<V>, count); ++k)
      if (lane(negatives, k - first) <= suspects[k].below) return k;
  }
  return count;
}

}  // namespace batcheig::BATCHEIG_TARGET
