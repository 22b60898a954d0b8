// Enough of CUDA to run the kernels of batcheig/native/cuda on the host. A block's threads are coroutines, each of
// which runs to its next barrier before another starts, so that a missing barrier gives a wrong result.
#pragma once

#include <ucontext.h>

#define __CUDACC__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static

// Declared by hand, since <math.h> would take longer to compile than a kernel.
extern "C" {
#define LIBM(T, suffix)                                                                                       \
  T fabs##suffix(T), sqrt##suffix(T), log##suffix(T), exp##suffix(T), pow##suffix(T, T), hypot##suffix(T, T), \
      fma##suffix(T, T, T), ldexp##suffix(T, int);
LIBM(float, f)
LIBM(double, )
void* memcpy(void*, const void*, decltype(sizeof 0));
}

static struct {
  unsigned x;
} blockIdx, threadIdx;

// So that few builds are needed, BATCHEIG_OUTPUTS is a variable here. So is the size that lanes.cu hides from the
// compiler, which lets the build for the largest n serve the others.
static int outputs, hidden_size;
#define asm(...) n = hidden_size

static ucontext_t scheduler, threads[BATCHEIG_BLOCK];
static char stacks[BATCHEIG_BLOCK][1 << 17];
static int waiting;

static void __syncthreads() {
  ++waiting;
  swapcontext(&threads[threadIdx.x], &scheduler);
}

// False if the threads disagree on the number of barriers.
static bool run_block(void (*body)()) {
  for (int t = 0; t < BATCHEIG_BLOCK; ++t) {
    getcontext(&threads[t]);
    threads[t].uc_stack = {.ss_sp = stacks[t], .ss_size = sizeof stacks[t]};
    threads[t].uc_link = &scheduler;
    makecontext(&threads[t], body, 0);
  }
  do {
    waiting = 0;
    for (threadIdx.x = 0; threadIdx.x < BATCHEIG_BLOCK; ++threadIdx.x) swapcontext(&scheduler, &threads[threadIdx.x]);
  } while (waiting == BATCHEIG_BLOCK);
  return waiting == 0;
}

// Braces evaluate their items in order, which a call's parentheses need not.
template <class... Parameters>
static void call(void (*kernel)(Parameters...), void** arguments) {
  struct InOrder {
    InOrder(void (*kernel)(Parameters...), Parameters... values) { kernel(values...); }
  };
  InOrder{kernel, *static_cast<Parameters*>(*arguments++)...};
}

template <class... Parameters>
static bool sizes_match(void (*)(Parameters...), int count, const int* sizes) {
  return count == sizeof...(Parameters) && ((sizeof(Parameters) == *sizes++) && ...);
}
