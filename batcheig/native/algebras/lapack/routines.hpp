// LAPACK and BLAS routines, looked up by name in the table that Python fills from SciPy.
//
// Integers are passed as 64 bits whatever the library's width: on a little-endian machine a 32-bit routine reads and
// writes their low halves. So outputs start at zero, `info` is only tested against zero, and integer arrays are
// scratch. The Python side refuses sizes that the library's width cannot hold.
#pragma once

namespace batcheig::lapack {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

using Int = long long;

void define(const char* name, void* address);
// The routine `prefix + name`, as in 'd', "gemm". Throws if there is none.
void* find(char prefix, const char* name);

// The OpenBLAS in SciPy's wheels has buffers for this many threads, and more can crash it.
constexpr int most_callers = 64;

// Held during each call of a routine. While the process has `most_callers` of them, making another waits.
class Admission {
 public:
  Admission();
  ~Admission();
  Admission(const Admission&) = delete;
};

}  // namespace batcheig::lapack
