// The loop over a range of problems, a group at a time. A `Step` loads one group, solves it and stores it.
#pragma once

#include "workers/factories.hpp"
#include "workers/group.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class Step, class S, class Size, class Algebra>
class GroupWorker final : public Worker {
 public:
  GroupWorker(const Task& task, Size n) : task_(task), n_(n) {}

  Index solve(const Batch& batch, Index begin, Index end) override {
    if constexpr (has_crew<Algebra>) algebra_.crew = *crew;
    Index failures = 0;
    for (Group<Real<S>> group(crew); group.gather(batch.status, begin, end);) {
      if constexpr (!is_fixed<Size>) arena_.rewind(0);
      failures += group.report(batch.status, Step::template solve<S>(task_, n_, algebra_, batch, group, arena_));
    }
    return failures;
  }

 private:
  const Task task_;
  const Size n_;
  Arena arena_;
  Algebra algebra_;
};

template <class Step, template <class> class Width, template <class...> class Algebra>
Worker* make_worker(const Task& task) {
  return with_number_type<Width>(task, [&](auto tag) -> Worker* {
    using S = typename decltype(tag)::Type;
    return new GroupWorker<Step, S, int, Algebra<S>>(task, task.n);
  });
}

}  // namespace batcheig::BATCHEIG_TARGET
