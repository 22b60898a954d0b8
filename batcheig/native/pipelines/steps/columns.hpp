// Loops over independent columns. An algebra that spreads a matrix over threads overloads these for its `Size`.
#pragma once

#include "simd/storage.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Calls body(j) for the first `count` columns, or eigenvalues, of a problem of size n.
template <class Size, class Body>
BATCHEIG_INLINE void for_each_column(Size, int count, Body body) {
  for (int j = 0; j < count; ++j) body(j);
}

// A conjunction or a maximum that such a loop has built up.
template <class Size, class M>
BATCHEIG_INLINE M in_all_columns(Size, const M& holds) {
  return holds;
}

template <class Size, class V>
BATCHEIG_INLINE V largest_of_columns(Size, const V& x) {
  return x;
}

}  // namespace batcheig::BATCHEIG_TARGET
