#include "algebras/lapack/routines.hpp"

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>

#include "runtime/system.hpp"

namespace batcheig::lapack {
namespace {

// Filled once, before the first solve that reads it, and never destroyed: a daemon thread may outlive main.
std::map<std::string, void*>& table() {
  static auto* const routines = new std::map<std::string, void*>;
  return *routines;
}

// A counting semaphore that takes its lock only when it is full.
struct Gate {
  std::atomic<int> callers{0};  // inside or waiting
  std::mutex mutex;
  std::condition_variable opened;
  int places_handed_on = 0;
};

// Never destroyed either. A forked child has none of the parent's callers, and abandons its gate.
Gate* gate = (on_fork(nullptr, nullptr, [] { gate = new Gate; }), new Gate);

}  // namespace

Admission::Admission() {
  if (gate->callers++ < most_callers) return;
  std::unique_lock lock(gate->mutex);
  gate->opened.wait(lock, [] { return gate->places_handed_on > 0; });
  --gate->places_handed_on;
}

Admission::~Admission() {
  if (gate->callers-- <= most_callers) return;
  const std::lock_guard lock(gate->mutex);
  ++gate->places_handed_on;
  gate->opened.notify_one();
}

void define(const char* name, void* address) { table().try_emplace(name, address); }

void* find(char prefix, const char* name) {
  const std::string full_name = prefix + std::string(name);
  const auto found = table().find(full_name);
  if (found == table().end()) throw std::runtime_error("SciPy's LAPACK has no " + full_name);
  return found->second;
}

}  // namespace batcheig::lapack
