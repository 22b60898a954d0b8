// Which eigenvalues are tied, for the derivative kernels and `track`. autodiff/perturbation.py states the definition,
// and is the reference. Complex magnitudes are bounded instead of computed, always in favour of a tie.
#pragma once

#include "simd/scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

// A set of `count` eigenvalues of a matrix of order n. Only `is_near` is cheap.
template <class W>
struct Ties {
  using V = Real<W>;
  const int n, count;
  const W* const w;
  const V eps, rounding;
  V ceiling = V(0);

  BATCHEIG_INLINE Ties(int order, int size, const W* values, Element<V> epsilon)
      : n(order), count(size), w(values), eps(epsilon), rounding(8 * sqrt(Element<V>(n)) * epsilon) {}

  // The gap that the rounding of x itself may cause. An infinite eigenvalue sets no scale.
  BATCHEIG_INLINE V floor_of(const W& x) const { return select(is_finite(largest_part(x)), abs1(x * rounding), V(0)); }
  BATCHEIG_INLINE V gap(int i, int j) const { return largest_part(w[j] - w[i]); }
  BATCHEIG_INLINE Mask<V> is_near(int i, int j) const { return gap(i, j) <= ceiling; }

  BATCHEIG_INLINE void raise_ceiling(const W* values) {
    for (int j = 0; j < count; ++j) ceiling = max(ceiling, floor_of(values[j]));
  }

  // share(k, j) is the part of eigenpair j that lies on row k.
  template <class Share>
  BATCHEIG_INLINE void add_row_sizes(const W* values, Share share, V* rows) const {
    for (int j = 0; j < count; ++j) {
      const V size = floor_of(values[j]);
      for (int k = 0; k < n; ++k) rows[k] = mul_add(size, share(k, j), rows[k]);
    }
  }

  // Two eigenvalues are tied if their gap is within the larger of their widths.
  template <class Share>
  BATCHEIG_INLINE V width(int j, Share share, const V* rows) const {
    V local(0), width = ceiling;
    for (int k = 0; k < n; ++k) local = mul_add(share(k, j), rows[k], local);
    local = local / sqrt(sqrt(eps));
    width = select(local < width, local, width);
    for (int i = 0; i < count; ++i) {
      const V isolation = gap(i, j) * V(1.0 / 2048);
      width = select((isolation < width) & !is_near(i, j), isolation, width);
    }
    return max(width, floor_of(w[j]));
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
