// The principal root of a complex triangular matrix (Björck and Hammarling, 1983), and the triangular equations behind
// it. They are halved until the blocks are small, so that most of the work is products (Deadman, Higham and Ralha,
// 2013).
#pragma once

#include "pipelines/functions/jet.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class V>
BATCHEIG_INLINE V modulus(const Complex<V>& x) {
  const V scale = unit_scale(max(largest_part(x), V(Limits<V>::tiny)));
  return sqrt(abs2(x * scale)) * inverse_binade(scale);
}

// On the negative axis it has a positive imaginary part.
template <class V>
BATCHEIG_INLINE Complex<V> principal_root(const Complex<V>& x) {
  const V major = sqrt((modulus(x) + abs(x.re)) * V(0.5));
  const V minor = select(major == V(0), V(0), abs(x.im) / (major + major));
  const Mask<V> is_left = x.re < V(0);
  return {select(is_left, minor, major), signed_like(select(is_left, major, minor), x.im)};
}

// A singular matrix's root would divide one rounding error by another. So an entry is zero where its numerator is
// - an error of its two eigenvalues, and larger than they are;
// - an error of its row or column, and the entry's square would be more than an error of the matrix; or
// - an error of the matrix, and the entry would be above `largest_entry`.
template <class V>
struct RootTolerances {
  V *of_eigenvalue, *of_line;
  V of_matrix, root_of_matrix, largest_entry;
  V dropped_squares = V(0);  // their sum, in units of the square of `of_matrix`

  // Up to this, eigenvalue j may be zero.
  V of_zero(int j) const { return max(of_eigenvalue[j], of_line[j]); }

  BATCHEIG_INLINE Mask<V> drops(const Complex<V>& numerator, const Matrix<Complex<V>>& u, int i, int j) {
    const V size = abs1(numerator);
    if (!any(size <= of_matrix)) return Mask<V>(false);
    const V roots = abs1(u(i, i)) + abs1(u(j, j)), eigenvalues = abs2(u(i, i)) + abs2(u(j, j));
    const Mask<V> dropped = ((size <= max(of_eigenvalue[i], of_eigenvalue[j])) & (size >= eigenvalues * V(8))) |
                            ((size <= max(of_line[i], of_line[j])) & (size >= roots * root_of_matrix)) |
                            ((size <= of_matrix) & (size >= roots * largest_entry));
    const Mask<V> is_lost = dropped & (size > V(0));
    if (!any(is_lost)) return dropped;
    distrust(i, is_lost), distrust(j, is_lost);
    const V share = select(is_lost, size / of_matrix, V(0));
    dropped_squares = mul_add(share, share, dropped_squares);
    return dropped;
  }

  // For a row and column that have taken on errors from elsewhere.
  BATCHEIG_INLINE void distrust(int j, const Mask<V>& chosen) { of_line[j] = select(chosen, of_matrix, of_line[j]); }

  void exchange_with_next(int k, const Mask<V>& chosen) {
    V* const lists[] = {of_eigenvalue + k, of_line + k};
    for (V* const x : lists) {
      const V upper = x[0], lower = x[1];
      x[0] = select(chosen, lower, upper), x[1] = select(chosen, upper, lower);
    }
  }
};

template <class V, class Algebra>
class Triangular {
  using C = Complex<V>;

 public:
  // The two-sided equations need the `squares` of the root's diagonal.
  Triangular(Algebra& algebra, Matrix<C>& u, const C* squares = nullptr, RootTolerances<V>* tolerances = nullptr)
      : algebra_(algebra), u_(u), squares_(squares), tolerances_(tolerances) {}

  // Replaces u by its root. Where there is none, it is not finite.
  void take_root() { take_root({0, u_.n}); }

  // Solves u x + x u = c, where x replaces c.
  void solve_sylvester(Matrix<C>& x) { solve(x, {0, u_.n}, {0, u_.n}, true); }

  // Solves u x = c for a triangular c, which x replaces.
  void divide_triangle(Matrix<C>& x) {
    for (int j = 0; j < u_.n; j += Algebra::slab) {
      const int end = smaller(j + Algebra::slab, u_.n);
      solve(x, {0, end}, {j, end}, false);
    }
  }

 private:
  static constexpr int leaf = 8;

  static int middle_of(Range range) { return range.begin + groups_of(leaf, range.size()) / 2 * leaf; }

  BATCHEIG_STAGE void take_root(Range block) {
    if (block.size() > leaf) {
      const Range upper{block.begin, middle_of(block)}, lower{upper.end, block.end};
      take_root(upper), take_root(lower);
      return solve(u_, upper, lower, true);
    }
    for (int j = block.begin; j < block.end; ++j) {
      u_(j, j) = principal_root(u_(j, j));
      substitute(u_, {block.begin, j}, {j, j + 1}, true);
    }
  }

  // For a block of x, with the diagonal blocks of u on its left and, if `two_sided`, on its right.
  BATCHEIG_STAGE void solve(Matrix<C>& x, Range rows, Range columns, bool two_sided) {
    if (rows.size() > leaf && (!two_sided || rows.size() >= columns.size())) {
      const Range upper{rows.begin, middle_of(rows)}, lower{upper.end, rows.end};
      if (upper.size() > 4 * leaf && algebra_.interrupted()) return;
      solve(x, lower, columns, two_sided);
      algebra_.multiply(Update::subtract, x, u_, x, upper, columns, lower);
      solve(x, upper, columns, two_sided);
    } else if (two_sided && columns.size() > leaf) {
      const Range left{columns.begin, middle_of(columns)}, right{left.end, columns.end};
      solve(x, rows, left, true);
      algebra_.multiply(Update::subtract, x, x, u_, rows, right, left);
      solve(x, rows, right, true);
    } else {
      substitute(x, rows, columns, two_sided);
    }
  }

  BATCHEIG_STAGE void substitute(Matrix<C>& x, Range rows, Range columns, bool two_sided) const {
    for (int j = columns.begin; j < columns.end; ++j) {
      for (int i = two_sided ? rows.end - 1 : smaller(rows.end - 1, j); i >= rows.begin; --i) {
        C numerator = x(i, j);
        for (int k = columns.begin; two_sided && k < j; ++k) numerator = mul_sub(x(i, k), u_(k, j), numerator);
        for (int k = rows.end - 1; k > i; --k) numerator = mul_sub(u_(i, k), x(k, j), numerator);
        const C pivot = two_sided ? sum_of_roots(i, j) : u_(i, i);
        x(i, j) = divide(numerator, pivot);
        if (tolerances_) x(i, j) = select(tolerances_->drops(numerator, u_, i, j), zero<C>(), x(i, j));
      }
    }
  }

  // Those of two eigenvalues that face each other across the negative axis cancel.
  BATCHEIG_INLINE C sum_of_roots(int i, int j) const {
    const C sum = u_(i, i) + u_(j, j);
    const Mask<V> cancels = abs1(sum) * V(16) < abs(u_(j, j).im);
    if (__builtin_expect(!any(cancels), 1)) return sum;
    return select(cancels, divide(squares_[i] - squares_[j], u_(i, i) - u_(j, j)), sum);
  }

  Algebra& algebra_;
  Matrix<C>& u_;
  const C* const squares_;
  RootTolerances<V>* const tolerances_;
};

// The change of X = √T solves X dX + dX X = dT.
template <class V, class Algebra>
void take_root(Algebra& algebra, Jet<Complex<V>>& t, Arena& arena, RootTolerances<V>* tolerances = nullptr) {
  const ArenaScope scope(arena);
  Vector<Complex<V>> squares(t.value.n, arena);
  for (int j = 0; j < t.value.n; ++j) squares[j] = t.value(j, j);
  Triangular<V, Algebra>(algebra, t.value, squares.data, tolerances).take_root();
  if (t.has_change) Triangular<V, Algebra>(algebra, t.value, squares.data).solve_sylvester(t.change);
}

}  // namespace batcheig::BATCHEIG_TARGET
