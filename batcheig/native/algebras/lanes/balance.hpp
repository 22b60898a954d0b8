// Balancing (Parlett and Reinsch, 1969), with the 2-norms that James, Langou and Lowery (2014) recommend: a
// permutation that isolates the eigenvalues that can be read off, then an exact diagonal similarity that makes each
// row about as long as its column. Squares of the entries must not overflow.
#pragma once

#include "simd/storage.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class V, class Size>
class Balancing {
 public:
  BATCHEIG_INLINE Balancing(Size n, Arena& arena) : partner_(n, arena), scale_(n, arena), low_(0), high_(n - 1) {}

  // Only the lanes in `may_scale` are scaled.
  template <class S>
  BATCHEIG_STAGE void apply(Matrix<S, Size>& a, const Mask<V>& may_scale) {
    permuted_ = any(has_broken_cycle(a)) && any(has_isolated_eigenvalue(a));
    if (permuted_)
      for (int l = 0; l < width<V>; ++l) isolate(a, l);
    for (int i = 0; i < a.n; ++i) scale_[i] = V(1);
    for (int pass = 0; pass < pass_limit; ++pass) {
      bool changed = false;
      for (int i = 0; i < a.n; ++i) changed |= equalize(a, i, may_scale & (low_ <= V(i)) & (V(i) <= high_));
      if (!changed) break;
    }
  }

  // The largest scale factor over the smallest.
  BATCHEIG_INLINE V spread(Size n) const {
    V largest = scale_[0], smallest = scale_[0];
    for (int i = 1; i < n; ++i) {
      largest = max(largest, scale_[i]);
      smallest = min(smallest, scale_[i]);
    }
    return largest / smallest;
  }

  // From the balanced matrix's eigenvectors to the original's.
  BATCHEIG_INLINE void undo(Matrix<Complex<V>, Size>& x, bool left) const {
    for (int j = 0; j < x.n; ++j)
      for (int i = 0; i < x.n; ++i) x(i, j) = x(i, j) * (left ? inverse_binade(scale_[i]) : scale_[i]);
    undo_permutation(x);
  }

  template <class S>
  BATCHEIG_INLINE void undo_permutation(Matrix<S, Size>& x) const {
    for (int l = 0; permuted_ && l < width<V>; ++l) {
      for (int i = int(lane(low_, l)) - 1; i >= 0; --i) swap_rows(x, i, int(lane(partner_[i], l)), l);
      for (int i = int(lane(high_, l)) + 1; i < x.n; ++i) swap_rows(x, i, int(lane(partner_[i], l)), l);
    }
  }

 private:
  static constexpr int pass_limit = 100;

  // Nothing is isolated if each row is linked to the one before, in a ring.
  template <class S>
  static BATCHEIG_INLINE Mask<V> has_broken_cycle(const Matrix<S, Size>& a) {
    V weakest = abs1(a(0, a.n - 1));
    for (int i = 1; i < a.n; ++i) weakest = min(weakest, abs1(a(i, i - 1)));
    return weakest == V(0);
  }

  template <class S>
  static BATCHEIG_STAGE Mask<V> has_isolated_eigenvalue(const Matrix<S, Size>& a) {
    Mask<V> found(false);
    for (int i = 0; i < a.n; ++i) {
      V row(0), column(0);
      for (int k = 0; k < a.n; ++k) {
        if (k == i) continue;
        row = max(row, abs1(a(i, k)));
        column = max(column, abs1(a(k, i)));
      }
      found = found | (min(row, column) == V(0));
    }
    return found;
  }

  template <class S>
  static BATCHEIG_STAGE void swap_rows(Matrix<S, Size>& a, int i, int k, int l) {
    for (int j = 0; j < a.n; ++j) swap_lane(a(i, j), a(k, j), l);
  }

  // In lane l, pushes rows that are zero off the diagonal to the bottom, then such columns to the left.
  template <class S>
  BATCHEIG_STAGE void isolate(Matrix<S, Size>& a, int l) {
    int low = 0, high = a.n - 1;
    const auto is_isolated = [&](int i, bool by_row) {
      for (int k = low; k <= high; ++k)
        if (k != i && !is_zero_in_lane(by_row ? a(i, k) : a(k, i), l)) return false;
      return true;
    };
    const auto move = [&](int from, int to) {
      lane(partner_[to], l) = Element<V>(from);
      swap_rows(a, from, to, l);
      for (int i = 0; i < a.n; ++i) swap_lane(a(i, from), a(i, to), l);
    };
    for (int before = -1; before != high;) {
      before = high;
      for (int i = high; i >= 0 && high > 0; --i)
        if (is_isolated(i, true)) move(i, high--);
    }
    for (int before = -1; before != low;) {
      before = low;
      for (int j = low; j <= high && low < high; ++j)
        if (is_isolated(j, false)) move(j, low++);
    }
    lane(low_, l) = Element<V>(low);
    lane(high_, l) = Element<V>(high);
  }

  // Scales column i up and row i down, or the reverse, where that shortens them. The norms span the whole matrix, so
  // that no entry beside an isolated eigenvalue can grow and swamp the rest.
  template <class S>
  BATCHEIG_INLINE bool equalize(Matrix<S, Size>& a, int i, Mask<V> allowed) {
    V column(0), row(0);
    for (int k = 0; k < a.n; ++k) {
      column = add_abs2(a(k, i), column);
      row = add_abs2(a(i, k), row);
    }
    // Doubling one length and halving the other cuts their sum by 5% once they differ by a factor of 7/3.
    allowed = allowed & (min(column, row) > V(0)) & (max(column, row) > min(column, row) * V(49 / 9.0));
    if (!any(allowed)) return false;

    V factor(1);
    for (;;) {
      const V total = factor * scale_[i];
      const Mask<V> grow = allowed & (column * V(4) < row) & (total < V(1 / Limits<V>::sqrt_tiny));
      const Mask<V> shrink = allowed & (row * V(4) < column) & (total > V(Limits<V>::sqrt_tiny));
      if (!any(grow | shrink)) break;
      const V step = select(grow, V(2), select(shrink, V(0.5), V(1))),
              back = select(grow, V(0.25), select(shrink, V(4), V(1)));
      factor = factor * step;
      column = column * (step * step);
      row = row * back;
    }
    if (!any(factor != V(1))) return false;

    const V inverse = V(1) / factor;
    scale_[i] = scale_[i] * factor;
    for (int k = 0; k < a.n; ++k) {
      if (k == i) continue;
      a(k, i) = a(k, i) * factor;
      a(i, k) = a(i, k) * inverse;
    }
    return true;
  }

  Vector<V, Size> partner_, scale_;
  V low_, high_;  // the rows that are not isolated
  bool permuted_ = false;
};

}  // namespace batcheig::BATCHEIG_TARGET
