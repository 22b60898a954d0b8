// Structure in a Hermitian matrix, by exact tests on its lower triangle. Each ends at once on a full matrix.
#pragma once

#include "algebras/blocked/columns.hpp"
#include "pipelines/steps/partition.hpp"
#include "pipelines/steps/selection.hpp"
#include "simd/scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class T>
bool is_real(const Matrix<Complex<T>>& a) {
  for (int j = 0; j + 1 < a.n; ++j)
    if (a(j + 1, j).im != 0 || largest_magnitude<T>(a.n - j, [&](int i) { return a(j + i, j).im; }) > 0) return false;
  return true;
}

// How far the entries reach below the diagonal, or n if that is beyond `most`.
template <class S>
int bandwidth(const Matrix<S>& a, int most) {
  int width = 0;
  for (int j = 0; j + width + 1 < a.n; ++j) {
    if (is_zero(a(a.n - 1, j)) && largest_part(a.n - 1 - j - width, &a(j + width + 1, j)) == 0) continue;
    for (width = a.n - 1 - j; is_zero(a(j + width, j));) --width;
    if (width > most) return a.n;
  }
  return width;
}

// Whether each row is coupled to the next, so that there are no separate blocks.
template <class S>
bool is_unreduced(const Matrix<S>& a) {
  for (int i = 1; i < a.n; ++i)
    if (is_zero(a(i, i - 1))) return false;
  return true;
}

// The task for all pairs of a matrix of another size, in ascending order.
inline Task task_for_all(Task task, int n) {
  task.n = task.count = n, task.first = 0, task.order = BATCHEIG_ASCENDING;
  return task;
}

// Calls solve(task, block, w, z) for each block, and gathers the task's selection.
template <class S, class Solve>
bool solve_blocks_apart(const Task& task, const Matrix<S>& a, const Partition& blocks, Vector<Real<S>>& w, Matrix<S>& z,
                        const Crew& crew, Arena& arena, Solve solve) {
  using T = Real<S>;
  struct Column {
    const S* entries;
    int block;
  };
  const int n = a.n;
  long long total = 0;
  for (int b = 0; task.right_vectors && b < blocks.count(); ++b)
    total += Matrix<S>::padded(blocks.size(b)) * blocks.size(b);
  S* next = take<S>(arena, total);
  Column* const columns = take<Column>(arena, n);
  for (int b = 0, done = 0; b < blocks.count(); done += blocks.size(b++)) {
    const ArenaScope scope(arena);
    const int size = blocks.size(b), *const rows = blocks.rows(b);
    Matrix<S> block(size, size, arena), vectors(size, next);
    Vector<T> values(w.data + done);
    for (int j = 0; j < size; ++j)
      for (int i = j; i < size; ++i) block(i, j) = a(rows[i], rows[j]);
    if (!solve(task_for_all(task, size), block, values, vectors)) return false;
    for (int j = 0; task.right_vectors && j < size; ++j, next += vectors.stride) columns[done + j] = {next, b};
  }

  Vector<T> position(n, arena);
  sort_ascending(n, w.data, position.data);
  select_and_order(task.first, task.count, task.order, w.data, position.data);
  for_columns(task.right_vectors ? task.count : 0, crew, [&](int j) {
    const Column column = columns[int(position[j])];
    __builtin_memset(static_cast<void*>(&z(0, j)), 0, n * sizeof(S));
    for (int i = 0; i < blocks.size(column.block); ++i) z(blocks.rows(column.block)[i], j) = column.entries[i];
  });
  return !crew.interrupted();
}

}  // namespace batcheig::BATCHEIG_TARGET
