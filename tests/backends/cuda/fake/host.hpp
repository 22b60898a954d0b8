// Enough of CUDA to run the kernels of batcheig/native/cuda on the host. A block's threads are coroutines. Each runs
// until it meets the others at a barrier, a shuffle or a vote, and the next is drawn at random from those that can go
// on, so a missing barrier gives a wrong result. A meeting that CUDA leaves undefined ends the launch.
#pragma once

#include <setjmp.h>
#include <ucontext.h>

#define __CUDACC__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__
#define __align__(bytes)

// Declared by hand, since <math.h> would take longer to compile than a kernel.
extern "C" {
#define LIBM(T, suffix)                                                                                       \
  T fabs##suffix(T), sqrt##suffix(T), log##suffix(T), exp##suffix(T), pow##suffix(T, T), hypot##suffix(T, T), \
      fma##suffix(T, T, T), ldexp##suffix(T, int), frexp##suffix(T, int*);
LIBM(float, f)
LIBM(double, )
void* memcpy(void*, const void*, decltype(sizeof 0));
void* memset(void*, int, decltype(sizeof 0));
}

static struct {
  unsigned x;
} blockIdx, blockDim, threadIdx;

// So that few builds are needed, some macros are variables here. So is the size that lanes.cu hides from the compiler,
// which lets the build for the largest n serve the others.
static struct Variables {
  int outputs, group, plain, hidden_size;
} variables;
#define asm(...) n = variables.hidden_size

alignas(16) unsigned char shared_memory[80 << 10];

namespace host {

constexpr int most_threads = 512, warp_size = 32;
enum Meeting { none, block_barrier, warp_barrier, shuffle, vote };

struct Thread {
  jmp_buf resumption;  // unlike swapcontext, a jump makes no system call
  bool is_started;
  Meeting meeting;
  unsigned mask;
  int source;
  unsigned long long brought, received;
};

static Thread threads[most_threads];
static char stacks[most_threads][1 << 17];
static int runnable[most_threads], runnable_count, at_block_barrier, finished;
static unsigned arrived[most_threads / warp_size];
static unsigned long long seed;
static jmp_buf scheduler;
static void (*body)();
static const char* fault;

[[noreturn]] static void fail(const char* reason) {
  fault = reason;
  _longjmp(scheduler, 1);
}

static void release(int t) { threads[t].meeting = none, runnable[runnable_count++] = t; }

static void wait() {
  if (!_setjmp(threads[threadIdx.x].resumption)) _longjmp(scheduler, 1);
}

// The last to arrive hands out the results.
static unsigned long long meet(Meeting meeting, unsigned mask, unsigned long long value = 0, int source = 0) {
  const int lane = threadIdx.x % warp_size, first = threadIdx.x - lane;
  if (!(mask >> lane & 1)) fail("a thread is outside its own mask");
  if (meeting == shuffle && !(mask >> source & 1)) fail("a shuffle reads a thread outside its mask");
  Thread& self = threads[threadIdx.x];
  self.meeting = meeting, self.mask = mask, self.brought = value, self.source = source;
  unsigned& present = arrived[first / warp_size];
  if (((present |= 1u << lane) & mask) == mask) {
    present &= ~mask;
    unsigned votes = 0;
    for (unsigned rest = mask; rest; rest &= rest - 1) {
      const Thread& other = threads[first + __builtin_ctz(rest)];
      if (other.meeting != meeting || other.mask != mask) fail("the threads of a mask meet in different ways");
      if (other.brought) votes |= rest & -rest;
    }
    for (unsigned rest = mask; rest; rest &= rest - 1) {
      const int t = first + __builtin_ctz(rest);
      threads[t].received = meeting == vote ? votes : threads[first + threads[t].source].brought;
      release(t);
    }
  }
  wait();
  return self.received;
}

static void start(int t) {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stacks[t], context.uc_stack.ss_size = sizeof stacks[t];
  makecontext(&context, [] { body(), ++finished, _longjmp(scheduler, 1); }, 0);
  threads[t].is_started = true;
  setcontext(&context);
}

// Shared memory starts as NaN. Returns what went wrong, or null.
static const char* run_block(int shared_bytes) {
  constexpr int margin = 256;
  memset(shared_memory, 0xff, shared_bytes + margin), memset(arrived, 0, sizeof arrived);
  runnable_count = at_block_barrier = finished = 0, fault = nullptr;
  for (unsigned t = 0; t < blockDim.x; ++t) threads[t].is_started = false, release(t);
  _setjmp(scheduler);
  if (runnable_count && !fault) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    int& drawn = runnable[(seed >> 32) * runnable_count >> 32];
    threadIdx.x = drawn, drawn = runnable[--runnable_count];
    if (!threads[threadIdx.x].is_started) start(threadIdx.x);
    _longjmp(threads[threadIdx.x].resumption, 1);
  }
  if (fault) return fault;
  for (int k = shared_bytes; k < shared_bytes + margin; ++k)
    if (shared_memory[k] != 0xff) return "a write is beyond the shared memory";
  return finished == int(blockDim.x) ? nullptr : "some threads wait for others that never come";
}

}  // namespace host

static void __syncthreads() {
  if (++host::at_block_barrier == int(blockDim.x))
    while (host::at_block_barrier) host::release(--host::at_block_barrier);
  host::wait();
}

static void __syncwarp(unsigned mask) { host::meet(host::warp_barrier, mask); }
static unsigned __ballot_sync(unsigned mask, bool yes) { return host::meet(host::vote, mask, yes); }

template <class T>
static T __shfl_sync(unsigned mask, T x, int source, int width) {
  unsigned long long bits = 0;
  memcpy(&bits, &x, sizeof x);
  bits = host::meet(host::shuffle, mask, bits, (threadIdx.x & (host::warp_size - width)) + (source & (width - 1)));
  memcpy(&x, &bits, sizeof x);
  return x;
}

template <class T>
static T __shfl_xor_sync(unsigned mask, T x, int distance, int width) {
  if (distance >= width) host::fail("a shuffle leaves its group");
  return __shfl_sync(mask, x, threadIdx.x ^ distance, width);
}

static int __ffs(unsigned x) { return __builtin_ffs(x); }
static int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
static void __trap() { host::fail("the kernel traps"); }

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
