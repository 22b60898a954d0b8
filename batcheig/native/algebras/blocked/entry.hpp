// The blocked Hermitian solver for the other algebras, which so need not compile it again.
#pragma once

#include "include/batcheig.h"
#include "runtime/crew.hpp"

namespace batcheig {

// a and z are the entries of a `Matrix` of the task's size and number type. From a's lower triangle, which is finite
// and is destroyed: the task's selection in w and, if it wants vectors, z. Returns whether it converged.
using BlockedEigenpairs = bool(const Task& task, void* a, void* w, void* z, const Crew& crew, Arena& arena);

namespace BATCHEIG_TARGET {
BlockedEigenpairs blocked_eigenpairs;
}

}  // namespace batcheig
