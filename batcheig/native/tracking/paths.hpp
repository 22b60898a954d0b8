// Eigenpairs along paths, which `follow` rearranges in place so that each column is one band.
#pragma once

#include "runtime/batch.hpp"

namespace batcheig {

// The arrays are in C order, with the batch axes (outer, steps, inner). Path p is [p / inner, :, p % inner].
struct Paths {
  Index steps, inner;
  int n, k;
  double* w;  // (batch, k, value_parts)
  int value_parts;
  double value_eps;
  void* v;  // (batch, n, k)
  bool is_complex, is_single;
  const void* b;         // (any, n, n), of v's type; or null
  const Index* b_index;  // (batch)

  // What one range of steps leaves to the next.
  Index* last_good;  // (paths), at first -1
  int* source;       // (paths, k): the column in which each band was last found
};

struct Span {
  Index begin, end;
};

void follow(const Paths& all, Span paths, Span steps, int threads);

}  // namespace batcheig
