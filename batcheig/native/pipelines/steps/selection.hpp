// Which real eigenvalues are returned, and in what order. `position` follows each value, to find its vector by.
#pragma once

#include "include/batcheig.h"
#include "simd/storage.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Insertion sort, which is stable. On lanes it is a network, whose n²/2 steps are nothing beside a solve.
template <class V, class Size, class Key>
BATCHEIG_INLINE void sort_by(Size n, V* w, V* position, Key key) {
  for (int i = 1; i < n; ++i) {
    const V value = w[i], origin = position[i];
    V carried = value, carried_origin = origin;
    int j = i;
    for (; j > 0 && (!is_alone<V, Size> || any(key(value) < key(w[j - 1]))); --j) {
      const Mask<V> passes = key(value) < key(w[j - 1]);
      w[j] = select(passes, w[j - 1], carried);
      position[j] = select(passes, position[j - 1], carried_origin);
      carried = select(passes, value, w[j - 1]);
      carried_origin = select(passes, origin, position[j - 1]);
    }
    w[j] = carried;
    position[j] = carried_origin;
  }
}

template <class V, class Size>
BATCHEIG_INLINE void number_positions(Size n, V* position) {
  for (int i = 0; i < n; ++i) position[i] = V(i);
}

template <class V, class Size>
BATCHEIG_INLINE void sort_ascending(Size n, V* w, V* position) {
  number_positions(n, position);
  sort_by(n, w, position, [](const V& x) { return x; });
}

// Moves `count` ascending values, from `first` on, to the front in the given order.
template <class V>
BATCHEIG_INLINE void select_and_order(int first, int count, int order, V* w, V* position) {
  if (first > 0) {
    for (int j = 0; j < count; ++j) {
      w[j] = w[first + j];
      position[j] = position[first + j];
    }
  }
  if (order == BATCHEIG_UNORDERED || order == BATCHEIG_ASCENDING) return;
  sort_by(count, w, position, [order](const V& x) {
    return order == BATCHEIG_DESCENDING ? -x : order == BATCHEIG_SMALLEST_FIRST ? abs(x) : -abs(x);
  });
}

// Writes column position[j] of `from` into column j of z.
template <class From, class S, class Size>
BATCHEIG_INLINE void pick_columns(const Matrix<From, Size>& from, const Real<S>* position, int count,
                                  Matrix<S, Size>& z) {
  for (int j = 0; j < count; ++j) {
    for (int i = 0; i < z.n; ++i) {
      From entry = from(i, is_alone<S, Size> ? int(lane(position[j], 0)) : 0);
      for (int k = 1; !is_alone<S, Size> && k < z.n; ++k) entry = select(position[j] == Real<S>(k), from(i, k), entry);
      z(i, j) = S(entry);
    }
  }
}

}  // namespace batcheig::BATCHEIG_TARGET
