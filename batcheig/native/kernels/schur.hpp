// The Schur form of a Hessenberg matrix, by the shifted QR algorithm. Shifts and the test for deflation are those of
// LAPACK's xLAHQR, so that eigenvalues come in its order. Each lane works up from its own last unreduced block.
// A complex matrix ends triangular; a real one keeps 2×2 blocks, of complex pairs or not. Entries are about 1.
#pragma once

#include "qr_sweeps.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
constexpr int smallest_window = is_complex<S> ? 2 : 3;

// Zeroes the negligible subdiagonal entries of each lane's window. An `impatient` lane takes the plain normwise test.
template <class S, class Size>
BATCHEIG_INLINE void deflate(Matrix<S, Size>& h, const Window<Real<S>>& window, const Mask<Real<S>>& impatient) {
  using V = Real<S>;
  const V eps(Limits<V>::eps), floor = select(impatient, eps, V(Limits<V>::sqrt_tiny));
  for (int k = window.first; k < window.last; ++k) {
    const V link = abs1(h(k + 1, k)), lower = abs1(h(k + 1, k + 1));
    V nearby = abs1(h(k, k)) + lower;
    if (const Mask<V> hollow = nearby == V(0); any(hollow)) {
      const V above = k > 0 ? abs1(h(k, k - 1)) : V(0), below = k + 2 < h.n ? abs1(h(k + 2, k + 1)) : V(0);
      nearby = select(hollow, above + below, nearby);
    }
    // Ahues and Tisseur's second test keeps small eigenvalues accurate.
    const Mask<V> harmless = link * abs1(h(k, k + 1)) <= eps * lower * abs1(h(k, k) - h(k + 1, k + 1));
    const Mask<V> negligible = (link <= floor) | ((link <= eps * nearby) & harmless);
    h(k + 1, k) = select(negligible & window.links(k), zero<S>(), h(k + 1, k));
  }
}

// Finds each lane's last block that needs a sweep, at or above row `window.last`, and the Wilkinson shift for it.
// False if no lane has one.
template <class S, class Size>
BATCHEIG_INLINE bool find_windows(const Matrix<S, Size>& h, Window<Real<S>>& window, Complex<Real<S>>& shift) {
  using V = Real<S>;
  const auto linked = [&](int k) { return k > 0 ? abs1(h(k, k - 1)) != V(0) : Mask<V>(false); };
  S a = zero<S>(), b = a, c = a, d = a;
  Mask<V> found(false), open(false);
  // The smallest matrices have one possible window, and knowing it unrolls every loop.
  const bool whole = is_fixed<Size> && h.n == smallest_window<S>;
  const int bottom = whole ? h.n - 1 : window.last;
  window = {V(-1), V(-1), -1, -1};
  for (int k = bottom; k >= 0; --k) {
    const Mask<V> link = linked(k), begins = open & !link;
    if (whole || any(begins)) {
      window.low = select(begins, V(k), window.low);
      window.first = k;
      open = open & link;
    }
    if (k < smallest_window<S> - 1) continue;
    const Mask<V> ends = (is_complex<S> ? link : link & linked(k - 1)) & !found;
    if (whole || any(ends)) {
      window.high = select(ends, V(k), window.high);
      if (window.last < 0) window.last = k;
      a = select(ends, h(k - 1, k - 1), a), b = select(ends, h(k - 1, k), b);
      c = select(ends, h(k, k - 1), c), d = select(ends, h(k, k), d);
      found = found | ends;
      open = open | ends;
    }
  }
  if (!any(found)) return false;
  shift = BlockEigenvalues<S>(a, b, c, d).shift;
  return true;
}

// A shift from nowhere in particular, near the top or bottom of the window, to break a cycle.
template <class S, class Size>
Complex<Real<S>> exceptional_shift(const Matrix<S, Size>& h, const Window<Real<S>>& window,
                                   const Mask<Real<S>>& from_top) {
  using V = Real<S>;
  const V corner = select(from_top, window.low, window.high);
  S diagonal = zero<S>();
  V size(0);
  for (int k = window.first; k <= window.last; ++k) {
    diagonal = select(corner == V(k), h(k, k), diagonal);
    if (k == window.last) break;
    const Mask<V> near = window.links(k) & (abs(V(k + 0.5) - corner) < V(is_complex<S> ? 1 : 2));
    size = size + select(near, abs1(h(k + 1, k)), V(0));
  }
  return {mul_add(size, V(0.75), real(diagonal)), is_complex<S> ? imag(diagonal) : size * V(0.6614378277661477)};
}

// Multiplies z by the Schur vectors. If z is null, only the diagonal blocks of h mean anything afterwards.
// Returns the lanes that converged.
template <class S, class Size>
BATCHEIG_INLINE Mask<Real<S>> schur_form(Matrix<S, Size>& h, Matrix<S, Size>* z) {
  using V = Real<S>;
  const int sweep_limit = 100 + 20 * h.n;
  Window<V> window{V(0), V(h.n - 1), 0, h.n - 1};
  V stalled(0);  // sweeps since the lane's last eigenvalue
  for (int sweep = 0;; ++sweep) {
    deflate(h, window, stalled >= V(15));
    if (h.n < smallest_window<S>) return Mask<V>(true);
    const V previous = window.high;
    Complex<V> shift;
    if (!find_windows(h, window, shift)) return Mask<V>(true);
    const Mask<V> finished = window.high < V(0);
    if (sweep == sweep_limit) return finished;

    stalled = select((window.high == previous) & !finished, stalled + V(1), V(1));
    if (any(stalled >= V(10))) {
      Mask<V> due(false), from_top(false);
      for (int tens = 1; 10 * tens <= sweep + 1; ++tens) {
        due = due | (stalled == V(10 * tens));
        if (tens % 2) from_top = from_top | (stalled == V(10 * tens));
      }
      if (any(due)) shift = select(due, exceptional_shift(h, window, from_top), shift);
    }
    qr_sweep(h, z, window, shift);
  }
}

// Reads the eigenvalues off the diagonal blocks.
template <class S, class Size>
BATCHEIG_INLINE void schur_eigenvalues(const Matrix<S, Size>& t, Complex<Real<S>>* w) {
  using V = Real<S>;
  for (int k = 0; k < t.n; ++k) w[k] = Complex<V>(t(k, k));
  if constexpr (!is_complex<S>) {
    for (int k = 0; k + 1 < t.n; ++k) {
      const Mask<V> is_block = t(k + 1, k) != V(0);
      if (!any(is_block)) continue;
      const BlockEigenvalues<S> block(t(k, k), t(k, k + 1), t(k + 1, k), t(k + 1, k + 1));
      w[k] = select(is_block, block.first, w[k]);
      w[k + 1] = select(is_block, block.second, w[k + 1]);
    }
  }
}

}  // namespace batcheig::BATCHEIG_TARGET
