// The module batcheig._native. Its stub, _native.pyi, documents each name.
#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <cstring>
#include <stdexcept>
#include <string>

#include "algebras/lapack/routines.hpp"
#include "python/solve.hpp"
#include "runtime/blas_threads.hpp"
#include "runtime/pool.hpp"

using namespace nanobind::literals;

namespace batcheig {

void bind_entry(nb::module_& m);
void bind_track(nb::module_& m);

namespace {

Workers& kept_workers(nb::handle scratch) {
  const nb::dict kept = nb::borrow<nb::dict>(scratch);
  if (!kept.contains("workers"))
    kept["workers"] = nb::capsule(new Workers, [](void* workers) noexcept { delete static_cast<Workers*>(workers); });
  return *static_cast<Workers*>(nb::cast<nb::capsule>(kept["workers"]).data());
}

Index solve(const Plan& plan, nb::handle a, nb::handle b, nb::handle outputs, nb::handle status, nb::handle scratch) {
  const nb::handle inputs[] = {a, b};
  Workers own;
  return solve_arrays(plan, inputs, 1 + !b.is_none(), outputs, status, nullptr,
                      scratch.is_none() ? own : kept_workers(scratch));
}

Index solve_where(const Plan& plan, const std::vector<nb::handle>& inputs, nb::handle outputs, nb::handle status,
                  nb::handle where) {
  const NumpyArray mask(where);
  Workers workers;
  return solve_arrays(plan, inputs.data(), int(inputs.size()), outputs, status, &mask, workers);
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

void make_plan(Plan* self, const char* algorithm, const char* fallback, const nb::bytes& packed, int threads,
               int blas_threads, bool follows_limit) {
  Task task;
  if (packed.size() != sizeof task) throw std::invalid_argument("not a task");
  std::memcpy(&task, packed.data(), sizeof task);
  new (self) Plan(task, {algorithm, fallback, threads, blas_threads, follows_limit});
}

}  // namespace
}  // namespace batcheig

// threadpoolctl tells libraries of one file name apart by their symbols.
extern "C" NB_EXPORT void batcheig_extension() {}

NB_MODULE(_native, m) {
  using namespace batcheig;
  nb::set_leak_warnings(false);  // cached plans last until the process ends

  m.def("task", packed_task);
  nb::dict enums;
#define ENUM(name, ...) enums[#name] = nb::str(#__VA_ARGS__).attr("split")(", ");
#include "enums.inc"
  m.attr("enums") = enums;
  nb::class_<Plan>(m, "Plan")
      .def("__init__", make_plan)
      .def("solve", solve, "a"_a, "b"_a.none(), "outputs"_a, "status"_a, "scratch"_a.none())
      .def("solve_where", solve_where);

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
#ifdef BATCHEIG_SLOW_BASELINE
  m.attr("slow_baseline") = true;
#else
  m.attr("slow_baseline") = false;
#endif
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
      [](size_t get_shared, size_t set_shared, size_t get_local, size_t set_local, size_t exchange_local) {
        set_blas_control({reinterpret_cast<int (*)()>(get_shared), reinterpret_cast<void (*)(int)>(set_shared),
                          reinterpret_cast<int (*)()>(get_local), reinterpret_cast<void (*)(int)>(set_local),
                          reinterpret_cast<int (*)(int)>(exchange_local)});
      },
      "get_shared"_a = 0, "set_shared"_a = 0, "get_local"_a = 0, "set_local"_a = 0, "exchange_local"_a = 0);
  m.def("blas_threads", shared_blas_threads);
  m.def("defer_blas_threads", defer_shared_blas_threads);
  bind_entry(m);
}
