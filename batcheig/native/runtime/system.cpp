#include "runtime/system.hpp"

#ifdef _WIN32
#include <process.h>
#include <windows.h>
#else
#include <pthread.h>
#include <signal.h>
#endif
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <new>

namespace batcheig {
namespace {

constexpr unsigned stack_bytes = 2 << 20;  // some systems' default is 128 KiB

struct Start {
  void (*work)(void*);
  void* context;
};

template <class Exit>
Exit enter(void* address) {
  const std::unique_ptr<Start> start(static_cast<Start*>(address));
  start->work(start->context);
  return {};
}

#ifdef _WIN32
bool launch(Start* start) {
  const auto thread =
      _beginthreadex(nullptr, stack_bytes, enter<unsigned>, start, STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr);
  if (thread) CloseHandle(reinterpret_cast<HANDLE>(thread));
  return thread != 0;
}
#else
bool launch(Start* start) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  // The new thread inherits this mask, so that signals go to the application's own threads.
  sigset_t blocked, previous;
  sigfillset(&blocked);
  for (int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  pthread_t thread;
  const int error = pthread_create(&thread, &attributes, enter<void*>, start);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  pthread_attr_destroy(&attributes);
  return error == 0;
}
#endif

}  // namespace

bool start_thread(void (*work)(void*), void* context) {
  Start* const start = new (std::nothrow) Start{work, context};
  if (start && launch(start)) return true;
  delete start;
  return false;
}

#ifdef _WIN32
void on_fork(void (*)(), void (*)(), void (*)()) {}
#else
void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) { pthread_atfork(before, in_parent, in_child); }
#endif

#ifdef __x86_64__
namespace {

// Not __builtin_cpu_supports: it reads a table that some toolchains never fill, and then denies everything.
bool has(unsigned extended_features, unsigned saved_registers) {
  const auto all_of = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned a, b, c, d;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !all_of(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return false;
  if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !all_of(b, extended_features)) return false;
  asm volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));  // volatile: it faults if moved above the test of OSXSAVE
  return all_of(a, saved_registers);
}

constexpr unsigned xmm_and_ymm = 0x06, masks_and_zmm = 0xe0;

}  // namespace

bool can_run_avx2() { return has(bit_AVX2, xmm_and_ymm); }

bool can_run_avx512() {
#ifdef __APPLE__
  constexpr unsigned registers = xmm_and_ymm;  // macOS enables the others when a thread first uses them
#else
  constexpr unsigned registers = xmm_and_ymm | masks_and_zmm;
#endif
  return has(bit_AVX2 | bit_AVX512F | bit_AVX512DQ | bit_AVX512VL | bit_AVX512BW, registers);
}

// Only AMD has this leaf. Its third level belongs to a few cores, where that of Intel's servers is across a slow mesh.
int near_cache_bytes() {
  unsigned type, shape, sets, unused;
  if (!__get_cpuid_count(0x8000001d, 3, &type, &shape, &sets, &unused) || (type >> 5 & 7) != 3) return 0;
  const long long bytes = (sets + 1LL) * ((shape >> 22) + 1) * ((shape >> 12 & 0x3ff) + 1) * ((shape & 0xfff) + 1);
  return int(std::min(bytes, 32LL << 20));  // some have more on half of their cores
}
#else
int near_cache_bytes() { return 0; }
#endif

}  // namespace batcheig
