#include "entry/plan.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <limits>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

#include "entry/operands.hpp"
#include "entry/views.hpp"

namespace batcheig {
namespace {

thread_local char message[512];

const Algorithm* algorithm_for(const Task& task, std::string_view name) {
  const Target* const target = settings.target;
  if (!target) throw std::runtime_error("batcheig has not chosen an instruction set");
  for (const Algorithm* algorithm = target->algorithms; algorithm->name; ++algorithm)
    if (name == algorithm->name && algorithm->factories[task.operation]) return algorithm;
  throw std::invalid_argument("this batcheig has no algorithm '" + std::string(name) + "' for the task");
}

Layout layout_on(std::string_view algorithm, const Task& task) {
  const std::string_view family = algorithm.substr(0, algorithm.find(' '));
  return family == "pullback" ? pullback_layout(task) : family == "function" ? function_layout(task) : layout_of(task);
}

void require_count(const char* what, const batcheig_array* arrays, int given, int wanted) {
  if (!arrays || given != wanted)
    throw std::invalid_argument("this task has " + std::to_string(wanted) + what + ", not " +
                                std::to_string(arrays ? given : 0));
}

// With zeros, or else with NaN, which for a count is -1.
void fill_outputs(const Layout& layout, const Batch& batch, Index index, bool with_zeros) {
  static constexpr float single[2] = {std::numeric_limits<float>::quiet_NaN(), std::numeric_limits<float>::quiet_NaN()};
  static constexpr double twice[2] = {single[0], single[0]}, zeros[2] = {};
  static constexpr Index no_count = -1;
  for (int k = 0; k < layout.outputs.count; ++k) {
    const auto& [name, kind, size, rank, shape] = layout.outputs.items[k];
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

// The factors of an empty oblong matrix may have some.
bool has_entries(const Layout& layout) {
  return std::any_of(layout.outputs.items, layout.outputs.items + layout.outputs.count,
                     [](const Operand& x) { return x.rank && x.shape[0] && x.shape[x.rank - 1]; });
}

void start_statuses(const Layout& layout, const Batch& batch, const Array* where) {
  if (!where && batch.status.dense_step) return void(std::memset(batch.status.data, BATCHEIG_OK, batch.count));
  for (Index index = 0; index < batch.count; ++index) {
    char status = where ? *start_of(*where, index) : char(BATCHEIG_OK);
    if (where && where->encoding.kind == 'b') status = status ? BATCHEIG_OK : BATCHEIG_SKIPPED;
    *start_of(batch.status, index) = status;
    if (status != BATCHEIG_OK) fill_outputs(layout, batch, index, layout.is_gradient);
  }
}

// Returns how many of the matrices that had not converged are now solved.
Index second_try(const Solver& solver, Batch batch, Views& views) {
  const Array status = batch.status;
  const auto is_unconverged = [&](Index index) { return *start_of(status, index) == BATCHEIG_NOT_CONVERGED; };
  std::vector<char> codes(batch.count);
  Index tried = 0;
  for (Index index = 0; index < batch.count; ++index) {
    codes[index] = is_unconverged(index) ? BATCHEIG_OK : BATCHEIG_SKIPPED;
    tried += is_unconverged(index);
  }
  if (!tried) return 0;
  views.scratch(codes.data(), batch.status);
  Workers workers;
  const Index failures = solver.solve(batch, workers);
  for (Index index = 0; index < batch.count; ++index)
    if (is_unconverged(index)) *start_of(status, index) = codes[index];
  return tried - failures;
}

}  // namespace

Settings settings;

int caught() noexcept {
  const auto noted = [](int code, const char* text) {
    return std::snprintf(message, sizeof message, "%s", text), code;
  };
  try {
    throw;
  } catch (const std::invalid_argument& error) {
    return noted(BATCHEIG_BAD_ARGUMENT, error.what());
  } catch (const std::bad_alloc&) {
    return noted(BATCHEIG_NO_MEMORY, "batcheig has no memory for a workspace");
  } catch (const std::exception& error) {
    return noted(BATCHEIG_OTHER_ERROR, error.what());
  }
}

const char* last_message() noexcept { return message; }

}  // namespace batcheig

using namespace batcheig;

batcheig_plan::batcheig_plan(const Task& task, const Route& route)
    : layout(layout_on(route.algorithm, task)),
      solver{algorithm_for(task, route.algorithm), task, std::max(1, route.threads), std::max(1, route.blas_threads)},
      fallback(route.fallback.empty() ? nullptr : algorithm_for(task, route.fallback)),
      follows_limit(route.follows_limit) {}

Index batcheig_plan::solve(const batcheig_array* inputs, int input_count, const batcheig_array* outputs,
                           int output_count, const batcheig_array* where) const {
  require_count(" inputs", inputs, input_count, layout.inputs.count);
  require_count(" outputs with the status", outputs, output_count, layout.outputs.count + 1);
  Views views(outputs[output_count - 1]);
  Operands batch;
  batch.count = views.count();
  views.output(outputs[output_count - 1], {"status", 'i', 1, 0, {}}, batch.status);
  for (int k = 0; k < input_count; ++k) views.input(inputs[k], layout.inputs.items[k], batch.inputs[k]);
  for (Array& output : batch.outputs) output.data = nullptr, output.dense_step = 0;  // or it would be prefetched
  for (int k = 0; k < output_count - 1; ++k) views.output(outputs[k], layout.outputs.items[k], batch.outputs[k]);
  batch.a = {&batch.inputs[0], 1, nullptr, bool(solver.task.upper)};
  batch.b = {input_count > 1 ? &batch.inputs[1] : nullptr, 1, nullptr, bool(solver.task.upper)};
  if (where && where->item_size != 1) throw std::invalid_argument("`where` must have item_size 1");
  Array mask;
  if (where) views.input(*where, {"where", 'b', 1, 0, {}}, mask);

  start_statuses(layout, batch, where ? &mask : nullptr);
  if (!batch.count || !has_entries(layout)) {
    for (Index index = 0; index < batch.count; ++index)
      if (*start_of(batch.status, index) == BATCHEIG_OK) fill_outputs(layout, batch, index, true);
    return 0;
  }
  Solver limited = solver;
  if (follows_limit) {
    limited.threads = std::min<int>(solver.threads, settings.thread_limit);
    limited.blas_threads = std::min<int>(solver.blas_threads, settings.thread_limit);
  }
  Workers workers;
  const Index failures = limited.solve(batch, workers);
  if (!failures || !fallback) return failures;
  workers.clear();
  limited.algorithm = fallback;
  return failures - second_try(limited, batch, views);
}
