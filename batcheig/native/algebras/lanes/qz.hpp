// The generalized Schur form of a Hessenberg-triangular pencil, by the QZ algorithm, with the tests for deflation of
// LAPACK's xHGEQZ. Each lane works up from its own last unreduced block. t stays triangular; a complex h ends so, and a
// real one keeps 2×2 blocks, of complex pairs or not. Entries are about 1.
#pragma once

#include "algebras/lanes/qz_sweeps.hpp"
#include "algebras/lanes/schur.hpp"

namespace batcheig::BATCHEIG_TARGET {

// What an entry on t's diagonal means. Up to `zero` its eigenvalue is infinite, and above `clear` it is finite. In
// between, rounding decides, and so that SciPy's infinities are ours too, the lane is given up.
template <class V>
struct PivotLimits {
  V zero, clear;
};

// Zeroes what is negligible in rows up to `last`, and finds each lane's last block that needs a sweep. `infinite`
// becomes the last row of an unreduced block with a zero on t's diagonal, or -1. A second call changes nothing.
template <class S>
BATCHEIG_INLINE Window<Real<S>> deflate(PencilForm<S>& form, const PivotLimits<Real<S>>& limits, int last,
                                        Real<S>& infinite, Mask<Real<S>>& given_up) {
  using V = Real<S>;
  Matrix<S>&h = form.h, &t = form.t;
  Window<V> window{V(-1), V(-1), 0, -1};
  V row(0), block_top(0), smallest = abs1(t(last, last));
  Mask<V> coupled_above(false);
  for (int k = 0; k < last; ++k) {
    const V rounding = (abs1(h(k, k)) + abs1(h(k + 1, k + 1))) * V(Limits<V>::eps);
    const Mask<V> coupled = (abs1(h(k + 1, k)) > max(rounding, V(Limits<V>::sqrt_tiny))) & !given_up;
    h(k + 1, k) = select(coupled, h(k + 1, k), zero<S>());
    smallest = min(smallest, abs1(t(k, k)));
    row = row + V(1);
    const Mask<V> ends = is_complex<S> ? coupled : coupled & coupled_above;
    window.low = select(ends, block_top, window.low);
    window.high = select(ends, row, window.high);
    window.last = any(ends) ? k + 1 : window.last;
    block_top = select(coupled, block_top, row);
    coupled_above = coupled;
  }
  infinite = V(-1);
  if (!any(smallest <= limits.clear)) return window;
  for (int k = 0; k <= last; ++k) {
    const V pivot = abs1(t(k, k));
    const Mask<V> vanishes = pivot <= limits.zero;
    given_up = given_up | ((pivot <= limits.clear) & !vanishes);
    t(k, k) = select(vanishes, zero<S>(), t(k, k));
    const V subdiagonals = (k > 0 ? abs1(h(k, k - 1)) : V(0)) + (k < last ? abs1(h(k + 1, k)) : V(0));
    infinite = select(vanishes & (subdiagonals > V(0)), V(k), infinite);
  }
  return window;
}

// The eigenvalue of each window's last 2×2 block that is nearer to its corner. In the `stuck` lanes it is a shift from
// nowhere in particular, to break a cycle.
template <class S>
BATCHEIG_INLINE Complex<Real<S>> qz_shift(const PencilForm<S>& form, const Window<Real<S>>& window,
                                          const Mask<Real<S>>& stuck) {
  using V = Real<S>;
  const auto corner = [&](const Matrix<S>& x, int up, int left) BATCHEIG_INLINE_LAMBDA {
    S entry = x(window.last - up, window.last - left);
    for (int k = window.first + smallest_window<S> - 1; k < window.last; ++k)
      entry = select(window.high == V(k), x(k - up, k - left), entry);
    return entry;
  };
  const Matrix<S>&h = form.h, &t = form.t;
  const BlockQuotient<S> m(corner(h, 1, 1), corner(h, 1, 0), corner(h, 0, 1), corner(h, 0, 0), corner(t, 1, 1),
                           corner(t, 1, 0), corner(t, 0, 0));
  const Complex<V> shift = BlockEigenvalues<S>(m.a, m.b, m.c, m.d).shift;
  if (!any(stuck)) return shift;
  return select(stuck, Complex<V>(m.d) + Complex<V>(V(exceptional_real), V(exceptional_imaginary)) * abs1(m.c), shift);
}

// Returns the lanes that converged.
template <class S>
BATCHEIG_STAGE Mask<Real<S>> generalized_schur_form(PencilForm<S> form, const PivotLimits<Real<S>>& limits,
                                                    Prefetcher& prefetcher) {
  using V = Real<S>;
  constexpr int stall_limit = 6 * exceptional_period;
  Mask<V> given_up(false);
  V previous_high(-1), stalled(0);  // sweeps since the lane's last eigenvalue
  for (int last = form.h.n - 1;;) {
    V infinite;
    Window<V> window = deflate(form, limits, last, infinite, given_up);
    if (any(infinite >= V(0))) {
      split_infinite(form, infinite);
      continue;
    }
    if (window.last < 0) return !given_up;
    last = window.last;
    while (!any(window.starts_at(window.first))) ++window.first;

    stalled = select((window.high == previous_high) & (window.high > V(0)), stalled + V(1), V(1));
    previous_high = window.high;
    Mask<V> stuck(false);
    if (any(stalled >= V(exceptional_period))) {
      for (int due = exceptional_period; due < stall_limit; due += exceptional_period)
        stuck = stuck | (stalled == V(due));
      given_up = given_up | (stalled >= V(stall_limit));
    }
    prefetcher.advance();
    qz_sweep(form, window, qz_shift(form, window, stuck));
  }
}

}  // namespace batcheig::BATCHEIG_TARGET
