// The caller's arrays as the workers see them: pointers and byte strides, with nothing copied or assumed aligned.
// No inline functions here, since every instruction set includes this file.
#pragma once

namespace batcheig {

using Index = long long;
using Extent = __PTRDIFF_TYPE__;  // as NumPy keeps lengths and strides

// How an array stores its numbers, in NumPy's terms.
struct Encoding {
  char kind;  // 'b', 'i', 'u', 'f' or 'c'
  int size;
  bool swapped;
};

struct Number {
  double re, im;
};

// Any encoding, slowly.
Number read_number(const char* address, const Encoding& encoding);

struct Array {
  char* data;
  Encoding encoding;
  Index row_stride, column_stride;  // of the axes after the batch's
  bool evenly_spaced;               // then matrix i starts at data + i * step
  Index step;
  Index dense_step;  // the same if the whole array is contiguous in C order, else 0
  int batch_rank;
  const Extent* extents;
  const Extent* strides;
};

// The start of matrix `index`, counted in C order over the batch.
char* locate(const Array& array, Index index);

// A stack of input matrices. With `positions` it is packed: entry k of the lower triangle, row by row, is in
// parts[positions[k]], or at positions[k] along the last axis if there is one part.
struct Source {
  const Array* parts;
  int part_count;
  const int* positions;
  bool adjoint;  // what is stored is the conjugate transpose: the upper triangle, for a lower one
};

// The matrices whose status is `ok` on entry are solved. The others, and their outputs, are left alone.
struct Batch {
  Index count;
  Source a, b;
  Array outputs[3];
  Array status;
};

}  // namespace batcheig
