// A plan's solve for Python: on NumPy arrays, without the GIL, and listening for Ctrl-C.
#pragma once

#include <nanobind/nanobind.h>

#include <exception>

#include "entry/plan.hpp"
#include "python/gil.hpp"

namespace batcheig {

namespace nb = nanobind;

// An array through `__array_struct__`, which describes every dtype and byte order and needs no NumPy headers. The
// shape and the strides last as long as this does.
struct NumpyArray : batcheig_array {
  struct Interface {
    int two, rank;
    char kind;
    int item_size, flags;
    Extent *shape, *strides;
    void* data;
  };

  explicit NumpyArray(nb::handle object) {
    static PyObject* const name = PyUnicode_InternFromString("__array_struct__");
    capsule = nb::getattr(object, name);
    const auto* const from = static_cast<const Interface*>(PyCapsule_GetPointer(capsule.ptr(), nullptr));
    if (!from) throw nb::python_error();
    static_cast<batcheig_array&>(*this) = {from->data, from->kind,  from->item_size,
                                           from->rank, from->shape, from->strides};
    swapped = !(from->flags & 0x200);  // NPY_ARRAY_NOTSWAPPED
  }

  nb::object capsule;
  bool swapped;
};

// An array, or a batcheig.core.packed.Triangle, which is a tuple.
inline void add_input(const Plan& plan, Views& views, int k, nb::handle input) {
  if (!PyTuple_Check(input.ptr())) {
    const NumpyArray array(input);
    views.input(k, array, plan.solver.task.upper).encoding.swapped = array.swapped;
    return;
  }
  const nb::object parts = input.attr("parts");
  const auto* const positions = static_cast<const int*>(NumpyArray(input.attr("positions")).data);
  const Source source{nullptr, int(nb::len(parts)), positions, nb::cast<bool>(input.attr("upper"))};
  for (int j = 0; j < source.part_count; ++j) {
    const NumpyArray array(parts[j]);
    views.packed_input(k, j, array, source).encoding.swapped = array.swapped;
  }
}

inline nb::handle watch_variable;  // never released

inline bool signal_or_watch_raised() {
  if (PyErr_CheckSignals() != 0) return true;
  const nb::object watch = nb::steal(PyObject_CallMethod(watch_variable.ptr(), "get", nullptr));
  return !watch.is_valid() || (!watch.is_none() && !nb::steal(PyObject_CallNoArgs(watch.ptr())).is_valid());
}

// Importing LAPACK takes longer than most calls, so cpu-simd waits until a matrix needs a second try.
inline bool loading_lapack_raised() {
  const nb::object module = nb::steal(PyImport_ImportModule("batcheig.backends.cpu.scipy_lapack"));
  return !module.is_valid() || !nb::steal(PyObject_CallMethod(module.ptr(), "load_lapack", nullptr)).is_valid();
}

template <bool (*raised)()>
bool with_gil(void* state) {
  restore_gil(static_cast<PyThreadState*>(state));
  const bool result = raised();
  PyEval_SaveThread();
  return result;
}

// `where` is null to take the statuses as they are.
inline Index solve_arrays(const Plan& plan, const nb::handle* inputs, int input_count, nb::handle outputs,
                          nb::handle status, const batcheig_array* where, Workers& workers) {
  plan.layout.require_counts(input_count, int(nb::len(outputs)) + 1);
  Views views(plan.layout, NumpyArray(status));
  for (int k = 0; k < input_count; ++k) add_input(plan, views, k, inputs[k]);
  for (int k = 0; k < plan.layout.outputs.count; ++k) views.output(k, NumpyArray(outputs[k]));
  if (where) views.start(where);

  Index failures = 0;
  std::exception_ptr error;
  PyThreadState* const state = PyEval_SaveThread();
  try {
    failures = plan.solve(views, workers, {{with_gil<signal_or_watch_raised>, state}, with_gil<loading_lapack_raised>});
  } catch (...) {
    error = std::current_exception();
  }
  restore_gil(state);
  if (error && PyErr_Occurred()) throw nb::python_error();
  if (error) std::rethrow_exception(error);
  return failures;
}

}  // namespace batcheig
