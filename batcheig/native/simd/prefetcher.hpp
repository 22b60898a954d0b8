// Fetches what a group will write and the next will read, a little after each sweep, while memory is idle. The hardware
// does not foresee those lines, since lanes interleave their matrices, and asking for them all at once is slower.
#pragma once

#include "simd/lanes.hpp"

namespace batcheig::BATCHEIG_TARGET {

class Prefetcher {
 public:
  static constexpr int streams = 3;

  // Spreads the bytes from `first` on over the next `sweeps` calls of `advance`.
  BATCHEIG_INLINE void plan(int stream, const char* first, int bytes, int sweeps) {
    stream_[stream] = {first, 0, bytes, bytes / sweeps};
  }

  BATCHEIG_INLINE void advance() {
#ifndef __CUDACC__
    for (Stream& s : stream_) {
      const int stop = s.done + s.share < s.bytes ? s.done + s.share : s.bytes;
      for (; s.done < stop; s.done += 64) __builtin_prefetch(s.first + s.done, 0, 2);
    }
#endif
  }

 private:
  struct Stream {
    const char* first;
    int done, bytes, share;
  } stream_[streams] = {};
};

}  // namespace batcheig::BATCHEIG_TARGET
