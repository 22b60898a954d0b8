// Between numbers that are adjacent in each matrix and one vector per number, by transposing 16-byte squares.
// `starts[l] + offset` is lane l's run of `length` numbers, at least a square's side, and vector(k) holds number k.
#pragma once

#include "../kernels/storage.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class T>
struct Square {
  static constexpr int side = 16 / sizeof(T);
  typedef T Row __attribute__((vector_size(16)));
  Row row[side];

  // Row i from or to the numbers k and onward at `start`, which need not be aligned.
  BATCHEIG_INLINE void read(int i, const void* start, int k) {
    __builtin_memcpy(&row[i], static_cast<const char*>(start) + k * sizeof(T), 16);
  }
  BATCHEIG_INLINE void write(int i, void* start, int k) const {
    __builtin_memcpy(static_cast<char*>(start) + k * sizeof(T), &row[i], 16);
  }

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

  // Copies a square, transposed, between matrices whose lines are `step` bytes apart.
  static BATCHEIG_INLINE void copy(void* from, long long from_step, void* to, long long to_step) {
    Square square;
    for (int i = 0; i < side; ++i) square.read(i, static_cast<char*>(from) + i * from_step, 0);
    square.transpose();
    for (int i = 0; i < side; ++i) square.write(i, static_cast<char*>(to) + i * to_step, 0);
  }
};

// Calls visit(l, k) for each square; the last one overlaps its neighbour. A few lanes at a time, because the matrices
// of a stack may all fall into one cache set.
template <class V, class Length, class Visit>
BATCHEIG_INLINE void for_each_square(Length length, Visit visit) {
  constexpr int side = Square<Element<V>>::side;
  for (int l = 0; l < width<V>; l += side) {
    if constexpr (is_fixed<Length>) {
#pragma GCC unroll 16
      for (int k = 0; k < Length::value - side; k += side) visit(l, k);
    } else {
      for (int k = 0; k < length - side; k += side) visit(l, k);
    }
    visit(l, length - side);
  }
}

template <class V, class Starts, class Length, class VectorAt>
BATCHEIG_INLINE void read_run(Starts starts, long long offset, Length length, VectorAt vector) {
  using Q = Square<Element<V>>;
  for_each_square<V>(length, [&](int l, int k) __attribute__((always_inline)) {
    Q square;
    for (int i = 0; i < Q::side; ++i) square.read(i, starts[l + i] + offset, k);
    square.transpose();
    for (int i = 0; i < Q::side; ++i) square.write(i, &vector(k + i), l);
  });
}

template <class V, class Starts, class Length, class VectorAt>
BATCHEIG_INLINE void write_run(Starts starts, long long offset, Length length, VectorAt vector) {
  using Q = Square<Element<V>>;
  for_each_square<V>(length, [&](int l, int k) __attribute__((always_inline)) {
    Q square;
    for (int i = 0; i < Q::side; ++i) square.read(i, &vector(k + i), l);
    square.transpose();
    for (int i = 0; i < Q::side; ++i) square.write(i, starts[l + i] + offset, k);
  });
}

}  // namespace batcheig::BATCHEIG_TARGET
