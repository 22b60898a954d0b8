// A caller's arrays, checked and described as the workers see them.
#pragma once

#include <type_traits>

#include "entry/layout.hpp"

namespace batcheig {

// It holds the shapes and strides of the views that it makes. Whatever does not fit throws std::invalid_argument.
class Views {
 public:
  static constexpr int most_axes = 64, most_arrays = 10;

  // `status` gives the batch's shape.
  explicit Views(const batcheig_array& status);

  Index count() const { return count_; }
  // These fill `result` in place, since copies would cost a lone matrix a tenth of its time.
  void input(const batcheig_array& array, const Operand& operand, Array& result);
  void output(const batcheig_array& array, const Operand& operand, Array& result);
  // Bytes in C order over the batch.
  void scratch(char* bytes, Array& result);

 private:
  using Extent = std::remove_const_t<std::remove_pointer_t<decltype(Array::extents)>>;

  void view(const batcheig_array& from, const Operand& operand, bool is_output, Array& array);
  [[noreturn]] void refuse_shape(const batcheig_array& array, const Operand& operand) const;

  const batcheig_array status_;
  Index count_ = 1;
  int made_ = 0;
  Extent extents_[most_axes], strides_[most_arrays][most_axes];
};

inline char* start_of(const Array& array, Index index) {
  return array.evenly_spaced ? array.data + index * array.step : locate(array, index);
}

}  // namespace batcheig
