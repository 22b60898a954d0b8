#include "algebras/blocked/hermitian.hpp"
#include "workers/factories.hpp"
#include "workers/hermitian_worker.hpp"

namespace batcheig::BATCHEIG_TARGET {

bool blocked_eigenpairs(const Task& task, void* entries, void* values, void* vectors, const Crew& crew, Arena& arena) {
  return with_number_type<Alone>(task, [&](auto tag) {
    using S = typename decltype(tag)::Type;
    Matrix<S> a(task.n, entries), z(task.n, vectors);
    Vector<Real<S>> w(values);
    return HermitianBlocked<S>{crew}.solve_standard(task, a, w, z, arena);
  });
}

Worker* hermitian_blocked(const Task& task) {
  return with_number_type<Alone>(task, [&](auto tag) -> Worker* {
    using S = typename decltype(tag)::Type;
    return new HermitianWorker<S, int, HermitianBlocked<S>>(task, task.n);
  });
}

}  // namespace batcheig::BATCHEIG_TARGET
