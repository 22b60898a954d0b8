// Where compiled callers meet Python: the C table, Numba's remembered plans, and the bindings of both.
#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <functional>
#include <map>
#include <numeric>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "entry/plan.hpp"
#include "entry/xla.hpp"

namespace nb = nanobind;

namespace batcheig {
namespace {

// Gives `ask` a function of ours, with the GIL, and turns what Python raises into an exception that needs none.
template <class Answer, class Ask>
Answer from_python(const char* module, const char* function, Ask ask) {
  const nb::gil_scoped_acquire gil;
  try {
    return nb::cast<Answer>(ask(nb::module_::import_(module).attr(function)));
  } catch (const nb::python_error& error) {
    const std::string text = nb::str(error.value()).c_str();
    if (error.matches(PyExc_ValueError)) throw std::invalid_argument(text);
    throw std::runtime_error(nb::repr(error.value()).c_str());
  }
}

int c_plan(const Task* task, ptrdiff_t count, int threads, Plan** plan) noexcept try {
  if (plan) *plan = nullptr;
  if (!task || !plan) throw std::invalid_argument("`task` and `plan` must not be NULL");
  if (count < 0 || threads < 0) throw std::invalid_argument("`count` and `threads` must not be negative");
  layout_of(*task);
  *plan = new Plan(from_python<Plan>("batcheig.engine.execution.compiled", "plan_task", [&](nb::object plan_task) {
    nb::dict members;
#define MEMBER(member) members[#member] = task->member;
#include "task_members.inc"
#undef MEMBER
    return plan_task(members, count, threads);
  }));
  return 0;
} catch (...) {
  return caught();
}

ptrdiff_t c_solve(const Plan* plan, const batcheig_array* inputs, int input_count, const batcheig_array* outputs,
                  int output_count, const batcheig_array* where) noexcept try {
  if (!plan) throw std::invalid_argument("`plan` must not be NULL");
  if (where && where->kind != 'b') throw std::invalid_argument("`where` must have kind 'b'");
  return plan->solve(inputs, input_count, outputs, output_count, where);
} catch (...) {
  return caught();
}

const batcheig_api c_api{BATCHEIG_API_VERSION, c_plan, c_solve, [](Plan* plan) { delete plan; }, last_message};

using KnownPlan = std::pair<Plan, std::vector<Index>>;  // with the shapes of the outputs and the status, end to end

// One thread's plans for Numba. A request is fixed at compilation, and its numbers are not.
class KnownPlans {
 public:
  // It lasts until the next call.
  const KnownPlan& recall(const char* request, const Index* numbers, int count) {
    if (const unsigned now = settings.changes; std::exchange(changes_, now) != now || known_.size() > 1024) {
      known_.clear();
      last_ = known_.end();
    }
    const Key key{request, {reinterpret_cast<const char*>(numbers), count * sizeof *numbers}};
    if (last_ == known_.end() || Key(last_->first) != key) last_ = known_.find(key);
    if (last_ == known_.end()) {
      // A signal's handler may call us meanwhile.
      const auto answer = from_python<KnownPlan>("batcheig.api.numba", "plan_request", [&](nb::object plan_request) {
        return plan_request(request, std::vector<Index>(numbers, numbers + count));
      });
      last_ = known_.insert_or_assign(KeptKey(key), answer).first;
    }
    return last_->second;
  }

 private:
  using Key = std::pair<std::string_view, std::string_view>;
  using KeptKey = std::pair<std::string, std::string>;
  struct ByText {
    using is_transparent = void;
    bool operator()(const Key& a, const Key& b) const { return a < b; }
  };

  std::map<KeptKey, KnownPlan, ByText> known_;
  decltype(known_)::iterator last_ = known_.end();
  unsigned changes_ = 0;
};

// The address of the plan, or an error.
std::intptr_t recall(const char* request, const Index* numbers, int count, Index* shapes) noexcept try {
  thread_local KnownPlans plans;
  const auto& [plan, lengths] = plans.recall(request, numbers, count);
  std::copy(lengths.begin(), lengths.end(), shapes);
  return reinterpret_cast<std::intptr_t>(&plan);
} catch (...) {
  return caught();
}

// Numba's code cannot give arrays to an exception, which therefore fetches them from here.
thread_local struct {
  std::string status;
  std::vector<ptrdiff_t> shape;
  int input_count;
} failure;

// Only the main thread hears signals. What a handler raises waits here for Numba's code in the same way.
unsigned long main_thread;
PyObject* interruption;

bool signal_raised(void*) {
  if (PyThread_get_thread_ident() != main_thread) return false;
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() == 0) return false;
  interruption = nb::borrow(nb::python_error().value()).release().ptr();
  return true;
}

ptrdiff_t solve_for_numba(const Plan* plan, const batcheig_array* inputs, int input_count,
                          const batcheig_array* outputs, int output_count, int raises) noexcept try {
  const Index failures = plan->solve(inputs, input_count, outputs, output_count, nullptr, {{signal_raised}});
  if (!failures || !raises) return 0;
  const batcheig_array& status = outputs[output_count - 1];
  const Index count = std::accumulate(status.shape, status.shape + status.rank, Index(1), std::multiplies<>());
  failure = {
      std::string(static_cast<char*>(status.data), count), {status.shape, status.shape + status.rank}, input_count};
  return failures;
} catch (...) {
  return caught();
}

}  // namespace

void bind_entry(nb::module_& m) {
  main_thread = nb::cast<unsigned long>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  m.def("last_interruption", [] { return nb::steal(std::exchange(interruption, nullptr)); });
  m.def("use_target", [](std::string_view name) {
    for (const Target* target = supported_targets(); target->name; ++target)
      if (name == target->name) settings.target = target;
  });
  m.def("forget_plans", [](int thread_limit) {
    settings.thread_limit = thread_limit;
    ++settings.changes;
  });
  m.def("last_message", last_message);
  m.def("last_failure", [] {
    return nb::make_tuple(nb::bytes(failure.status.data(), failure.status.size()), failure.shape, failure.input_count);
  });

  m.attr("c_api") = nb::capsule(&c_api, "batcheig._native.c_api");
  m.attr("xla_handler") = nb::capsule(reinterpret_cast<void*>(xla::handle));
  nb::dict symbols;
  symbols["batcheig_recall"] = reinterpret_cast<std::uintptr_t>(recall);
  symbols["batcheig_solve"] = reinterpret_cast<std::uintptr_t>(solve_for_numba);
  m.attr("symbols") = symbols;
}

}  // namespace batcheig
