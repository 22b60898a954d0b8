// Makes the eigenvalues of a triangular matrix that are zero within rounding adjacent, by exchanging neighbours as
// LAPACK's xTREXC does. The entry of a root between two of them is 0 / 0. In a block of their own it is zero. Across
// another eigenvalue it is not, and zero would give a root that is not the principal one.
#pragma once

#include "pipelines/functions/square_root.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class V, class Algebra>
class ZeroBlock {
  using C = Complex<V>;

 public:
  // An eigenvalue or entry up to `noise` may be a rounding error.
  ZeroBlock(Algebra& algebra, int n, const V& noise)
      : algebra_(algebra), n_(n), noise_(noise), rotations_(n, nullptr) {}

  BATCHEIG_STAGE void gather(Jet<C>& t, RootTolerances<V>& tolerances, Arena& arena) {
    Mask<V> has_zero(false);
    V last(-1);
    for (int j = 0; j < n_; ++j) {
      has_zero = has_zero | (abs1(t.value(j, j)) <= tolerances.of_zero(j));
      last = select(is_small(t.value, j), V(j), last);
    }
    if (!any(has_zero)) return;

    // Each other eigenvalue moves up past the block so far, which starts at `first`.
    V first = select(has_zero, first_coupled(t.value), V(n_));
    for (int j = 1; j < n_; ++j) {
      const Mask<V> moves = (first < V(j)) & (V(j) < last) & !is_small(t.value, j);
      if (!any(moves) || algebra_.interrupted()) continue;
      if (!has_moved()) start_record(arena);
      for (int k = j - 1; any(moves & (first <= V(k))); --k, ++passed_[j]) {
        const Mask<V> chosen = moves & (first <= V(k));
        tolerances.distrust(k, chosen & (abs1(t.value(k, k + 1)) > noise_));
        exchange_with_next(t, k, chosen, rotations_(k, j), rotations_(j, k));
        tolerances.exchange_with_next(k, chosen);
      }
      first = select(moves, first + V(1), first);
    }
  }

  bool has_moved() const { return passed_; }

  // Takes x back to the basis that t had. What the root drops as rounding then spreads below the diagonal.
  BATCHEIG_STAGE void scatter(Matrix<C>& x) const {
    for (int j = n_ - 1; has_moved() && j > 0; --j)
      for (int k = j - passed_[j]; k < j && !algebra_.interrupted(); ++k)
        rotate(x, k, conj(rotations_(k, j)), -rotations_(j, k), 0, n_);
  }

 private:
  void start_record(Arena& arena) {
    rotations_ = Matrix<C>(n_, n_, arena), passed_ = take<int>(arena, n_);
    for (int j = 0; j < n_; ++j) passed_[j] = 0;
  }

  Mask<V> is_small(const Matrix<C>& t, int j) const { return abs1(t(j, j)) <= noise_; }

  // The first small eigenvalue with more than noise in its row. Those above it, such as padding, can stay.
  V first_coupled(const Matrix<C>& t) const {
    V first(n_);
    for (int i = 0; i < n_; ++i) {
      const Mask<V> is_candidate = is_small(t, i) & (first == V(n_));
      for (int j = i + 1; j < n_ && any(is_candidate); ++j)
        first = select(is_candidate & (abs1(t(i, j)) > noise_), V(i), first);
    }
    return first;
  }

  // (p, q) becomes the unit eigenvector of the lower eigenvalue in the two rows, or (1, 0) in the lanes not chosen.
  void exchange_with_next(Jet<C>& t, int k, const Mask<V>& chosen, C& p, C& q) const {
    Matrix<C>& u = t.value;
    const C upper = u(k, k), lower = u(k + 1, k + 1), gap = lower - upper;
    const V unit = unit_scale(max(max(largest_part(u(k, k + 1)), largest_part(gap)), V(Limits<V>::tiny)));
    p = select(chosen, u(k, k + 1) * unit, one<C>()), q = select(chosen, gap * unit, zero<C>());
    const V inverse = V(1) / sqrt(abs2(p) + abs2(q));
    p = p * inverse, q = q * inverse;
    rotate(u, k, p, q, k, k + 2);
    u(k, k) = select(chosen, lower, upper), u(k + 1, k + 1) = select(chosen, upper, lower), u(k + 1, k) = zero<C>();
    if (t.has_change) rotate(t.change, k, p, q, 0, n_);
  }

  // x ← Qᴴ x Q, with Q = [[p, -q̄], [q, p̄]] in rows k and k + 1.
  BATCHEIG_STAGE void rotate(Matrix<C>& x, int k, const C p, const C q, int first_column, int rows) const {
    const auto turn = [](const C& c, const C& s, C& first, C& second) BATCHEIG_INLINE_LAMBDA {
      const C u = first, v = second;
      first = mul_add(s, v, c * u), second = conj_mul_sub(s, u, conj(c) * v);
    };
    for (int j = first_column; j < n_; ++j) turn(conj(p), conj(q), x(k, j), x(k + 1, j));
    for (int i = 0; i < rows; ++i) turn(p, q, x(i, k), x(i, k + 1));
  }

  Algebra& algebra_;
  const int n_;
  const V noise_;
  Matrix<C> rotations_;    // p at (k, j) and q at (j, k), for eigenvalue j's step up to row k
  int* passed_ = nullptr;  // how many steps eigenvalue j took, in the lane that took the most
};

}  // namespace batcheig::BATCHEIG_TARGET
