// The inner loop of every matrix product of the blocked solvers: a tile of sums that stays in the registers.
#pragma once

#include "simd/segments.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class X, int Height, int Width>
struct RegisterTile {
  X sum[Width][Height];

  BATCHEIG_INLINE RegisterTile() {
    for_each([](int, int, X& x) BATCHEIG_INLINE_LAMBDA { x = zero<X>(); });
  }

  template <class Visit>
  BATCHEIG_INLINE void for_each(Visit visit) {
    BATCHEIG_UNROLL for (int j = 0; j < Width; ++j) {
      BATCHEIG_UNROLL for (int r = 0; r < Height; ++r) visit(r, j, sum[j][r]);
    }
  }

  // Adds left(r, k) right(k, j) to each sum (r, j), for k < `terms`, which is positive. `Conjugate` is said of right.
  template <bool Conjugate = false, class Left, class Right>
  BATCHEIG_INLINE void add_product(int terms, Left left, Right right) {
    long long k = 0;
    do {
      X column[Height];
      BATCHEIG_UNROLL for (int r = 0; r < Height; ++r) column[r] = in_register(left(r, k));
      BATCHEIG_UNROLL for (int j = 0; j < Width; ++j) {
        const X factor = right(k, j);
        BATCHEIG_UNROLL for (int r = 0; r < Height; ++r) {
          sum[j][r] = Conjugate ? conj_mul_add(factor, column[r], sum[j][r]) : mul_add(column[r], factor, sum[j][r]);
        }
      }
    } while (++k < terms);
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
