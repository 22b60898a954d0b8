// Finds again the small eigenpairs of a graded matrix, given the large ones. With Z = [V X] and X the doubtful vectors,
// Xᴴ A X has the small eigenvalues, and rounding errors of its own size. So an ordinary solve of it gets its own
// largest ones right, and the rest are the next X. That is O(n²) for each doubtful vector.
//
// Before each solve X is rotated away from V, by E = W⁻¹ Vᴴ A X, until what it holds of the large rows does no harm. Z
// stays orthogonal throughout, so a matrix whose small eigenvalues are only noise loses nothing.
#pragma once

#include "algebras/blocked/general/products.hpp"

namespace batcheig::BATCHEIG_TARGET::dense {

template <class S>
class Refinement {
  using T = Real<S>;

 public:
  // From a's lower triangle. w and the rows' `size` fall in magnitude. An error of `loss`·eps in an eigenvalue is
  // allowed, and that must be less than √eps.
  Refinement(const Matrix<S>& a, const T* size, T loss, T* w, Panel<S> z, const Crew& crew, Arena& arena)
      : n_(a.n),
        size_(size),
        loss_(loss),
        w_(w),
        a_(Panel<S>::zeros(n_, n_, arena)),
        z_(z),
        crew_(crew),
        arena_(arena),
        multiply_(n_, crew, arena) {
    fill(a_, n_, [&](int i, int j) { return i >= j ? a(i, j) : conj(a(j, i)); }, crew);
  }

  // The first `known` pairs are right. solve(b, w, y) finds all pairs of b's lower triangle, the largest in magnitude
  // first. False if that fails, or on an interruption.
  template <class Solve>
  BATCHEIG_STAGE bool run(int known, Solve solve) {
    for (;;) {
      const ArenaScope scope(arena_);
      const int m = n_ - known;
      const Panel<S> x = z_.from(0, known), rows = Panel<S>::zeros(m, n_, arena_),
                     columns = Panel<S>::zeros(n_, m, arena_);
      project(known, rows, columns);
      Matrix<S> b(m, m, arena_), y(m, m, arena_);
      for (int j = 0; j < m; ++j)
        for (int i = j; i < m; ++i) b(i, j) = i == j ? S(real(rows(j, known + j))) : rows(i, known + j);
      Vector<T> values(w_ + known);
      if (crew_.interrupted() || !solve(b, values, y)) return false;
      fill(rows, m, y, crew_);
      multiply_(Update::assign, columns, x, rows, n_, m, m);
      copy(columns, x, n_, m);

      const T trusted = abs(w_[known]) / loss_;
      if (trusted <= max(abs(w_[n_ - 1]), size_[n_ - 1])) return !crew_.interrupted();
      while (abs(w_[known]) >= trusted) ++known;
    }
  }

 private:
  // Leaves Xᴴ A X in the last columns of `rows`.
  void project(int known, Panel<S> rows, Panel<S> columns) {
    const ArenaScope scope(arena_);
    const int m = n_ - known;
    const Panel<S> x = z_.from(0, known), images = Panel<S>::zeros(m, n_, arena_);
    for (T before = Limits<T>::huge;;) {
      copy_adjoint(x, rows, n_, m);
      multiply_(Update::assign, images, rows, a_, m, n_, n_);
      // What X holds of the large rows grows with the root of their range.
      const int first = size_[0] / (2048 * loss_) <= size_[n_ - 1] ? known : 0;
      multiply_(Update::assign, rows.from(0, first), images, z_.from(0, first), m, n_ - first, n_);
      if (first || crew_.interrupted()) return;
      const T harm = find_angles(known, rows);
      if (!(harm > 16 * loss_ * Limits<T>::eps && harm < before / 4)) return;
      before = harm;
      // Three shears are a rotation, but for the cubes of its angles.
      for (int j = 0; j < m; ++j)
        for (int i = 0; i < known; ++i) columns.set(i, j, conj(rows(j, i)) * T(0.5));
      multiply_(Update::subtract, x, z_, columns, n_, m, known);
      multiply_(Update::add, z_, x, rows, n_, known, m);
      multiply_(Update::subtract, x, z_, columns, n_, m, known);
    }
  }

  // Replaces Xᴴ A V by Eᴴ, without the angles whose cubes would cost Z its orthogonality. Returns the largest of the
  // entries that stay, over the geometric mean of its two eigenvalues.
  T find_angles(int known, Panel<S> rows) const {
    const ArenaScope scope(arena_);
    const int m = n_ - known;
    const T budget = 64 * Limits<T>::eps;  // for the squares of one vector's angles
    T *const squares = take_zeros<T>(arena_, m), *const root = take<T>(arena_, m), harm = 0;
    for (int j = 0; j < m; ++j) root[j] = sqrt(max(max(size_[known + j], size_[known] / loss_), Limits<T>::tiny));
    for (int i = 0; i < known; ++i) {
      const T inverse = 1 / signed_like(max(abs(w_[i]), Limits<T>::tiny), w_[i]), own_root = sqrt(abs(w_[i]));
      for (int j = 0; j < m; ++j) {
        const S angle = rows(j, i) * inverse;
        const bool fits = squares[j] + abs2(angle) <= budget;
        rows.set(j, i, fits ? angle : zero<S>());
        if (fits) squares[j] += abs2(angle), harm = max(harm, abs1(angle) * own_root / root[j]);
      }
    }
    return harm;
  }

  const int n_;
  const T* const size_;
  const T loss_;
  T* const w_;
  const Panel<S> a_, z_;
  const Crew& crew_;
  Arena& arena_;
  const Multiplier<S> multiply_;
};

}  // namespace batcheig::BATCHEIG_TARGET::dense
