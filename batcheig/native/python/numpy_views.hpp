// NumPy arrays as a Batch, through `__array_struct__`: it describes every dtype and byte order, and needs no NumPy
// headers. Shapes and dtypes were checked in Python.
#pragma once

#include <nanobind/nanobind.h>

#include <vector>

#include "runtime/batch.hpp"

namespace batcheig {

class NumpyViews {
 public:
  // `status` gives the batch's shape.
  explicit NumpyViews(nanobind::handle status) {
    keep_.reserve(6);
    const Interface& interface = describe(status);
    batch_rank_ = interface.rank;
    batch.status = view(interface);
    batch.count = 1;
    for (int axis = 0; axis < batch_rank_; ++axis) batch.count *= interface.shape[axis];
  }

  Array array(nanobind::handle object) { return view(describe(object)); }

  // An array, or a batcheig.core.packed.Triangle, which is a tuple.
  Source source(nanobind::handle object, bool upper, std::vector<Array>& parts) {
    if (PyTuple_Check(object.ptr())) {
      for (nanobind::handle part : object.attr("parts")) parts.push_back(array(part));
      const auto* positions = static_cast<const int*>(describe(object.attr("positions")).data);
      return {parts.data(), int(parts.size()), positions, nanobind::cast<bool>(object.attr("upper"))};
    }
    parts.push_back(array(object));
    return {parts.data(), 1, nullptr, upper};
  }

  Batch batch{};

 private:
  struct Interface {
    int two, rank;
    char kind;
    int item_size, flags;
    Extent *shape, *strides;
    void* data;
  };
  static constexpr int c_contiguous = 0x1, not_swapped = 0x200;

  static PyObject* interface_name() {
    static PyObject* const name = PyUnicode_InternFromString("__array_struct__");
    return name;
  }

  const Interface& describe(nanobind::handle object) {
    keep_.push_back(nanobind::getattr(object, interface_name()));
    const void* interface = PyCapsule_GetPointer(keep_.back().ptr(), nullptr);
    if (!interface) throw nanobind::python_error();
    return *static_cast<const Interface*>(interface);
  }

  Array view(const Interface& from) const {
    const int own_rank = from.rank - batch_rank_;
    Array array{};
    array.data = static_cast<char*>(from.data);
    array.encoding = {from.kind, from.item_size, !(from.flags & not_swapped)};
    array.row_stride = own_rank > 1 ? from.strides[from.rank - 2] : 0;
    array.column_stride = own_rank > 0 ? from.strides[from.rank - 1] : 0;
    array.batch_rank = batch_rank_;
    array.extents = from.shape;
    array.strides = from.strides;
    array.evenly_spaced = true;
    Index inner = 1;
    for (int axis = batch_rank_ - 1; axis >= 0; inner *= from.shape[axis--]) {
      if (from.shape[axis] == 1) continue;
      if (inner == 1) array.step = from.strides[axis];
      array.evenly_spaced &= from.strides[axis] == inner * array.step;
    }
    array.dense_step = from.flags & c_contiguous ? array.step : 0;
    return array;
  }

  int batch_rank_;
  std::vector<nanobind::object> keep_;
};

}  // namespace batcheig
