#include "runtime/blas_threads.hpp"

#include <algorithm>
#include <mutex>
#include <set>

#include "runtime/system.hpp"

namespace batcheig {
namespace {

BlasControl control;

struct Shared {
  std::mutex mutex;
  std::multiset<int> limits;
  int usual = 0, applied = 0;

  // A count that we did not set is the application's.
  void observe() {
    const int found = control.get_shared();
    if (limits.empty() || found != applied) usual = applied = found;
  }

  void apply() {
    const int threads = limits.empty() ? usual : std::min(usual, *limits.begin());
    if (threads != applied) control.set_shared(applied = threads);
  }
};
Shared& shared = *new Shared;  // never destroyed: a daemon thread may outlive main

// The calls in progress do not exist in a forked child, and so would never end their limits.
void end_limits_in_child() {
  if (!shared.limits.empty()) {
    shared.observe();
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
    on_fork([] { shared.mutex.lock(); }, [] { shared.mutex.unlock(); }, end_limits_in_child);
  });
}

std::pair<int, int> shared_blas_threads() {
  const std::lock_guard lock(shared.mutex);
  if (control.get_shared) shared.observe();
  return {std::max(1, shared.applied), std::max(1, shared.usual)};  // BLIS says -1 if it was never set
}

bool defer_shared_blas_threads(int threads) {
  const std::lock_guard lock(shared.mutex);
  if (shared.limits.empty()) return false;
  shared.observe();
  shared.usual = threads;
  shared.apply();
  return true;
}

SharedBlasLimit::SharedBlasLimit(int threads) : threads_(threads) {
  if (!control.set_shared) return;
  const std::lock_guard lock(shared.mutex);
  shared.observe();
  shared.limits.insert(threads);
  shared.apply();
}

SharedBlasLimit::~SharedBlasLimit() {
  if (!control.set_shared) return;
  const std::lock_guard lock(shared.mutex);
  shared.observe();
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
