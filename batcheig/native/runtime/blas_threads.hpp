// Limits on the threads of SciPy's BLAS, each in force for the life of an object. With no control set, as for
// Apple's Accelerate, they do nothing.
#pragma once

#include <utility>

namespace batcheig {

struct BlasControl {
  // A count shared by the process (OpenBLAS on pthreads, BLIS, FlexiBLAS).
  int (*get_shared)() = nullptr;
  void (*set_shared)(int) = nullptr;
  // A count that belongs to the calling thread (MKL, OpenBLAS on OpenMP).
  int (*get_local)() = nullptr;
  void (*set_local)(int) = nullptr;
  // MKL's setter instead, which returns what to give it to undo the change.
  int (*exchange_local)(int) = nullptr;
};

// Call once, before the first limit.
void set_blas_control(const BlasControl& control);

// The shared count now, and what it will be once no limit is in force.
std::pair<int, int> shared_blas_threads();

// If a limit is in force, sets the count that is to follow it, and returns true.
bool defer_shared_blas_threads(int threads);

// One per call. While several overlap the lowest holds, and the last to end restores the count that the first found,
// or the one that the application has set since.
class SharedBlasLimit {
 public:
  explicit SharedBlasLimit(int threads);
  ~SharedBlasLimit();
  SharedBlasLimit(const SharedBlasLimit&) = delete;

 private:
  int threads_;
};

// One per thread that calls the BLAS.
class LocalBlasLimit {
 public:
  explicit LocalBlasLimit(int threads);
  ~LocalBlasLimit();
  LocalBlasLimit(const LocalBlasLimit&) = delete;

 private:
  int previous_ = -1;
};

}  // namespace batcheig
