// batcheig._native.track. Shapes and dtypes were checked in Python.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstdint>
#include <exception>

#include "python/gil.hpp"
#include "tracking/paths.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace batcheig {
namespace {

template <class... Constraints>
using Dense = nb::ndarray<nb::c_contig, nb::device::cpu, Constraints...>;

void track(Dense<double, nb::ndim<5>> w, double value_eps, Dense<nb::ndim<5>> v, Dense<nb::ro> b,
           Dense<const Index> b_index, Dense<const bool> stop, int threads) {
  Paths all{};
  all.outer = v.shape(0), all.steps = v.shape(1), all.inner = v.shape(2);
  all.n = int(v.shape(3)), all.k = int(v.shape(4));
  all.w = w.data(), all.value_parts = int(w.shape(4)), all.value_eps = value_eps;
  all.v = v.data();
  all.is_complex = v.dtype().code == std::uint8_t(nb::dlpack::dtype_code::Complex);
  all.is_single = v.itemsize() == (all.is_complex ? 8 : 4);
  all.b = b.data(), all.b_index = b_index.data();
  all.stop = reinterpret_cast<const char*>(stop.data());

  std::exception_ptr error;
  PyThreadState* const state = PyEval_SaveThread();
  try {
    follow(all, threads);
  } catch (...) {
    error = std::current_exception();
  }
  restore_gil(state);
  if (error) std::rethrow_exception(error);
}

}  // namespace

void bind_track(nb::module_& m) {
  m.def("track", track, "w"_a.noconvert(), "value_eps"_a, "v"_a.noconvert(), "b"_a.none(), "b_index"_a.none(),
        "stop"_a.noconvert(), "threads"_a);
}

}  // namespace batcheig
