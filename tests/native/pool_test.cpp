// The pool, the chunking and the BLAS guard under concurrent callers, for ThreadSanitizer. No Python is involved.
#include "runtime/pool.hpp"

#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <thread>
#include <vector>

#include "runtime/blas_threads.hpp"
#include "solver_fixture.hpp"

using namespace batcheig;

namespace {

// Matrix k is k times the matrix of ones, whose largest eigenvalue is k n.
void solve_a_stack(const char* target, int threads) {
  constexpr int n = 5, count = 333;
  std::vector<double> a, w(count * n), v(count * n * n);
  for (int k = 0; k < count; ++k) a.insert(a.end(), n * n, k);
  a[7 * n * n] = NAN;
  std::vector<char> status(count);
  const Encoding real{'f', 8, false};
  const Array input = stack_of(a.data(), real, n, n);
  const Batch batch{count,
                    {&input, 1, nullptr, false},
                    {},
                    {stack_of(w.data(), real, 1, n), stack_of(v.data(), real, n, n)},
                    stack_of(status.data(), {'i', 1, false}, 1, 1)};
  Task task{};
  task.n = task.count = n;
  task.right_vectors = true;
  Workers workers;
  require(Solver{&find_algorithm(target, "lanes"), task, threads, 1}.solve(batch, workers) == 1, "one matrix fails");
  for (int k = 0; k < count; ++k)
    require(k == 7 || std::abs(w[k * n + n - 1] - k * n) < 1e-11, "the others are solved");
}

void throw_from_every_seat() {
  try {
    run_on_pool(4, [](int) { throw std::runtime_error("from a seat"); });
  } catch (const std::runtime_error&) {
    return;
  }
  require(false, "an exception reaches the caller");
}

std::atomic<int> blas_threads{8};

void hold_a_limit(int threads) {
  const SharedBlasLimit limit(threads);
  std::this_thread::yield();
  require(blas_threads <= threads, "the lowest limit holds");
}

}  // namespace

int main() {
  set_blas_control({[] { return blas_threads.load(); }, [](int threads) { blas_threads = threads; }});
  std::vector<std::thread> callers;
  for (int caller = 0; caller < 6; ++caller) {
    callers.emplace_back([caller] {
      for (int round = 0; round < 40; ++round) {
        for (const Target* target = supported_targets(); target->name; ++target)
          solve_a_stack(target->name, 1 + (caller + round) % 9);
        throw_from_every_seat();
        hold_a_limit(1 + caller);
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  require(blas_threads == 8, "the BLAS's thread count is restored");
  std::puts("pool: ok");
}
