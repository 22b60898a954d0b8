// The Schur form of a Hessenberg matrix, by the shifted QR algorithm. Shifts and the tests for deflation follow
// LAPACK's xLAHQR, so that eigenvalues come in its order. Each lane works up from its own last unreduced block.
// A complex matrix ends triangular; a real one keeps 2×2 blocks, of complex pairs or not. Entries are about 1.
#pragma once

#include "algebras/lanes/qr_sweeps.hpp"
#include "algebras/qr_constants.hpp"
#include "simd/prefetcher.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
constexpr int smallest_window = is_complex<S> ? 2 : 3;

// Zeroes the negligible subdiagonal entries above row `last`, and finds each lane's last block that needs a sweep.
// Outside a lane's old window nothing has moved, so the test finds nothing new there.
template <class S, class Size>
BATCHEIG_INLINE Window<Real<S>> deflate(Matrix<S, Size>& h, int last) {
  using V = Real<S>;
  const V eps(Limits<V>::eps);
  Window<V> window{V(-1), V(-1), 0, -1};
  V row(0), block_top(0);
  Mask<V> coupled_above(false);
  for (int k = 0; k < last; ++k) {
    const V subdiagonal = abs1(h(k + 1, k)), lower = abs1(h(k + 1, k + 1)) * eps;
    // Ahues and Tisseur's second test keeps small eigenvalues accurate.
    const Mask<V> matters = (subdiagonal > mul_add(abs1(h(k, k)), eps, lower)) |
                            (subdiagonal * abs1(h(k, k + 1)) > lower * abs1(h(k, k) - h(k + 1, k + 1)));
    const Mask<V> coupled = matters & (subdiagonal > V(Limits<V>::sqrt_tiny));
    h(k + 1, k) = select(coupled, h(k + 1, k), zero<S>());
    row = row + V(1);
    const Mask<V> ends = is_complex<S> ? coupled : coupled & coupled_above;
    window.low = select(ends, block_top, window.low);
    window.high = select(ends, row, window.high);
    window.last = any(ends) ? k + 1 : window.last;
    block_top = select(coupled, block_top, row);
    coupled_above = coupled;
  }
  return window;
}

// Looser tests within the window, for lanes that have `stalled` for too many sweeps.
template <class S, class Size>
BATCHEIG_STAGE void deflate_impatiently(Matrix<S, Size>& h, Window<Real<S>> window, Real<S> stalled) {
  using V = Real<S>;
  const Mask<V> impatient = stalled >= V(impatient_from), is_normwise = stalled >= V(normwise_from(h.n));
  V largest(0);
  for (int k = window.first; k < window.last; ++k)
    largest = max(largest, select(window.spans(k), size_of_block(h, k), V(0)));
  for (int k = window.first; k < window.last; ++k) {
    const V rounding = select(is_normwise, largest, size_of_block(h, k)) * V(Limits<V>::eps);
    const Mask<V> negligible = impatient & window.spans(k) & (abs1(h(k + 1, k)) <= rounding);
    h(k + 1, k) = select(negligible, zero<S>(), h(k + 1, k));
  }
}

// The eigenvalue of each window's last 2×2 block that is nearer to its corner.
template <class S, class Size>
BATCHEIG_INLINE Complex<Real<S>> wilkinson_shift(const Matrix<S, Size>& h, const Window<Real<S>>& window) {
  using V = Real<S>;
  int k = window.last;
  S a = h(k - 1, k - 1), b = h(k - 1, k), c = h(k, k - 1), d = h(k, k);
  while (--k >= window.first + smallest_window<S> - 1) {
    const Mask<V> ends = window.high == V(k);
    a = select(ends, h(k - 1, k - 1), a), b = select(ends, h(k - 1, k), b);
    c = select(ends, h(k, k - 1), c), d = select(ends, h(k, k), d);
  }
  return BlockEigenvalues<S>(a, b, c, d).shift;
}

// A shift from nowhere in particular, near the top or bottom of the window, to break a cycle.
template <class S, class Size>
BATCHEIG_STAGE Complex<Real<S>> exceptional_shift(const Matrix<S, Size>& h, Window<Real<S>> window,
                                                  Mask<Real<S>> from_top) {
  using V = Real<S>;
  const V corner = select(from_top, window.low, window.high);
  S diagonal = zero<S>();
  V size(0);
  for (int k = window.first; k <= window.last; ++k) {
    diagonal = select(corner == V(k), h(k, k), diagonal);
    if (k == window.last) break;
    const Mask<V> near = window.spans(k) & (abs(V(k + 0.5) - corner) < V(is_complex<S> ? 1 : 2));
    size = size + select(near, abs1(h(k + 1, k)), V(0));
  }
  return {mul_add(size, V(exceptional_real), real(diagonal)),
          is_complex<S> ? imag(diagonal) : size * V(exceptional_imaginary)};
}

// Where two subdiagonal entries in a row are small, a sweep starts at the second. From further up, it would mix
// a large row into the small ones above it.
template <class S, class Size>
BATCHEIG_INLINE Mask<Real<S>> can_start_at(const Matrix<S, Size>& h, int k, const Complex<Real<S>>& shift) {
  using V = Real<S>;
  if constexpr (is_complex<S>) {
    const V rounding = (abs1(h(k, k)) + abs1(h(k + 1, k + 1))) * V(Limits<V>::eps);
    return abs1(h(k, k - 1)) * abs1(h(k + 1, k)) < abs1(h(k, k) - shift) * rounding;
  } else {
    const Mask<V> matters = follows_small_row(h, k);
    if (__builtin_expect(!any(matters), 1)) return matters;
    const FirstColumn<V> column(h, k, shift);
    return matters & (abs(h(k, k - 1)) * (abs(column.y) + abs(column.w)) < abs(column.x) * rounding_near(h, k));
  }
}

template <class S, class Size>
BATCHEIG_INLINE Window<Real<S>> started_late(const Matrix<S, Size>& h, Window<Real<S>> window,
                                             const Complex<Real<S>>& shift) {
  constexpr int beyond = smallest_window<S> - 2;
  for (int k = window.first + 1; k + beyond < window.last; ++k)
    window.low = select(can_start_at(h, k, shift) & window.spans(k) & window.spans(k + beyond), Real<S>(k), window.low);
  return window;
}

// Multiplies z by the Schur vectors. If z is null, only the diagonal blocks of h mean anything afterwards.
// Returns the lanes that converged.
template <class S, class Size>
BATCHEIG_STAGE Mask<Real<S>> schur_form(Matrix<S, Size>& h, Matrix<S, Size>* z, Prefetcher& prefetcher) {
  using V = Real<S>;
  // The smallest matrices have one possible window, and knowing it unrolls every loop.
  constexpr bool whole = fixed_value<Size> == smallest_window<S>;
  V previous_high(-1), stalled(0);  // sweeps since the lane's last eigenvalue
  for (int sweep = 0, last = h.n - 1;; ++sweep) {
    Window<V> window = deflate(h, last);
    if (window.last < 0 || h.n < smallest_window<S>) return Mask<V>(true);
    const Mask<V> finished = window.high < V(0);
    if (sweep == qr_sweep_limit(h.n)) return finished;
    if constexpr (whole) {
      window.last = smallest_window<S> - 1;
    } else {
      last = window.last;
      while (!any(window.starts_at(window.first))) ++window.first;
    }

    Complex<V> shift = wilkinson_shift(h, window);
    stalled = select((window.high == previous_high) & !finished, stalled + V(1), V(1));
    previous_high = window.high;
    const bool stuck = sweep + 1 >= exceptional_period && any(stalled >= V(exceptional_period));
    if (stuck) {
      Mask<V> due(false), from_top(false);
      for (int round = 1; round * exceptional_period <= sweep + 1; ++round) {
        const Mask<V> now = stalled == V(round * exceptional_period);
        due = due | now;
        if (round % 2) from_top = from_top | now;
      }
      if (any(due)) shift = select(due, exceptional_shift(h, window, from_top), shift);
    }
    prefetcher.advance();
    qr_sweep(h, z, started_late(h, window, shift), shift);
    if (stuck) deflate_impatiently(h, window, stalled);
  }
}

// Reads the eigenvalues off the diagonal blocks, and the `offsets` that give the eigenvectors of 2×2 ones.
template <class S, class Size>
BATCHEIG_INLINE void schur_eigenvalues(const Matrix<S, Size>& t, Complex<Real<S>>* w, Complex<Real<S>>* offsets) {
  using V = Real<S>;
  for (int k = 0; k < t.n; ++k) w[k] = Complex<V>(t(k, k));
  if constexpr (!is_complex<S>) {
    for (int k = 0; k + 1 < t.n; ++k) {
      const Mask<V> is_block = t(k + 1, k) != V(0);
      const BlockEigenvalues<S> block(t(k, k), t(k, k + 1), t(k + 1, k), t(k + 1, k + 1));
      offsets[k] = block.offset;
      w[k] = select(is_block, block.first, w[k]);
      w[k + 1] = select(is_block, block.second, w[k + 1]);
    }
  }
}

}  // namespace batcheig::BATCHEIG_TARGET
