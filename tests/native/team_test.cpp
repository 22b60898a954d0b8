// Threads inside the matrices of cpu-blocked, for ThreadSanitizer: the same bits on every count, also after a fork, and
// an interruption. No Python and no LAPACK are involved.
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "solver_fixture.hpp"

using namespace batcheig;

namespace {

struct Case {
  int operation, n, count;
  bool vectors, is_graded = false;
};

// The values and then the vectors of random float64 matrices.
std::vector<double> solve(const Case& wanted, int threads, Watch watch = {}) {
  const auto [operation, n, count, vectors, is_graded] = wanted;
  const int parts = operation == BATCHEIG_EIG ? 2 : 1;
  std::vector<double> a(1LL * count * n * n), result(parts * (count * n + vectors * a.size()));
  std::mt19937 random(n);
  for (double& x : a) x = random() * 0x1p-31 - 1;
  for (int k = 0; is_graded && k < n * n; ++k) a[k] *= (k % n % 2 ? 1e-9 : 1) * (k / n % 2 ? 1e-9 : 1);
  std::vector<char> status(count);
  const Encoding real{'f', 8, false}, output{parts == 2 ? 'c' : 'f', 8 * parts, false};
  const Array input = stack_of(a.data(), real, n, n);
  const Batch batch{count,
                    {&input, 1, nullptr, false},
                    {},
                    {stack_of(result.data(), output, 1, n), stack_of(result.data() + parts * count * n, output, n, n)},
                    stack_of(status.data(), {'i', 1, false}, 1, 1)};
  Task task = batcheig_default_task(operation, n, false, false);
  task.right_vectors = vectors;
  Workers workers;
  const Solver solver{&find_algorithm("baseline", "shrunk blocked"), task, threads, 1};
  require(solver.solve(batch, workers, watch) == 0, "every matrix is solved");

  double excess = 0;
  for (int i = 0; i < n; ++i) excess += result[parts * i] - a[i * (n + 1)];
  require(std::abs(excess) < 1e-9, "the eigenvalues sum to the trace");
  return result;
}

void interrupt(const Case& wanted, int threads) {
  try {
    solve(wanted, threads, {[](void*) { return true; }, nullptr});
  } catch (const Interrupted&) {
    return;
  }
  require(false, "an interruption ends the call");
}

}  // namespace

int main() {
  // In two stages with and without vectors, in one stage with a refinement, and with early deflation.
  const Case cases[] = {{BATCHEIG_EIGH, 90, 3, true},
                        {BATCHEIG_EIGH, 200, 1, false},
                        {BATCHEIG_EIGH, 140, 1, true, true},
                        {BATCHEIG_EIG, 140, 2, true}};
  for (const Case& wanted : cases) {
    const std::vector<double> alone = solve(wanted, 1);
    for (const int threads : {2, 3, 16}) require(solve(wanted, threads) == alone, "the thread count changes no bit");
  }
  for (const int operation : {BATCHEIG_EIGH, BATCHEIG_EIG})
    for (const int threads : {2, 3, 16}) interrupt({operation, 500, 1, true}, threads);

  const std::vector<double> before = solve(cases[0], 3);
  if (const pid_t child = fork()) {
    int outcome = -1;
    require(waitpid(child, &outcome, 0) == child && outcome == 0, "a forked child gets the same result");
  } else {
    _exit(solve(cases[0], 3) != before);
  }
  std::puts("teams: ok");
}
