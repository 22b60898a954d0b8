// The square root of a normal number, for loops that wait on it and on divisions by it. Good to about an ulp.
#pragma once

#include "simd/lanes.hpp"

namespace batcheig::BATCHEIG_TARGET {

#ifdef BATCHEIG_ESTIMATES_ROOTS

// The divider is no wider than AVX2's, so it is quicker to refine an estimate y, by the series of y / √(1 - miss).
template <class V>
class SquareRoot {
 public:
  BATCHEIG_INLINE explicit SquareRoot(const V& square) : square_(square) {
    const V y = estimate_inverse_root(square), miss = mul_sub(square * y, y, V(1));
    const V second = sizeof(Element<V>) == 4 ? V(3 / 8.0) : mul_add(miss, V(5 / 16.0), V(3 / 8.0));
    inverse_ = mul_add(y * miss, mul_add(miss, second, V(0.5)), y);
  }
  BATCHEIG_INLINE V value() const { return square_ * inverse_; }
  BATCHEIG_INLINE V divide(const V& x) const { return x * inverse_; }

 private:
  V square_, inverse_;
};

#else

// x/r is x/r² · r, so that the division does not wait for the square root.
template <class V>
class SquareRoot {
 public:
  BATCHEIG_INLINE explicit SquareRoot(const V& square) : root_(sqrt(square)), inverse_square_(V(1) / square) {}
  BATCHEIG_INLINE V value() const { return root_; }
  BATCHEIG_INLINE V divide(const V& x) const { return (x * inverse_square_) * root_; }

 private:
  V root_, inverse_square_;
};

#endif

}  // namespace batcheig::BATCHEIG_TARGET
