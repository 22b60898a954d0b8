// The Schur form of a Hessenberg matrix, with the shifts and the deflation of algebras/lanes/schur.hpp. Every thread
// builds each small reflector or rotation, applies it to its own column, and after a barrier to its own row.
#pragma once

#include "algebras/lanes/schur.hpp"
#include "algebras/warp/spread.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
class SpreadSchur {
 public:
  using V = Real<S>;

  // Without `vectors`, z is not used and only the diagonal blocks of h mean anything afterwards.
  BATCHEIG_INLINE SpreadSchur(const SpreadMatrix<S>& h, const SpreadMatrix<S>& z, bool vectors)
      : h_(h), z_(z), vectors_(vectors) {}

  // Multiplies z by the Schur vectors, and returns whether it converged.
  BATCHEIG_INLINE bool iterate() {
    int stalled = 0;  // sweeps since the last eigenvalue
    for (int sweeps_left = qr_sweep_limit(h_.n);; --sweeps_left) {
      const unsigned subdiagonals = deflate(stalled),
                     ends = is_complex<S> ? subdiagonals : subdiagonals & (subdiagonals << 1);
      if (!ends || !sweeps_left) return !ends;
      const int high = group::highest(ends) + 1;
      stalled = high == high_ ? stalled + 1 : 1;
      high_ = high, low_ = group::highest(~subdiagonals & ((1u << high) - 1)) + 1;
      if (stalled % exceptional_period)
        sweep(
            BlockEigenvalues<S>(h_(high - 1, high - 1), h_(high - 1, high), h_(high, high - 1), h_(high, high)).shift);
      else
        sweep(
            exceptional_shift(h_, Window<V>{V(low_), V(high_), low_, high_}, stalled % (2 * exceptional_period) != 0));
    }
  }

 private:
  // Zeroes the negligible subdiagonal entries, and returns the rows that stay coupled to the next.
  BATCHEIG_INLINE unsigned deflate(int stalled) {
    const V eps(Limits<V>::eps);
    const bool hurries = stalled >= impatient_from && low_ <= group::rank() && group::rank() < high_;
    const V own_size = hurries ? size_of_block(h_, group::rank()) : V(0);
    const V block_size = stalled >= normwise_from(h_.n) ? group::largest(own_size) : own_size;
    bool coupled = false;
    for_each_column(h_.n, h_.n - 1, [&](int k) {
      const V subdiagonal = abs1(h_(k + 1, k)), lower = abs1(h_(k + 1, k + 1)) * eps;
      const bool matters = subdiagonal > mul_add(abs1(h_(k, k)), eps, lower) ||
                           subdiagonal * abs1(h_(k, k + 1)) > lower * abs1(h_(k, k) - h_(k + 1, k + 1));
      coupled = matters && subdiagonal > max(hurries ? eps * block_size : V(0), V(Limits<V>::sqrt_tiny));
      if (!coupled) h_(k + 1, k) = zero<S>();
    });
    return group::vote(coupled);
  }

  BATCHEIG_INLINE void sweep(const Complex<V>& shift) {
    if constexpr (is_complex<S>)
      single_shift_sweep(shift);
    else
      double_shift_sweep(shift);
  }

  BATCHEIG_INLINE int start_of_sweep(const Complex<V>& shift) const {
    const int own = group::rank();
    const unsigned late =
        group::vote(low_ < own && own + smallest_window<S> - 1 <= high_ && can_start_at(h_, own, shift));
    return late ? group::highest(late) : low_;
  }

  BATCHEIG_INLINE void single_shift_sweep(const Complex<V>& shift) {
    const int start = start_of_sweep(shift);
    S x = h_(start, start) - shift, y = h_(start + 1, start);
    group::sync();
    for (int k = start; k < high_; ++k) {
      if (k > start) x = h_(k, k - 1), y = h_(k + 1, k - 1);
      const Givens<V> rotation(x, y, true), conjugate = rotation.conjugate();
      if (k == start && start > low_) x = h_(k, k - 1), y = zero<S>();
      chase<2>(
          k, mul_add(rotation.s, y, x * rotation.c), [&](int j) { rotation.rotate(h_(k, j), h_(k + 1, j)); },
          [&](const SpreadMatrix<S>& m, int i) { conjugate.rotate(m(i, k), m(i, k + 1)); });
    }
  }

  // The shifts are `shift` and its conjugate.
  BATCHEIG_INLINE void double_shift_sweep(const Complex<V>& shift) {
    const int start = start_of_sweep(shift);
    const FirstColumn<V> column(h_, start, shift);
    SmallReflector<V, 3> reflector(column.x, column.y, column.w);
    V x = start > low_ ? h_(start, start - 1) : V(0), y(0), w(0);
    group::sync();
    for (int k = start; k < high_ - 1; ++k) {
      if (k > start) reflector = {x, y, w};
      reflect(reflector, k, x, y, w);
      x = h_(k + 1, k), y = h_(k + 2, k), w = k + 3 <= high_ ? h_(k + 3, k) : V(0);
    }
    reflect(SmallReflector<V, 2>(x, y, w), high_ - 1, x, y, w);
  }

  template <int Rows>
  BATCHEIG_INLINE void reflect(const SmallReflector<V, Rows>& reflector, int k, V x, V y, V w) {
    chase<Rows>(
        k, x + reflector.weight(x, y, w), [&](int j) { reflector.apply(&h_(k, j), 1, 1, 1); },
        [&](const SpreadMatrix<S>& m, int i) { reflector.apply(&m(i, k), m.stride, 1, 1); });
  }

  // Moves the bulge from column k - 1, which is left with `remainder`, to column k. That column is rewritten only
  // after the first barrier, since until then other threads may be reading the bulge.
  template <int Rows, class Left, class Right>
  BATCHEIG_INLINE void chase(int k, const S& remainder, Left from_left, Right from_right) {
    const int own = group::rank();
    if (k <= own && (vectors_ ? own < h_.n : own <= high_)) from_left(own);
    group::sync();
    if (k > low_ && k <= own && own < k + Rows) h_(own, k - 1) = own == k ? remainder : zero<S>();
    if ((vectors_ || low_ <= own) && own <= k + Rows && own <= high_) from_right(h_, own);
    if (vectors_ && own < h_.n) from_right(z_, own);
    group::sync();
  }

  const SpreadMatrix<S> h_, z_;
  const bool vectors_;
  int low_ = 0, high_ = 0;  // the unreduced block in hand, both ends included
};

// The 2×2 block of a real Schur form that starts in row k.
template <class V>
BATCHEIG_INLINE BlockEigenvalues<V> block_at(const SpreadMatrix<V>& t, int k) {
  return {t(k, k), t(k, k + 1), t(k + 1, k), t(k + 1, k + 1)};
}

template <class S>
BATCHEIG_INLINE Complex<Real<S>> schur_eigenvalue(const SpreadMatrix<S>& t, int k) {
  if constexpr (!is_complex<S>) {
    if (k + 1 < t.n && t(k + 1, k) != S(0)) return block_at(t, k).first;
    if (k > 0 && t(k, k - 1) != S(0)) return block_at(t, k - 1).second;
  }
  return Complex<Real<S>>(t(k, k));
}

}  // namespace batcheig::BATCHEIG_TARGET
