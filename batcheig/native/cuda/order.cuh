// Sorting with a thread for each eigenvalue: each counts those that come before its own.
#pragma once

#include "include/batcheig.h"
#include "simd/complex.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
BATCHEIG_INLINE Real<S> sort_key(int order, const S& w) {
  Real<S> size = real(w);
  if (order == BATCHEIG_SMALLEST_FIRST || order == BATCHEIG_LARGEST_FIRST)
    size = is_complex<S> ? hypot(real(w), imag(w)) : abs(size);
  return order == BATCHEIG_DESCENDING || order == BATCHEIG_LARGEST_FIRST ? -size : size;
}

// The place of value(j) among those in [begin, end). Ties go as in eigensystem.hpp: by real part, by the size of the
// imaginary part, by its sign unless that would part a real problem's pairs, and last by index.
template <class Value>
BATCHEIG_INLINE int place_in_order(int order, bool keeps_pairs, int j, int begin, int end, Value value) {
  const auto own = value(j);
  const auto own_key = sort_key(order, own);
  int place = 0;
  for (int i = begin; i < end; ++i) {
    const auto other = value(i);
    const auto key = sort_key(order, other);
    place += key != own_key                             ? key < own_key
             : real(other) != real(own)                 ? real(other) < real(own)
             : abs(imag(other)) != abs(imag(own))       ? abs(imag(other)) < abs(imag(own))
             : imag(other) != imag(own) && !keeps_pairs ? imag(other) > imag(own)
                                                        : i < j;
  }
  return place;
}

}  // namespace batcheig::BATCHEIG_TARGET
