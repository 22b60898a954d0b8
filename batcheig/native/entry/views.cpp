#include "entry/views.hpp"

#include <cstring>
#include <limits>
#include <stdexcept>
#include <string>
#include <string_view>

namespace batcheig {
namespace {

constexpr Operand status_operand{"status", 'i', 1, 0, {}};

[[noreturn]] void refuse(const char* name, std::string_view complaint) {
  throw std::invalid_argument(std::string("`") + name + "` " + std::string(complaint));
}

bool is_number(int kind, int size) {
  if (kind == 'c') return size == 8 || size == 16 || size == 2 * sizeof(long double);
  if (kind == 'f') return size == 2 || size == 4 || size == 8 || size == sizeof(long double);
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

Views::Views(const Layout& layout, const batcheig_array& status) : layout_(layout), rank_(status.rank) {
  check_rank("status", status);
  batch.count = 1;
  for (int axis = 0; axis < rank_; ++axis) {
    extents_[axis] = status.shape[axis];
    if (extents_[axis] < 0 || __builtin_mul_overflow(batch.count, extents_[axis], &batch.count))
      refuse("status", "has the impossible shape " + listed(status.shape, rank_));
  }
  view(status, status_operand, true, batch.status, strides_[made_++]);
  batch.b = {};
  for (Array& output : batch.outputs) output.data = nullptr, output.dense_step = 0;  // or it would be prefetched
}

Array& Views::input(int k, const batcheig_array& array, bool upper) {
  view(array, layout_.inputs.items[k], false, batch.inputs[k], strides_[made_++]);
  if (k < 2) (k ? batch.b : batch.a) = {&batch.inputs[k], 1, nullptr, upper};
  return batch.inputs[k];
}

void Views::output(int k, const batcheig_array& array) {
  view(array, layout_.outputs.items[k], true, batch.outputs[k], strides_[made_++]);
}

Array& Views::packed_input(int k, int j, const batcheig_array& array, const Source& source) {
  Operand part = layout_.inputs.items[k];
  part.rank = 1, part.shape[0] = part.shape[0] * (part.shape[0] + 1) / 2 / source.part_count;
  parts_[k].resize(source.part_count), part_strides_[k].resize(source.part_count * rank_);
  view(array, part, false, parts_[k][j], part_strides_[k].data() + j * rank_);
  ((k ? batch.b : batch.a) = source).parts = parts_[k].data();
  return parts_[k][j];
}

void Views::start(const batcheig_array* where) {
  if (!where && batch.status.dense_step) return void(std::memset(batch.status.data, BATCHEIG_OK, batch.count));
  if (where && where->item_size != 1) refuse("where", "must have item_size 1");
  Array mask;
  if (where) view(*where, {"where", 'b', 1, 0, {}}, false, mask, strides_[made_++]);
  for (Index index = 0; index < batch.count; ++index) {
    char status = where ? *start_of(mask, index) : char(BATCHEIG_OK);
    if (where && where->kind == 'b') status = status ? BATCHEIG_OK : BATCHEIG_SKIPPED;
    *start_of(batch.status, index) = status;
    if (status != BATCHEIG_OK) fill_outputs(index, layout_.is_gradient);
  }
}

void Views::fill_outputs(Index index, bool with_zeros) const {
  static constexpr float single[2] = {std::numeric_limits<float>::quiet_NaN(), std::numeric_limits<float>::quiet_NaN()};
  static constexpr double twice[2] = {single[0], single[0]}, zeros[2] = {};
  static constexpr Index no_count = -1;
  for (int k = 0; k < layout_.outputs.count; ++k) {
    const auto& [name, kind, size, rank, shape] = layout_.outputs.items[k];
    const Array& out = batch.outputs[k];
    const void* value = twice;
    if (size == (kind == 'c' ? 8 : 4)) value = single;
    if (kind == 'i') value = &no_count;
    if (with_zeros) value = zeros;
    char* const start = start_of(out, index);
    for (Index i = 0; i < (rank == 2 ? shape[0] : 1); ++i)
      for (Index j = 0; j < (rank ? shape[rank - 1] : 1); ++j)
        std::memcpy(start + i * out.row_stride + j * out.column_stride, value, size);
  }
}

void Views::replace_status(char* codes) {
  view({codes, 'i', 1, rank_, extents_, nullptr}, status_operand, true, batch.status, strides_[made_++]);
}

void Views::view(const batcheig_array& from, const Operand& operand, bool is_output, Array& array, Extent* strides) {
  if (is_output && (from.kind != operand.kind || from.item_size != operand.size))
    refuse(operand.name,
           std::string("must have kind '") + operand.kind + "' and item_size " + std::to_string(operand.size));
  if (!is_output && !is_number(from.kind, from.item_size)) refuse(operand.name, "has an unknown `kind` or `item_size`");
  if (from.kind == 'c' && operand.kind != 'c') refuse(operand.name, "is complex, but the task is real");
  check_rank(operand.name, from);
  const int missing = rank_ + operand.rank - from.rank;
  if (from.rank < operand.rank || (is_output ? missing != 0 : missing < 0)) refuse_shape(from, operand);
  bool is_dense = missing == 0, repeats = false;
  unsigned long long dense = from.item_size;
  // From the last axis to the first.
  const auto stride_of = [&](int axis, Index wanted, bool is_batch) {
    const Index extent = axis < 0 ? 1 : from.shape[axis];
    const Index stride = extent == 1 && is_batch ? 0 : from.strides ? from.strides[axis] : Index(dense);
    if (extent != wanted && (extent != 1 || !is_batch || is_output)) refuse_shape(from, operand);
    repeats |= !stride && extent > 1;
    is_dense &= wanted == 1 || stride == Index(dense);
    dense *= extent;
    return stride;
  };
  array.column_stride = operand.rank > 0 ? stride_of(from.rank - 1, operand.shape[operand.rank - 1], false) : 0;
  array.row_stride = operand.rank > 1 ? stride_of(from.rank - 2, operand.shape[0], false) : 0;
  for (int axis = rank_ - 1; axis >= 0; --axis) strides[axis] = stride_of(axis - missing, extents_[axis], true);
  if (!from.data && dense) refuse(operand.name, "has no data");
  if (is_output && repeats && dense) refuse(operand.name, "has a stride of zero");  // as NumPy's empty arrays may

  array.data = static_cast<char*>(from.data);
  array.encoding = {char(from.kind), from.item_size, false};
  array.batch_rank = rank_, array.extents = extents_, array.strides = strides;
  array.evenly_spaced = true;
  array.step = 0;
  Index inner = 1;
  for (int axis = rank_ - 1; batch.count && axis >= 0; inner *= extents_[axis--]) {
    if (extents_[axis] == 1) continue;
    if (inner == 1) array.step = strides[axis];
    array.evenly_spaced &= strides[axis] == inner * array.step;
  }
  array.dense_step = is_dense ? array.step : 0;
}

void Views::refuse_shape(const batcheig_array& array, const Operand& operand) const {
  refuse(operand.name, "has shape " + listed(array.shape, array.rank) + ", but the batch is " +
                           listed(extents_, rank_) + " and each matrix has " + listed(operand.shape, operand.rank));
}

}  // namespace batcheig
