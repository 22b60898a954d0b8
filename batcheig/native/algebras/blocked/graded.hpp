// Every eigenvalue of a graded Hermitian matrix to relative accuracy, by the steps of an ordinary solve:
//
//   1. The rows are sorted by size, and reduced from the large end. A tridiagonal matrix stays as it is.
//   2. Divide and conquer takes its tolerances from the rows.
//   3. The eigenvalues that the reduction may have lost all the same are told by sensitivity.hpp, and found again by
//      refinement.hpp. On an even slope there are none.
#pragma once

#include "algebras/blocked/refinement.hpp"
#include "algebras/blocked/sensitivity.hpp"
#include "algebras/blocked/tridiagonal.hpp"
#include "algebras/blocked/tridiagonal_form.hpp"
#include "pipelines/steps/grading.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Exponents. The first two steps form squares, and so see the largest entry at `top` and no row as smaller than
// `bottom`. Refinement forms none, and has the matrix at `highest`.
template <class T>
struct GradedRange {
  static constexpr int top = sizeof(T) == 4 ? 36 : 300, bottom = sizeof(T) == 4 ? -20 : -200;
  static constexpr int highest = Limits<T>::bias - 20;
};

template <class S>
class GradedSolver {
  using T = Real<S>;
  using Range = GradedRange<T>;

 public:
  // From a's lower triangle, which is scaled no higher than `Range::highest`.
  BATCHEIG_STAGE GradedSolver(const Matrix<S>& a, const Crew& crew, Arena& arena)
      : n_(a.n),
        a_(a),
        crew_(crew),
        arena_(arena),
        row_(take<int>(arena, n_)),
        sorted_size_(take<T>(arena, n_)),
        size_(take<T>(arena, n_)),
        position_(take<T>(arena, n_)),
        by_magnitude_(take<int>(arena, n_)),
        loss_(n_ <= largest_jacobi_size ? 128
              : sizeof(T) == 4          ? 0x1p11
                                        : 0x1p24) {
    find_hermitian_row_sizes(a, size_, arena);
    for (int i = 0; i < n_; ++i) sorted_size_[i] = -size_[i];
    sort_ascending(n_, sorted_size_, position_);
    const bool stays = bandwidth(a, 1) <= 1;
    for (int i = 0; i < n_; ++i) sorted_size_[i] = -sorted_size_[i], row_[i] = stays ? i : int(position_[i]);
    scale_ = power_of_two(clamp_exponent(T(Range::top) - exponent_of(sorted_size_[0])));
  }

  // The task's selection in w and, if it wants vectors, z. `solve_ordinary` is the `solve` of refinement.hpp. True if
  // it converged.
  template <class Solve>
  bool solve(const Task& task, T* w, Matrix<S>& z, Solve solve_ordinary) {
    const bool wants_all = task.right_vectors && task.count == n_;
    Matrix<S> vectors = z;
    int known = n_;
    {
      const ArenaScope scope(arena_);
      Matrix<S> sorted = sorted_copy();
      const auto finish = [&](TridiagonalForm<S>& form) BATCHEIG_STAGE {
        if (!find_sizes(form))
          return solve_form(task, form, false, w, z) && restore(form, task.right_vectors ? task.count : 0, z);
        if (!wants_all) {
          Task values = task_for_all(task, n_);
          values.right_vectors = false;
          if (!solve_form(values, form, true, w, z)) return false;
          if (!selects_any(task, known_pairs(form, w))) return solve_selection(task, form, w, z);
          vectors = Matrix<S>(n_, n_, spare_);
        }
        Task all = task_for_all(task, n_);
        all.right_vectors = true;
        if (!solve_form(all, form, true, w, vectors)) return false;
        known = known_pairs(form, w);
        if (known == n_) select_and_order(task.first, task.count, task.order, w, position_);
        return restore(form, known == n_ ? task.right_vectors * task.count : n_, known == n_ ? z : vectors);
      };
      if (!with_tridiagonal_form(sorted, n_, true, crew_, arena_, finish)) return false;
    }
    for (int j = 0; j < (known == n_ ? task.count : n_); ++j) w[j] /= scale_;
    return known == n_ || refine(task, known, w, vectors, z, solve_ordinary);
  }

 private:
  Matrix<S> sorted_copy() const {
    Matrix<S> sorted(n_, n_, arena_);
    for_columns(n_, crew_, [&](int j) {
      for (int i = j, q = row_[j]; i < n_; ++i)
        sorted(i, j) = (row_[i] >= q ? a_(row_[i], q) : conj(a_(q, row_[i]))) * scale_;
    });
    return sorted;
  }

  // Whether the eigenvalue of this rank is far below its row, although that is large. Then A is singular but for
  // rounding, and no solver can keep its small eigenvalues.
  bool shows_singular(int rank, T value) const {
    return sorted_size_[rank] * loss_ > sorted_size_[0] &&
           abs(value) < sorted_size_[rank] * scale_ * (16 * n_ * Limits<T>::eps);
  }

  // Of T's rows, as in grading.hpp, and then as large as the errors that the reduction has left in them. Returns false
  // if T shows that A is singular.
  bool find_sizes(const TridiagonalForm<S>& form) {
    const T least = max(sorted_size_[n_ - 1] * scale_, power_of_two(T(Range::bottom)));
    const auto share = [&](int k, int other) {
      return share_of_size(abs(form.e[k]), 1 / max(abs(form.d[other]), Limits<T>::tiny));
    };
    for (int i = n_ - 1; i >= 0; --i) {
      size_[i] = max(max(abs(form.d[i]), least), i > 0 ? share(i - 1, i - 1) : 0);
      if (i + 1 < n_) size_[i] = max(size_[i], max(share(i, i + 1), form.one_stage ? size_[i + 1] : 0));
    }
    for (int i = 0; form.one_stage && i < n_; ++i)
      if (shows_singular(i, size_[i])) return false;
    if (form.one_stage) add_spread_errors(n_, *form.one_stage, size_, position_);
    return true;
  }

  // Leaves T as it is, and destroys the task's columns of z. Where relative tolerances take the secular equation out of
  // range, the ordinary ones serve, and the sizes say so.
  BATCHEIG_STAGE bool solve_form(const Task& task, TridiagonalForm<S>& form, bool relative, T* w, Matrix<S>& z) {
    const ArenaScope scope(arena_);
    Vector<T> d(n_, arena_), e(n_, arena_);
    const T unit = relative ? 1 : power_of_two(T(-Range::top));
    for (int i = 0; i < n_; ++i) d[i] = form.d[i] * unit, e[i] = i + 1 < n_ ? form.e[i] * unit : 0;
    if (solve_tridiagonal(task, d.data, e.data, relative ? size_ : nullptr, w, position_, form.y, z.data,
                          z.stride * task.count, crew_, arena_)) {
      for (int j = 0; j < task.count; ++j) w[j] /= unit;
      return true;
    }
    if (!relative || crew_.interrupted()) return false;
    const T largest = largest_part(n_, size_);
    for (int i = 0; i < n_; ++i) size_[i] = largest;
    return solve_form(task, form, false, w, z);
  }

  // w has all eigenvalues, and those that are selected are right. Large ones need no relative tolerances.
  bool solve_selection(const Task& task, TridiagonalForm<S>& form, T* w, Matrix<S>& z) {
    select_and_order(task.first, task.count, task.order, w, position_);
    if (!task.right_vectors) return true;
    bool relative = false;
    for (int j = 0; j < task.count; ++j) relative |= abs(w[j]) * 64 < power_of_two(T(Range::top));
    return solve_form(task, form, relative, w, z) && restore(form, task.count, z);
  }

  // Whether the task wants any eigenvalue from this rank on.
  bool selects_any(const Task& task, int rank) const {
    while (rank < n_ && (by_magnitude_[rank] < task.first || by_magnitude_[rank] >= task.first + task.count)) ++rank;
    return rank < n_;
  }

  // Ranks the ascending w by falling magnitude, and returns how many come before the first that is doubtful. One that
  // is far below the row of its rank is noise in A already, and is held to that row's size.
  BATCHEIG_STAGE int known_pairs(const TridiagonalForm<S>& form, const T* w) {
    const ArenaScope scope(arena_);
    Suspect<T>* const suspects = take<Suspect<T>>(arena_, n_);
    int *const ranks = take<int>(arena_, n_), found = 0;
    bool is_singular = false;
    const T safe = largest_part(n_, size_) / loss_;
    for (int rank = 0, low = 0, high = n_ - 1; rank < n_; ++rank) {
      const int j = by_magnitude_[rank] = abs(w[low]) > abs(w[high]) ? low++ : high--;
      const T level = max(abs(w[j]), sorted_size_[rank] * scale_);
      is_singular |= shows_singular(rank, w[j]);
      if (level >= safe || is_singular) continue;
      ranks[found] = rank, suspects[found++] = {j, w[j] + level * (probe_multiple * Limits<T>::eps * loss_)};
    }
    const int sensitive = first_sensitive(n_, form.d, form.e, size_, suspects, found);
    return sensitive < found ? ranks[sensitive] : n_;
  }

  // With the rows in A's order.
  BATCHEIG_STAGE bool restore(TridiagonalForm<S>& form, int count, Matrix<S>& z) {
    if (!form.restore(position_, count, z, crew_, arena_)) return false;
    Matrix<S> sorted(n_, form.y.data);
    for_columns(count, crew_, [&](int j) {
      __builtin_memcpy(&sorted(0, j), &z(0, j), n_ * sizeof(S));
      for (int i = 0; i < n_; ++i) z(row_[i], j) = sorted(i, j);
    });
    return !crew_.interrupted();
  }

  template <class Solve>
  BATCHEIG_STAGE bool refine(const Task& task, int known, T* w, const Matrix<S>& vectors, Matrix<S>& z,
                             Solve solve_ordinary) {
    const dense::Panel<S> ranked = dense::Panel<S>::zeros(n_, n_, arena_);
    dense::fill(ranked, n_, [&](int i, int j) { return vectors(i, by_magnitude_[j]); }, crew_);
    for (int j = 0; j < n_; ++j) size_[j] = w[by_magnitude_[j]];
    if (!dense::Refinement<S>(a_, sorted_size_, loss_, size_, ranked, crew_, arena_).run(known, solve_ordinary))
      return false;
    for (int j = 0; j < n_; ++j) w[j] = size_[j];
    sort_ascending(n_, w, position_);
    select_and_order(task.first, task.count, task.order, w, position_);
    for_columns(task.right_vectors ? task.count : 0, crew_, [&](int j) {
      for (int i = 0, from = int(position_[j]); i < n_; ++i) z(i, j) = ranked(i, from);
    });
    return !crew_.interrupted();
  }

  const int n_;
  const Matrix<S>& a_;
  const Crew& crew_;
  Arena& arena_;
  Arena spare_;           // for the vectors that only the refinement wants
  int* const row_;        // of A, for each row of T
  T* const sorted_size_;  // of A's rows, falling
  T *const size_, *const position_;
  int* const by_magnitude_;
  const T loss_;  // the error that an eigenvalue may have, in units of eps
  T scale_;       // from A to T
};

}  // namespace batcheig::BATCHEIG_TARGET
