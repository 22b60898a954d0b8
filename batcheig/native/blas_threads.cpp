#include "blas_threads.hpp"

#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <set>

namespace batcheig {
namespace {

BlasControl control;

struct Shared {
  std::mutex mutex;
  std::multiset<int> limits;
  int original = 0;

  void apply() const {
    const int threads = limits.empty() ? original : std::min(original, *limits.begin());
    if (threads != control.get_shared()) control.set_shared(threads);
  }
};
Shared& shared = *new Shared;  // never destroyed: a daemon thread may outlive main

// The calls in progress do not exist in a forked child, and so would never end their limits.
void end_limits_in_child() {
  if (!shared.limits.empty()) {
    shared.limits.clear();
    shared.apply();
  }
  shared.mutex.unlock();
}

}  // namespace

void set_blas_control(const BlasControl& found) {
  static std::once_flag once;
  std::call_once(once, [&] {
    control = found;
    pthread_atfork([] { shared.mutex.lock(); }, [] { shared.mutex.unlock(); }, end_limits_in_child);
  });
}

SharedBlasLimit::SharedBlasLimit(int threads) : threads_(threads) {
  if (!control.set_shared) return;
  const std::lock_guard lock(shared.mutex);
  if (shared.limits.empty()) shared.original = control.get_shared();
  shared.limits.insert(threads);
  shared.apply();
}

SharedBlasLimit::~SharedBlasLimit() {
  if (!control.set_shared) return;
  const std::lock_guard lock(shared.mutex);
  shared.limits.erase(shared.limits.find(threads_));
  shared.apply();
}

LocalBlasLimit::LocalBlasLimit(int threads) {
  if (!control.get_local) return;
  const int current = control.get_local();
  if (current <= threads) return;
  if (control.exchange_local) {
    previous_ = control.exchange_local(threads);
  } else {
    previous_ = current;
    control.set_local(threads);
  }
}

LocalBlasLimit::~LocalBlasLimit() {
  if (previous_ < 0) return;
  if (control.exchange_local)
    control.exchange_local(previous_);
  else
    control.set_local(previous_);
}

}  // namespace batcheig
