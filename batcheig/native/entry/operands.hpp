// A batch with all of its inputs, for the kernels that read more than `a` and `b`.
#pragma once

#include "runtime/batch.hpp"

namespace batcheig {

struct Operands : Batch {
  Array inputs[4];
};

}  // namespace batcheig
