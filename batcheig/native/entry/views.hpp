// The arrays of one call, checked against its task and described as the workers see them.
#pragma once

#include <vector>

#include "entry/layout.hpp"
#include "entry/operands.hpp"

namespace batcheig {

// It keeps copies of the shapes and strides. Whatever does not fit throws std::invalid_argument.
class Views {
 public:
  static constexpr int most_axes = 64;

  // `status` gives the batch's shape. The layout must have passed `require_counts`.
  Views(const Layout& layout, const batcheig_array& status);
  Views(const Views&) = delete;

  // These fill `batch` in place, since copies would cost a lone matrix a tenth of its time. With `upper`, the array
  // holds the upper triangles of Hermitian matrices.
  Array& input(int k, const batcheig_array& array, bool upper);
  void output(int k, const batcheig_array& array);
  // Instead of `input`: part j of a packed one, whose `Source` is complete but for `parts`. They come in order.
  Array& packed_input(int k, int j, const batcheig_array& array, const Source& source);

  // Sets every status, from a mask or an earlier step's status if there is one, and fills the outputs of the matrices
  // that are left out. Without this, the statuses are taken as they are, and those outputs are left alone.
  void start(const batcheig_array* where);
  // With zeros, or else with NaN, which for a count is -1.
  void fill_outputs(Index index, bool with_zeros) const;
  // Puts these bytes, in C order over the batch, in the place of the status.
  void replace_status(char* codes);

  Operands batch;

 private:
  void view(const batcheig_array& from, const Operand& operand, bool is_output, Array& array, Extent* strides);
  [[noreturn]] void refuse_shape(const batcheig_array& array, const Operand& operand) const;

  const Layout& layout_;
  const int rank_;
  int made_ = 0;
  Extent extents_[most_axes], strides_[10][most_axes];
  std::vector<Array> parts_[2];
  std::vector<Extent> part_strides_[2];
};

inline char* start_of(const Array& array, Index index) {
  return array.evenly_spaced ? array.data + index * array.step : locate(array, index);
}

}  // namespace batcheig
