#include "entry/xla.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

#include "entry/plan.hpp"

namespace batcheig::xla {
namespace {

constexpr int most_buffers = 5;

void require(bool holds) {
  if (!holds) throw std::invalid_argument("this program was made by a batcheig that the installed one cannot follow");
}

const void* attribute(const Frame& frame, std::string_view name, int kind) {
  const Attributes& all = frame.attributes;
  int k = 0;
  while (k < all.count && name != std::string_view(all.names[k]->characters, all.names[k]->length)) ++k;
  require(k < all.count && all.kinds[k] == kind);
  return all.values[k];
}

std::string_view text(const Frame& frame, std::string_view name) {
  const Text& value = *static_cast<const Text*>(attribute(frame, name, text_attribute));
  return {value.characters, value.length};
}

// A struct that travels as an array of int32. Another release may have fewer or more members, which default to zero.
template <class Struct>
Struct words(const Frame& frame, std::string_view name) {
  const Numbers& value = *static_cast<const Numbers*>(attribute(frame, name, array_attribute));
  require(value.element == int32);
  const char* const bytes = static_cast<const char*>(value.data);
  const std::size_t known = std::min(4 * value.count, sizeof(Struct));
  require(std::all_of(bytes + known, bytes + 4 * value.count, [](char byte) { return !byte; }));
  Struct result{};
  std::memcpy(&result, bytes, known);
  return result;
}

batcheig_array array_of(const Buffer& buffer) {
  static_assert(sizeof(std::ptrdiff_t) == sizeof *buffer.shape);
  const auto with = [&](int kind, int size) {
    return batcheig_array{buffer.data, kind, size, int(buffer.rank), reinterpret_cast<std::ptrdiff_t*>(buffer.shape),
                          nullptr};
  };
  switch (buffer.element) {
    case boolean: return with('b', 1);
    case int8: return with('i', 1);
    case int32: return with('i', 4);
    case int64: return with('i', 8);
    case float32: return with('f', 4);
    case float64: return with('f', 8);
    case complex64: return with('c', 8);
    case complex128: return with('c', 16);
  }
  return with(0, 0);
}

// An operand after the task's inputs is `where`.
void execute(const Frame& frame) {
  struct Threads {
    int across, blas, follow_limit;
  };
  const auto threads = words<Threads>(frame, "threads");
  const Plan plan(words<Task>(frame, "task"), {text(frame, "algorithm"), text(frame, "fallback"), threads.across,
                                               threads.blas, bool(threads.follow_limit)});
  const int operands = int(frame.operands.count), results = int(frame.results.count);
  require(operands <= most_buffers && results <= most_buffers);
  batcheig_array inputs[most_buffers], outputs[most_buffers];
  for (int k = 0; k < operands; ++k) inputs[k] = array_of(*frame.operands.items[k]);
  for (int k = 0; k < results; ++k) outputs[k] = array_of(*frame.results.items[k]);
  const bool is_masked = operands > plan.layout.inputs.count;
  plan.solve(inputs, operands - is_masked, outputs, results, is_masked ? &inputs[operands - 1] : nullptr);
}

}  // namespace

void* handle(Frame* frame) noexcept {
  if (const Extension* const extension = frame->head.extension; extension && extension->kind == asks_for_metadata) {
    // Any minor version will do. XLA refuses us if its major version is another.
    extension->metadata->version = {{sizeof(Version), nullptr}, major_version, frame->runtime->version.minor};
    extension->metadata->traits = 0;
    return nullptr;
  }
  try {
    require(frame->stage == executing);
    execute(*frame);
    return nullptr;
  } catch (...) {
    const int error = caught();
    const int code = error == BATCHEIG_BAD_ARGUMENT ? invalid_argument
                     : error == BATCHEIG_NO_MEMORY  ? out_of_memory
                                                    : internal_error;
    Complaint complaint{{sizeof(Complaint), nullptr}, last_message(), code};
    return frame->runtime->make_error(&complaint);
  }
}

}  // namespace batcheig::xla
