// IEEE defaults for the life of an object: round to nearest, subnormals kept, no traps. JAX and PyTorch may call us
// with subnormals flushed. The caller's modes and exception flags come back afterwards.
#pragma once

#ifdef __SSE2__
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace batcheig {

class DefaultFloatMode {
 public:
#ifdef __SSE2__
  // <cfenv> would save the x87 state too, which takes as long as a small solve. Even these writes stall, if needless.
  DefaultFloatMode() : saved_(_mm_getcsr()) {
    if ((saved_ & ~_MM_EXCEPT_MASK) != _MM_MASK_MASK) _mm_setcsr(_MM_MASK_MASK);
  }
  ~DefaultFloatMode() {
    if (_mm_getcsr() != saved_) _mm_setcsr(saved_);
  }

 private:
  unsigned saved_;
#else
  DefaultFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
#endif
};

}  // namespace batcheig
