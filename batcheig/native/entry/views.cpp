#include "entry/views.hpp"

#include <stdexcept>
#include <string>

namespace batcheig {
namespace {

[[noreturn]] void refuse(const char* name, const std::string& complaint) {
  throw std::invalid_argument(std::string("`") + name + "` " + complaint);
}

bool is_number(int kind, int size) {
  if (kind == 'c') return size == 8 || size == 16;
  if (kind == 'f') return size == 2 || size == 4 || size == 8;
  if (kind == 'i' || kind == 'u') return size == 1 || size == 2 || size == 4 || size == 8;
  return kind == 'b' && size == 1;
}

void check_rank(const char* name, const batcheig_array& array) {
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

Array Views::input(const batcheig_array& array, const Operand& operand) {
  if (!is_number(array.kind, array.item_size)) refuse(operand.name, "has an unknown `kind` or `item_size`");
  if (array.kind == 'c' && operand.kind != 'c') refuse(operand.name, "is complex, but the task is real");
  return view(array, operand, false);
}

Array Views::output(const batcheig_array& array, const Operand& operand) {
  if (array.kind != operand.kind || array.item_size != operand.size)
    refuse(operand.name,
           std::string("must have kind '") + operand.kind + "' and item_size " + std::to_string(operand.size));
  return view(array, operand, true);
}

Array Views::scratch(char* bytes) {
  return view({bytes, 'i', 1, status_.rank, status_.shape, nullptr}, {"status", 'i', 1, 0, {}}, true);
}

Array Views::view(const batcheig_array& from, const Operand& operand, bool is_output) {
  check_rank(operand.name, from);
  const int batch_rank = status_.rank, missing = batch_rank + operand.rank - from.rank;
  bool fits = from.rank >= operand.rank && (is_output ? missing == 0 : missing >= 0), is_dense = missing == 0;
  Extent* const strides = strides_[made_++];
  Index own_strides[2] = {};
  unsigned long long dense = from.item_size;
  for (int axis = batch_rank + operand.rank - 1; fits && axis >= 0; --axis) {
    const bool is_own = axis >= batch_rank;
    const Index wanted = is_own ? operand.shape[axis - batch_rank] : extents_[axis];
    const Index extent = axis < missing ? 1 : from.shape[axis - missing];
    const Index stride = extent == 1 && !is_own ? 0 : from.strides ? from.strides[axis - missing] : Index(dense);
    fits = extent == wanted || (extent == 1 && !is_own && !is_output);
    if (is_output && extent > 1 && !stride && dense && count_) refuse(operand.name, "has a stride of zero");
    is_dense &= wanted == 1 || stride == Index(dense);
    dense *= extent;
    if (is_own)
      own_strides[axis - batch_rank + 2 - operand.rank] = stride;
    else
      strides[axis] = stride;
  }
  if (!fits) {
    refuse(operand.name, "has shape " + listed(from.shape, from.rank) + ", but the batch is " +
                             listed(extents_, batch_rank) + " and each matrix has " +
                             listed(operand.shape, operand.rank));
  }
  if (!from.data && dense) refuse(operand.name, "has no data");

  Array array{};
  array.data = static_cast<char*>(from.data);
  array.encoding = {char(from.kind), from.item_size, false};
  array.row_stride = own_strides[0], array.column_stride = own_strides[1];
  array.batch_rank = batch_rank, array.extents = extents_, array.strides = strides;
  array.evenly_spaced = true;
  Index inner = 1;
  for (int axis = batch_rank - 1; count_ && axis >= 0; inner *= extents_[axis--]) {
    if (extents_[axis] == 1) continue;
    if (inner == 1) array.step = strides[axis];
    array.evenly_spaced &= strides[axis] == inner * array.step;
  }
  array.dense_step = is_dense ? array.step : 0;
  return array;
}

}  // namespace batcheig
