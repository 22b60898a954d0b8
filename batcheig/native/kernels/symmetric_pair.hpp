// The eigenpairs of [[upper, link], [link, lower]] in ascending order, by one Jacobi rotation (Golub and Van Loan,
// 8.5.2). Entries are about 1.
#pragma once

#include "lanes.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class V>
struct SymmetricPair {
  V value[2], vector[2][2];

  BATCHEIG_INLINE SymmetricPair(const V& upper, const V& lower, V link) {
    link = select(abs(link) > V(Limits<V>::sqrt_tiny), link, V(0));
    const V small = min(upper, lower), large = max(upper, lower), half_gap = (large - small) * V(0.5);
    const V tangent = link / max(half_gap + sqrt(mul_add(half_gap, half_gap, link * link)), V(Limits<V>::tiny));
    value[0] = mul_sub(tangent, link, small);
    value[1] = mul_add(tangent, link, large);
    const V c = V(1) / sqrt(mul_add(tangent, tangent, V(1))), s = tangent * c;
    const Mask<V> in_order = upper <= lower;
    vector[0][0] = select(in_order, c, s), vector[0][1] = -select(in_order, s, c);
    vector[1][0] = -vector[0][1], vector[1][1] = vector[0][0];
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
