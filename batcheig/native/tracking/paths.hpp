// Eigenpairs along paths, which `follow` rearranges in place so that each column is one band.
#pragma once

#include "runtime/batch.hpp"

namespace batcheig {

// The arrays are in C order, with the batch axes (outer, steps, inner). Path p is [p / inner, :, p % inner].
struct Paths {
  Index outer, steps, inner;
  int n, k;
  double* w;  // (batch, k, value_parts)
  int value_parts;
  double value_eps;
  void* v;  // (batch, n, k)
  bool is_complex, is_single;
  const void* b;              // (any, n, n), of v's type; or null
  const Index* b_index;       // (batch)
  const volatile char* stop;  // set by another thread to give up
};

void follow(const Paths& paths, int threads);

}  // namespace batcheig
