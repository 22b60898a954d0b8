// Coalesced loads and stores for a block whose threads each own one matrix of a contiguous, row-major stack.
//
// Neighbouring threads read neighbouring words, a slice of every matrix at a time, into a tile of shared memory, and
// each then takes its own row of the tile. Every thread of the block must make the same calls.
#pragma once

#include "include/batcheig.h"
#include "simd/complex.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class T>
class Tile {
 public:
  static constexpr int slice = 128 / sizeof(T);  // one cache line
  using Row = T[slice + 1];                      // an odd length puts the rows in different banks

  // `memory` has a row for each thread, and the stack has `count` matrices.
  BATCHEIG_INLINE Tile(Row* memory, int count)
      : rows_(memory),
        first_(blockIdx.x * BATCHEIG_BLOCK),
        live_(count - first_ < BATCHEIG_BLOCK ? count - first_ : BATCHEIG_BLOCK),
        thread_(threadIdx.x) {}

  // Threads past the end of the stack have no matrix, and only help to move the others'.
  BATCHEIG_INLINE bool is_live() const { return thread_ < live_; }

  // Sets each `entry(i, j)`. If `shared`, the stack is one matrix.
  template <class S, class Entry>
  BATCHEIG_INLINE void load(const T* stack, bool shared, int rows, int columns, Entry entry) {
    const int length = rows * columns * parts<S>;
    const long long step = shared ? 0 : length;
    for (int start = 0; start < length; start += slice) {
      const int width = length - start < slice ? length - start : slice;
      for (int k = thread_; k < live_ * width; k += BATCHEIG_BLOCK)
        rows_[k / width][k % width] = stack[(first_ + k / width) * step + start + k % width];
      __syncthreads();
      if (is_live())
        for (int k = 0; k < width; ++k) word<S>(start + k, columns, entry) = rows_[thread_][k];
      __syncthreads();
    }
  }

  template <class S, class Entry>
  BATCHEIG_INLINE void store(T* stack, int rows, int columns, Entry entry) {
    const int length = rows * columns * parts<S>;
    const long long step = length;
    for (int start = 0; start < length; start += slice) {
      const int width = length - start < slice ? length - start : slice;
      for (int k = 0; is_live() && k < width; ++k) {
        const T x = rows_[thread_][k] = word<S>(start + k, columns, entry);
        has_nan_ |= x != x;
      }
      __syncthreads();
      for (int k = thread_; k < live_ * width; k += BATCHEIG_BLOCK)
        stack[(first_ + k / width) * step + start + k % width] = rows_[k / width][k % width];
      __syncthreads();
    }
  }

  // A matrix that has stored NaN is not OK, and gets a second try.
  BATCHEIG_INLINE void report(signed char* codes, Status status) const {
    if (is_live()) codes[first_ + thread_] = status == BATCHEIG_OK && has_nan_ ? BATCHEIG_NOT_CONVERGED : status;
  }

 private:
  template <class S>
  static constexpr int parts = is_complex<S> ? 2 : 1;

  // The real number at an offset into a row-major matrix.
  template <class S, class Entry>
  static BATCHEIG_INLINE T& word(int offset, int columns, Entry entry) {
    const int index = offset / parts<S>;
    S& x = entry(index / columns, index % columns);
    if constexpr (is_complex<S>)
      return offset % 2 ? x.im : x.re;
    else
      return x;
  }

  Row* const rows_;
  const int first_, live_, thread_;
  bool has_nan_ = false;
};

}  // namespace batcheig::BATCHEIG_TARGET
