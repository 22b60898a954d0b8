// Between numbers that are adjacent in each matrix and one vector per number, by transposing 16-byte squares.
// `starts[l] + offset` is lane l's run of `length` numbers, at least a square's side, and vector(k) holds number k.
#pragma once

#include "../kernels/lanes.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class T>
struct Square {
  static constexpr int side = 16 / sizeof(T);
  typedef T Row __attribute__((vector_size(16)));
  typedef T Unaligned __attribute__((vector_size(16), aligned(1), may_alias));
  Row row[side];

  BATCHEIG_INLINE void transpose() {
    const Row a = row[0], b = row[1];
    if constexpr (side == 2) {
      row[0] = BATCHEIG_SHUFFLE(a, b, 0, 2);
      row[1] = BATCHEIG_SHUFFLE(a, b, 1, 3);
    } else {
      const Row c = row[2], d = row[3];
      const Row low_ab = BATCHEIG_SHUFFLE(a, b, 0, 4, 1, 5), high_ab = BATCHEIG_SHUFFLE(a, b, 2, 6, 3, 7);
      const Row low_cd = BATCHEIG_SHUFFLE(c, d, 0, 4, 1, 5), high_cd = BATCHEIG_SHUFFLE(c, d, 2, 6, 3, 7);
      row[0] = BATCHEIG_SHUFFLE(low_ab, low_cd, 0, 1, 4, 5);
      row[1] = BATCHEIG_SHUFFLE(low_ab, low_cd, 2, 3, 6, 7);
      row[2] = BATCHEIG_SHUFFLE(high_ab, high_cd, 0, 1, 4, 5);
      row[3] = BATCHEIG_SHUFFLE(high_ab, high_cd, 2, 3, 6, 7);
    }
  }

  // Calls visit(l, k) for each square; the last one overlaps its neighbour. A few lanes at a time, because the
  // matrices of a stack may all fall into one cache set.
  template <int Lanes, class Visit>
  static BATCHEIG_INLINE void cover(int length, Visit visit) {
    for (int l = 0; l < Lanes; l += side) {
      _Pragma("GCC unroll 4") for (int k = 0; k + side < length; k += side) visit(l, k);
      visit(l, length - side);
    }
  }
};

template <class V, class VectorAt>
BATCHEIG_INLINE void read_run(char* const* starts, long long offset, int length, VectorAt vector) {
  using Q = Square<Element<V>>;
  Q::template cover<width<V>>(length, [&](int l, int k) __attribute__((always_inline)) {
    Q square;
    for (int i = 0; i < Q::side; ++i)
      square.row[i] = *reinterpret_cast<const typename Q::Unaligned*>(starts[l + i] + offset + k * sizeof(Element<V>));
    square.transpose();
    for (int i = 0; i < Q::side; ++i) *reinterpret_cast<typename Q::Row*>(&lane(vector(k + i), l)) = square.row[i];
  });
}

template <class V, class VectorAt>
BATCHEIG_INLINE void write_run(char* const* starts, long long offset, int length, VectorAt vector) {
  using Q = Square<Element<V>>;
  Q::template cover<width<V>>(length, [&](int l, int k) __attribute__((always_inline)) {
    Q square;
    for (int i = 0; i < Q::side; ++i)
      square.row[i] = *reinterpret_cast<const typename Q::Row*>(&lane(vector(k + i), l));
    square.transpose();
    for (int i = 0; i < Q::side; ++i)
      *reinterpret_cast<typename Q::Unaligned*>(starts[l + i] + offset + k * sizeof(Element<V>)) = square.row[i];
  });
}

}  // namespace batcheig::BATCHEIG_TARGET
