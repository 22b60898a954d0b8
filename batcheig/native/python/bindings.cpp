// The module batcheig._native. Its stub, _native.pyi, documents each name.
#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>

#include <chrono>
#include <cstdint>
#include <cstring>
#include <exception>
#include <stdexcept>
#include <string>

#include "algebras/lapack/routines.hpp"
#include "python/entry.hpp"
#include "python/gil.hpp"
#include "python/numpy_views.hpp"
#include "runtime/blas_threads.hpp"
#include "runtime/pool.hpp"
#include "runtime/solver.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace batcheig {

void bind_track(nb::module_& m);

namespace {

struct BoundWorkers {
  Workers workers;
};

nb::handle watch_variable;  // never released

bool watch_raised() {
  const nb::object watch = nb::steal(PyObject_CallMethod(watch_variable.ptr(), "get", nullptr));
  return !watch.is_valid() || (!watch.is_none() && !nb::steal(PyObject_CallNoArgs(watch.ptr())).is_valid());
}

// Runs Python's signal handlers and the context's watch, from a call that has released the GIL. True if one raised.
bool signal_raised(void* state) {
  restore_gil(static_cast<PyThreadState*>(state));
  const bool raised = PyErr_CheckSignals() != 0 || watch_raised();
  PyEval_SaveThread();
  return raised;
}

Workers& kept_workers(nb::handle scratch) {
  const nb::dict kept = nb::borrow<nb::dict>(scratch);
  if (!kept.contains("workers")) kept["workers"] = nb::cast(BoundWorkers{});
  return nb::cast<BoundWorkers&>(kept["workers"]).workers;
}

Index solve(const Solver& solver, nb::handle a, nb::handle b, nb::handle outputs, nb::handle status,
            nb::handle scratch) {
  NumpyViews views(status);
  std::vector<Array> a_parts, b_parts;
  views.batch.a = views.source(a, solver.task.upper, a_parts);
  if (!b.is_none()) views.batch.b = views.source(b, solver.task.upper, b_parts);
  for (size_t k = 0, count = nb::len(outputs); k < count; ++k) views.batch.outputs[k] = views.array(outputs[k]);
  Workers own_workers;
  Workers& workers = scratch.is_none() ? own_workers : kept_workers(scratch);

  Index failures = 0;
  std::exception_ptr error;
  PyThreadState* const state = PyEval_SaveThread();
  try {
    failures = solver.solve(views.batch, workers, {signal_raised, state});
  } catch (...) {
    error = std::current_exception();
  }
  restore_gil(state);
  if (error && PyErr_Occurred()) throw nb::python_error();
  if (error) std::rethrow_exception(error);
  return failures;
}

nb::bytes packed_task(const nb::kwargs& members) {
  Task task;
  std::memset(&task, 0, sizeof task);
  task.version = BATCHEIG_TASK_VERSION;
  for (const auto& [key, value] : members) {
    const std::string name = nb::str(key).c_str();
#define MEMBER(member)                                                         \
  if (name == #member) {                                                       \
    task.member = static_cast<decltype(task.member)>(nb::cast<double>(value)); \
    continue;                                                                  \
  }
#include "task_members.inc"
#undef MEMBER
    throw std::invalid_argument("a task has no member " + name);
  }
  return nb::bytes(&task, sizeof task);
}

void make_solver(Solver* self, const char* target, const char* name, const nb::bytes& packed, int threads,
                 int blas_threads) {
  Task task;
  if (packed.size() != sizeof task) throw std::invalid_argument("not a task");
  std::memcpy(&task, packed.data(), sizeof task);
  const Algorithm& algorithm = find_algorithm(target, name);
  if (unsigned(task.operation) >= BATCHEIG_OPERATION_COUNT || !algorithm.factories[task.operation])
    throw std::invalid_argument(std::string(name) + " lacks this operation");
  new (self) Solver{&algorithm, task, threads, blas_threads};
}

template <class Pointer>
void point(Pointer& pointer, std::uintptr_t address) {
  pointer = reinterpret_cast<Pointer>(address);
}

}  // namespace
}  // namespace batcheig

template <>
struct nb::detail::is_copy_constructible<batcheig::BoundWorkers> : std::false_type {};

// threadpoolctl tells libraries of one file name apart by their symbols.
extern "C" NB_EXPORT void batcheig_extension() {}

NB_MODULE(_native, m) {
  using namespace batcheig;
  nb::set_leak_warnings(false);  // cached plans hold solvers until the process ends

  nb::class_<BoundWorkers>(m, "Workers");
  m.def("task", packed_task);
  nb::class_<Solver>(m, "Solver")
      .def("__init__", make_solver, "target"_a, "algorithm"_a, "task"_a, "threads"_a, "blas_threads"_a)
      .def("solve", solve, "a"_a, "b"_a.none(), "outputs"_a, "status"_a, "scratch"_a.none());

  watch_variable = nb::module_::import_("contextvars").attr("ContextVar")("watch", "default"_a = nb::none()).release();
  m.attr("watch") = watch_variable;
  m.def("start_helpers", [](int count) { run_on_pool(count + 1, [](int) {}); });
  m.def("spin", [](int threads, double seconds) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
    run_on_pool(threads, [&](int) {
      while (std::chrono::steady_clock::now() < end) continue;
    });
  });
  bind_track(m);

  m.def("targets", [] {
    nb::list names;
    for (const Target* target = supported_targets(); target->name; ++target) names.append(target->name);
    return names;
  });
  m.def("group_size", [](const char* target, const char* algorithm, bool single) {
    return group_size(find_algorithm(target, algorithm), single);
  });

  m.attr("most_lapack_callers") = lapack::most_callers;
  m.def("define_routine", [](const char* name, nb::capsule routine) {
    const char* const signature = PyCapsule_GetName(routine.ptr());
    lapack::define(name, PyCapsule_GetPointer(routine.ptr(), signature));
    return signature;
  });
  m.def(
      "set_blas_control",
      [](std::uintptr_t get_shared, std::uintptr_t set_shared, std::uintptr_t get_local, std::uintptr_t set_local,
         std::uintptr_t exchange_local) {
        BlasControl control;
        point(control.get_shared, get_shared);
        point(control.set_shared, set_shared);
        point(control.get_local, get_local);
        point(control.set_local, set_local);
        point(control.exchange_local, exchange_local);
        set_blas_control(control);
      },
      "get_shared"_a = 0, "set_shared"_a = 0, "get_local"_a = 0, "set_local"_a = 0, "exchange_local"_a = 0);
  m.def("blas_threads", shared_blas_threads);
  m.def("defer_blas_threads", defer_shared_blas_threads);
  bind_entry(m);
}
