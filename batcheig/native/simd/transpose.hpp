// Between entries that are adjacent in each matrix and one vector per number, by transposing 16-byte squares.
#pragma once

#include "simd/storage.hpp"

namespace batcheig::BATCHEIG_TARGET {

// `Count` squares side by side: piece p of each row belongs to square p.
template <class T, int Count = 1>
struct Square {
  static constexpr int side = 16 / sizeof(T);
  typedef T Row __attribute__((vector_size(16 * Count)));
  Row row[side];

  BATCHEIG_INLINE void transpose() {
    for (int round = 1; round < side; round *= 2) {
      Row before[side];
      for (int i = 0; i < side; ++i) before[i] = row[i];
      for (int i = 0; i < side / 2; ++i) interleave(before[i], before[i + side / 2], row[2 * i], row[2 * i + 1]);
    }
  }

  // Copies a square, transposed, between matrices whose lines are `step` bytes apart.
  static BATCHEIG_INLINE void copy(void* from, long long from_step, void* to, long long to_step) {
    Square square;
    for (int i = 0; i < side; ++i) __builtin_memcpy(&square.row[i], static_cast<char*>(from) + i * from_step, 16);
    square.transpose();
    for (int i = 0; i < side; ++i) __builtin_memcpy(static_cast<char*>(to) + i * to_step, &square.row[i], 16);
  }

 private:
  static BATCHEIG_INLINE void interleave(Row a, Row b, Row& low, Row& high) {
    if constexpr (side == 2 && Count == 1)
      low = BATCHEIG_SHUFFLE(a, b, 0, 2), high = BATCHEIG_SHUFFLE(a, b, 1, 3);
    else if constexpr (side == 2)
      low = BATCHEIG_SHUFFLE(a, b, 0, 4, 2, 6), high = BATCHEIG_SHUFFLE(a, b, 1, 5, 3, 7);
    else if constexpr (Count == 1)
      low = BATCHEIG_SHUFFLE(a, b, 0, 4, 1, 5), high = BATCHEIG_SHUFFLE(a, b, 2, 6, 3, 7);
    else
      low = BATCHEIG_SHUFFLE(a, b, 0, 8, 1, 9, 4, 12, 5, 13), high = BATCHEIG_SHUFFLE(a, b, 2, 10, 3, 11, 6, 14, 7, 15);
  }
};

// The lanes that are transposed together. They are at most eight, because the matrices of a stack may all fall into one
// cache set. A run is `length` adjacent entries, `offset` bytes into each matrix, and entry(k) is the home of its k-th.
template <class S>
class Band {
  using V = Real<S>;
  using Squares = Square<Element<V>, piece_count>;
  using Row = typename Squares::Row;
  static constexpr int side = Squares::side, parts = is_complex<S> ? 2 : 1;

 public:
  static constexpr int lanes = side * piece_count, shortest_run = side / parts;

  template <class Starts>
  BATCHEIG_INLINE Band(const Starts& starts, int first_lane) : first_lane_(first_lane) {
    for (int l = 0; l < lanes; ++l) start_[l] = starts[first_lane + l];
  }

  template <class Length, class EntryAt>
  BATCHEIG_INLINE void read(long long offset, Length length, EntryAt entry) const {
    for_each_square(length, [&](long long k) BATCHEIG_INLINE_LAMBDA {
      Squares squares;
      for (int i = 0; i < side; ++i) load_pieces(squares.row[i], start_ + i, side, offset + k * (16 / shortest_run));
      squares.transpose();
      for (int i = 0; i < side; ++i) own(number(entry(k + i / parts), i % parts)) = squares.row[i];
    });
  }

  // Adds `addend` to every number.
  template <class Length, class EntryAt>
  BATCHEIG_INLINE void write(long long offset, Length length, EntryAt entry, V addend) const {
    const Row added = own(addend);
    for_each_square(length, [&](long long k) BATCHEIG_INLINE_LAMBDA {
      Squares squares;
      for (int i = 0; i < side; ++i) squares.row[i] = own(number(entry(k + i / parts), i % parts)) + added;
      squares.transpose();
      for (int i = 0; i < side; ++i) store_pieces(squares.row[i], start_ + i, side, offset + k * (16 / shortest_run));
    });
  }

 private:
  BATCHEIG_INLINE Row& own(V& x) const { return reinterpret_cast<Row&>(lane(x, first_lane_)); }

  // The last square overlaps its neighbour.
  template <class Length, class Visit>
  static BATCHEIG_INLINE void for_each_square(Length length, Visit visit) {
    if constexpr (is_fixed<Length>) {
      BATCHEIG_UNROLL for (int k = 0; k < Length::value - shortest_run; k += shortest_run) visit(k);
    } else {
      for (long long k = 0; k < length - shortest_run; k += shortest_run) visit(k);
    }
    visit(length - shortest_run);
  }

  char* start_[lanes];
  int first_lane_;
};

}  // namespace batcheig::BATCHEIG_TARGET
