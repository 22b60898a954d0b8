// The BATCHEIG_GROUP neighbouring threads of a warp that share one matrix: 8, 16 or 32. Each group of a warp goes its
// own way, but all the threads of a group must make the same calls here. Only `sync` orders their use of memory.
#pragma once

#include "simd/complex.hpp"

namespace batcheig::BATCHEIG_TARGET::group {

BATCHEIG_INLINE int rank() { return threadIdx.x & (BATCHEIG_GROUP - 1); }
BATCHEIG_INLINE int first_lane() { return threadIdx.x & (32 - BATCHEIG_GROUP); }
BATCHEIG_INLINE unsigned lanes() { return ~0u >> (32 - BATCHEIG_GROUP) << first_lane(); }

BATCHEIG_INLINE void sync() { __syncwarp(lanes()); }

// A set of ranks has a bit for each.
BATCHEIG_INLINE unsigned vote(bool yes) { return (__ballot_sync(lanes(), yes) & lanes()) >> first_lane(); }
BATCHEIG_INLINE bool has(unsigned set, int rank) { return set >> rank & 1; }
BATCHEIG_INLINE int lowest(unsigned set) { return __ffs(set) - 1; }
BATCHEIG_INLINE int highest(unsigned set) { return 31 - __clz(set); }  // -1 if it is empty

// The x of another thread.
template <class S>
BATCHEIG_INLINE S read(const S& x, int rank) {
  if constexpr (is_complex<S>)
    return {read(x.re, rank), read(x.im, rank)};
  else
    return __shfl_sync(lanes(), x, rank, BATCHEIG_GROUP);
}

// Partners compute the same, so every thread gets the very same bits, and takes the same branches on them.
template <class T, class Combine>
BATCHEIG_INLINE T reduce(T x, Combine combine) {
  for (int distance = BATCHEIG_GROUP / 2; distance > 0; distance /= 2)
    x = combine(x, __shfl_xor_sync(lanes(), x, distance, BATCHEIG_GROUP));
  return x;
}

template <class T>
BATCHEIG_INLINE T sum(T x) {
  return reduce(x, [](T a, T b) { return a + b; });
}

// Of numbers that are not NaN.
template <class T>
BATCHEIG_INLINE T largest(T x) {
  return reduce(x, [](T a, T b) { return max(a, b); });
}

}  // namespace batcheig::BATCHEIG_TARGET::group
