// The process's thread pool. It starts on first use, is shared by concurrent callers, and starts afresh after a fork.
#pragma once

#include <functional>

namespace batcheig {

// Runs body(0) on this thread, and body(1) to body(threads - 1) on those pool threads that come free before it
// returns. So `body` must draw its work from a shared counter. Seats are taken in order. Rethrows the first exception.
void run_on_pool(int threads, const std::function<void(int seat)>& body);

}  // namespace batcheig
