// What the runtime asks of the operating system and the CPU, where the standard library has no way to ask it.
#pragma once

namespace batcheig {

// Starts a detached thread that has room for LAPACK's arrays on its stack and takes no signals. False if refused.
bool start_thread(void (*work)(void* context), void* context);

// As pthread_atfork. Windows has no fork, so there it does nothing.
void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

// Whether the CPU has all that the kernels of this name are compiled for, and the system saves those registers.
bool can_run_avx2();
bool can_run_avx512();

// The largest cache that one core streams from about as fast as from its own, or 0 if that is not known. It is the same
// for every core.
int near_cache_bytes();

}  // namespace batcheig
