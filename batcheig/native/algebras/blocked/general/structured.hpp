// `GeneralBlocked`, after a look for structure that saves work: real entries in a complex matrix, a Hermitian matrix,
// or separate blocks. The tests are exact, and end at once on a full matrix.
#pragma once

#include "algebras/blocked/entry.hpp"
#include "algebras/blocked/general/algebra.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
class GeneralStructured : public GeneralBlocked<S> {
  using Base = GeneralBlocked<S>;
  using T = Real<S>;
  using C = Complex<T>;
  using View = Scaled<S, int>;

 public:
  using Base::crew;

  GeneralStructured(const Crew& own = {}) { crew = own; }

  BATCHEIG_STAGE Outcome<T> eigenpairs(const Task& task, const View& a, bool may_scale, Eigensystem<T, int>& system,
                                       Arena& arena) {
    const ArenaScope scope(arena);
    const int n = a.n;
    if constexpr (is_complex<S>) {
      if (is_real(a)) {
        const Matrix<T> real_a = copy_of<T>(n, [&](int i, int j) { return a(i, j).re; }, arena);
        return GeneralStructured<T>(crew).eigenpairs(task, {real_a, 0, false}, may_scale, system, arena);
      }
    }
    if (is_hermitian(a)) {
      const bool vectors = task.left_vectors || task.right_vectors;
      Matrix<S> work = copy_of<S>(n, a, arena), z(n, vectors ? n : 0, arena);
      Vector<T> w(n, arena);
      if (!solve_hermitian(work, vectors, w, z, arena)) return {false, 1};
      for (int j = 0; j < n; ++j) system.w[j] = C(w[j]);
      for_sides(task, [&](auto side) {
        for_columns(n, crew, [&](int j) {
          for (int i = 0; i < n; ++i) (system.*side)(i, j) = C(z(i, j));
        });
      });
      return {!crew.interrupted(), 1};
    }

    Outcome<T> outcome{true, 1};
    const bool has_blocks =
        for_blocks_apart(a, outcome.converged, arena, [&](Matrix<S>& block, const int* rows, int first) {
          Eigensystem<T, int> part(task, block.n, arena);
          const Outcome<T> own = eigenpairs(task, {block, 0, false}, may_scale, part, arena);
          if (!own.converged) return false;
          outcome.spread = max(outcome.spread, own.spread);
          for (int j = 0; j < block.n; ++j) system.w[first + j] = part.w[j];
          for_sides(task, [&](auto side) { place(part.*side, system.*side, first, [&](int i) { return rows[i]; }); });
          return true;
        });
    return has_blocks ? outcome : Base::eigenpairs(task, a, may_scale, system, arena);
  }

  BATCHEIG_STAGE bool schur(Matrix<S>& a, Matrix<S>& z, Arena& arena) {
    const ArenaScope scope(arena);
    const int n = a.n;
    if constexpr (is_complex<S>) {
      if (is_real(a)) {
        Matrix<T> t = copy_of<T>(n, [&](int i, int j) { return a(i, j).re; }, arena), real_z(n, n, arena);
        return GeneralStructured<T>(crew).schur(t, real_z, arena) && Base::split_pairs(t, real_z, a, z);
      }
    }
    if (is_hermitian(a)) {
      Vector<T> w(n, arena);
      if (!solve_hermitian(a, true, w, z, arena)) return false;
      for (int j = 0; j < n; ++j)
        for (int i = 0; i < n; ++i) a(i, j) = i == j ? S(w[j]) : zero<S>();
      return true;
    }

    bool converged = true;
    Arena apart;  // for t, since a's blocks are read until the end
    Matrix<S> t(n, nullptr);
    const bool has_blocks = for_blocks_apart(a, converged, arena, [&](Matrix<S>& block, const int* rows, int first) {
      if (first == 0) t = Matrix<S>(n, n, apart);
      Matrix<S> part(block.n, block.n, arena);
      if (!schur(block, part, arena)) return false;
      place(block, t, first, [&](int i) { return first + i; });
      place(part, z, first, [&](int i) { return rows[i]; });
      return true;
    });
    if (!has_blocks) return Base::schur(a, z, arena);
    if (converged) __builtin_memcpy(a.data, t.data, n * a.stride * sizeof(S));
    return converged;
  }

 private:
  template <class Entries>
  static bool is_real(const Entries& a) {
    for (int j = 0; j < a.n; ++j)
      for (int i = 0; i < a.n; ++i)
        if (a(i, j).im != 0) return false;
    return true;
  }

  template <class Entries>
  static bool is_hermitian(const Entries& a) {
    for (int j = 0; j < a.n; ++j)
      for (int i = j; i < a.n; ++i)
        if (!is_zero(a(i, j) - conj(a(j, i)))) return false;
    return true;
  }

  template <class Number, class Entry>
  Matrix<Number> copy_of(int n, const Entry& entry, Arena& arena) const {
    Matrix<Number> copy(n, n, arena);
    for (int j = 0; j < n; ++j)
      for (int i = 0; i < n; ++i) copy(i, j) = entry(i, j);
    return copy;
  }

  bool solve_hermitian(Matrix<S>& a, bool vectors, Vector<T>& w, Matrix<S>& z, Arena& arena) const {
    Task task{};
    task.n = task.count = a.n, task.right_vectors = vectors, task.is_single = sizeof(T) == 4,
    task.is_complex = is_complex<S>;
    return blocked_eigenpairs(task, a.data, w.data, z.data, crew, arena);
  }

  template <class Visit>
  static void for_sides(const Task& task, Visit visit) {
    for (int left = !task.right_vectors; left <= int(task.left_vectors); ++left)
      visit(left ? &Eigensystem<T, int>::left : &Eigensystem<T, int>::right);
  }

  // Returns whether a has separate blocks. If so, calls solve(block, its rows, the rows before it) for each while that
  // returns true, which `converged` tells.
  template <class Entries, class Solve>
  bool for_blocks_apart(const Entries& a, bool& converged, Arena& arena, Solve solve) {
    const auto joins = [&](int i, int j) { return !is_zero(a(i, j)) || !is_zero(a(j, i)); };
    int row = 1;
    while (row < a.n && joins(row, row - 1)) ++row;
    if (row >= a.n) return false;
    const ArenaScope scope(arena);
    const Partition blocks(a.n, joins, arena);
    if (blocks.count() == 1) return false;
    for (int b = 0, first = 0; b < blocks.count() && converged; first += blocks.size(b++)) {
      const ArenaScope own(arena);
      const int* const rows = blocks.rows(b);
      Matrix<S> block = copy_of<S>(blocks.size(b), [&](int i, int j) { return a(rows[i], rows[j]); }, arena);
      converged = solve(block, rows, first);
    }
    return true;
  }

  // The columns of `whole` from `first` on become those of `part`, with its row i in row(i) and zeros elsewhere.
  template <class Number, class Row>
  static void place(const Matrix<Number>& part, Matrix<Number>& whole, int first, Row row) {
    __builtin_memset(static_cast<void*>(&whole(0, first)), 0, part.n * whole.stride * sizeof(Number));
    for (int j = 0; j < part.n; ++j)
      for (int i = 0; i < part.n; ++i) whole(row(i), first + j) = part(i, j);
  }
};

template <class S>
constexpr bool has_own_layout<GeneralStructured<S>> = true;

}  // namespace batcheig::BATCHEIG_TARGET
