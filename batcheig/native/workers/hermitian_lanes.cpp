#include "algebras/lanes/hermitian.hpp"

#include "workers/factories.hpp"
#include "workers/handover.hpp"
#include "workers/hermitian_worker.hpp"

namespace batcheig::BATCHEIG_TARGET {

namespace {

template <class S, class Size>
struct Tuned : Tag<S> {};
// A real 2×2 solve is one short chain of square roots and divisions, so it takes two groups at a time.
template <class T>
struct Tuned<InLanes<T>, Fixed<2>> : Tag<Lanes<T, 2 * vectors_in_flight>> {};

}  // namespace

Worker* hermitian_lanes(const Task& task) {
  return with_number_type<InLanes>(task, [&](auto tag) {
    return with_size<4>(task.n, [&](auto n) -> Worker* {
      using S = typename Tuned<typename decltype(tag)::Type, decltype(n)>::Type;
      using Algebra = HermitianLanes<S, decltype(n)>;
      if constexpr (is_fixed<decltype(n)>)
        return new HermitianWorker<S, decltype(n), Algebra>(task, n);
      else
        return new HermitianWorker<S, int, WithHandover<S, Algebra>>(task, n, {{}, blocked_eigenpairs});
    });
  });
}

}  // namespace batcheig::BATCHEIG_TARGET
