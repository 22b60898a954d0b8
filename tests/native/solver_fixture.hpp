// What the tests of the runtime share.
#pragma once

#include <cstdio>
#include <cstdlib>

#include "runtime/solver.hpp"

namespace batcheig {

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "failed: %s\n", what);
  std::abort();
}

inline Array stack_of(void* data, Encoding encoding, int rows, int columns) {
  const Index row = Index(columns) * encoding.size;
  return {static_cast<char*>(data), encoding, row, encoding.size, true, rows * row, rows * row, 0, nullptr, nullptr};
}

}  // namespace batcheig
