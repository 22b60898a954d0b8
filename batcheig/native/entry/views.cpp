#include "entry/views.hpp"

#include <stdexcept>
#include <string>
#include <string_view>

namespace batcheig {
namespace {

[[noreturn]] void refuse(const char* name, std::string_view complaint) {
  throw std::invalid_argument(std::string("`") + name + "` " + std::string(complaint));
}

bool is_number(int kind, int size) {
  if (kind == 'c') return size == 8 || size == 16;
  if (kind == 'f') return size == 2 || size == 4 || size == 8;
  if (kind == 'i' || kind == 'u') return size == 1 || size == 2 || size == 4 || size == 8;
  return kind == 'b' && size == 1;
}

inline void check_rank(const char* name, const batcheig_array& array) {
  if (array.rank < 0 || array.rank > Views::most_axes) refuse(name, "must have a rank from 0 to 64");
  if (array.rank && !array.shape) refuse(name, "has no shape");
}

template <class Number>
std::string listed(const Number* numbers, int count) {
  std::string text;
  for (int k = 0; k < count; ++k) text += (k ? ", " : "") + std::to_string(numbers[k]);
  return "(" + text + ")";
}

}  // namespace

Views::Views(const batcheig_array& status) : status_(status) {
  check_rank("status", status);
  for (int axis = 0; axis < status.rank; ++axis) {
    extents_[axis] = status.shape[axis];
    if (extents_[axis] < 0 || __builtin_mul_overflow(count_, extents_[axis], &count_))
      refuse("status", "has the impossible shape " + listed(status.shape, status.rank));
  }
}

void Views::input(const batcheig_array& array, const Operand& operand, Array& result) {
  if (!is_number(array.kind, array.item_size)) refuse(operand.name, "has an unknown `kind` or `item_size`");
  if (array.kind == 'c' && operand.kind != 'c') refuse(operand.name, "is complex, but the task is real");
  view(array, operand, false, result);
}

void Views::output(const batcheig_array& array, const Operand& operand, Array& result) {
  if (array.kind != operand.kind || array.item_size != operand.size)
    refuse(operand.name,
           std::string("must have kind '") + operand.kind + "' and item_size " + std::to_string(operand.size));
  view(array, operand, true, result);
}

void Views::scratch(char* bytes, Array& result) {
  view({bytes, 'i', 1, status_.rank, status_.shape, nullptr}, {"status", 'i', 1, 0, {}}, true, result);
}

void Views::view(const batcheig_array& from, const Operand& operand, bool is_output, Array& array) {
  check_rank(operand.name, from);
  const int batch_rank = status_.rank, missing = batch_rank + operand.rank - from.rank;
  if (from.rank < operand.rank || (is_output ? missing != 0 : missing < 0)) refuse_shape(from, operand);
  bool is_dense = missing == 0;
  unsigned long long dense = from.item_size;
  // From the last axis to the first.
  const auto stride_of = [&](int axis, Index wanted, bool is_batch) {
    const Index extent = axis < 0 ? 1 : from.shape[axis];
    const Index stride = extent == 1 && is_batch ? 0 : from.strides ? from.strides[axis] : Index(dense);
    if (extent != wanted && (extent != 1 || !is_batch || is_output)) refuse_shape(from, operand);
    if (!stride && is_output && extent > 1 && dense && count_) refuse(operand.name, "has a stride of zero");
    is_dense &= wanted == 1 || stride == Index(dense);
    dense *= extent;
    return stride;
  };
  array.column_stride = operand.rank > 0 ? stride_of(from.rank - 1, operand.shape[operand.rank - 1], false) : 0;
  array.row_stride = operand.rank > 1 ? stride_of(from.rank - 2, operand.shape[0], false) : 0;
  Extent* const strides = strides_[made_++];
  for (int axis = batch_rank - 1; axis >= 0; --axis) strides[axis] = stride_of(axis - missing, extents_[axis], true);
  if (!from.data && dense) refuse(operand.name, "has no data");

  array.data = static_cast<char*>(from.data);
  array.encoding = {char(from.kind), from.item_size, false};
  array.batch_rank = batch_rank, array.extents = extents_, array.strides = strides;
  array.evenly_spaced = true;
  array.step = 0;
  Index inner = 1;
  for (int axis = batch_rank - 1; count_ && axis >= 0; inner *= extents_[axis--]) {
    if (extents_[axis] == 1) continue;
    if (inner == 1) array.step = strides[axis];
    array.evenly_spaced &= strides[axis] == inner * array.step;
  }
  array.dense_step = is_dense ? array.step : 0;
}

void Views::refuse_shape(const batcheig_array& array, const Operand& operand) const {
  refuse(operand.name, "has shape " + listed(array.shape, array.rank) + ", but the batch is " +
                           listed(extents_, status_.rank) + " and each matrix has " +
                           listed(operand.shape, operand.rank));
}

}  // namespace batcheig
