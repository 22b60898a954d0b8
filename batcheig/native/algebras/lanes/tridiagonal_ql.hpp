// Eigenvalues of a real symmetric tridiagonal matrix by the QL algorithm with Wilkinson's shift (Bowdler, Martin,
// Reinsch and Wilkinson, 1968). The shift is explicit: each rotation then has a length of at least |e[i]|, so no
// square underflows in a matrix scaled to about 1.
//
// Every lane has its own splits and takes its shift from its own first unconverged row. Off-diagonals below
// eps·max|T| become exact zeros, a zero gives the identity rotation, and so a finished lane stays exactly as it is.
#pragma once

#include "algebras/lanes/ql_shifts.hpp"
#include "simd/prefetcher.hpp"
#include "simd/square_root.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Between n and 2n sweeps are usual.
BATCHEIG_INLINE constexpr int ql_sweep_limit(int n) { return 5 * n + 24; }

template <class V>
BATCHEIG_INLINE V zero_if_below(const V& x, const V& tolerance) {
  return select(abs(x) > tolerance, x, V(0));
}

// One QL step on rows `first` and below, from the bottom up.
template <class V, class Size, class Tolerance, class Rotations>
BATCHEIG_INLINE void ql_sweep(Size n, int first, const V shift, const Tolerance tolerance, V* d, V* e,
                              Rotations& rotations) {
  V p = d[n - 1] - shift, c(1), s(0);
  Mask<V> split_below(true);
  rotations.begin_sweep(first);
  for (int i = n - 2; i >= first; --i) {
    const V subdiagonal = e[i], diagonal = d[i];
    const Mask<V> split = subdiagonal == V(0);
    const V pivot = select(split, V(1), p), gamma = c * p;
    const SquareRoot<V> length(mul_add(pivot, pivot, subdiagonal * subdiagonal));
    const V sign = signed_like(V(1), pivot);  // makes c ≥ 0
    e[i + 1] = zero_if_below(s * select(split, p, length.value() * sign), tolerance(i + 1));
    p = length.divide(mul_sub(c * subdiagonal, subdiagonal, pivot * (diagonal - shift)) * sign);
    const V inverse = length.divide(sign);
    c = pivot * inverse;
    s = subdiagonal * inverse;
    d[i + 1] = select(split & split_below, d[i + 1], gamma + select(split, shift, mul_sub(c, p, diagonal)));
    split_below = split;
    rotations.add(i, c, s);
  }
  e[first] = zero_if_below(s * p, tolerance(first));
  d[first] = select(split_below, d[first], c * p + shift);
}

// Replaces d by the eigenvalues, unordered, and hands every rotation to `rotations`. e has n entries, the last one
// scratch. Returns the lanes that converged. A graded matrix must have its small rows first, and brings a tolerance for
// each entry of e.
template <class V, class Size, class Rotations>
BATCHEIG_INLINE Mask<V> tridiagonal_ql(Size n, V* d, V* e, Rotations& rotations, Prefetcher& prefetcher, Arena& arena,
                                       const V* graded_tolerances = nullptr) {
  if (n < 2) return Mask<V>(true);
  V largest = abs(d[n - 1]);
  for (int i = 0; i < n - 1; ++i) largest = max(largest, max(abs(d[i]), abs(e[i])));
  const V usual = max(largest * V(Limits<V>::eps), V(Limits<V>::sqrt_tiny));
  const auto tolerance = [=](int i) BATCHEIG_INLINE_LAMBDA { return graded_tolerances ? graded_tolerances[i] : usual; };
  for (int i = 0; i < n - 1; ++i) e[i] = zero_if_below(e[i], tolerance(i));

  CharacteristicPolynomial<V, Size> polynomial(n, arena);
  V last_subdiagonal(0), top(-1), tries(0);
  Mask<V> active(false);
  for (int sweep = 0, first = 0;; ++sweep) {
    while (first < n - 3 && !any(e[first] != V(0))) ++first;
    const V previous_top = top;
    V upper(0), lower(0), subdiagonal(1);
    active = Mask<V>(false);
    for (int i = first; i < n - 2 && (is_fixed<Size> || any(!active)); ++i) {
      const Mask<V> here = (e[i] != V(0)) & !active;
      upper = select(here, d[i], upper);
      lower = select(here, d[i + 1], lower);
      subdiagonal = select(here, e[i], subdiagonal);
      top = select(here, V(i), top);
      active = active | here;
    }
    // A lane that is down to its last two rows sets them aside, for one exact rotation at the end.
    last_subdiagonal = last_subdiagonal + select(active, V(0), e[n - 2]);
    e[n - 2] = select(active, e[n - 2], V(0));
    if (!any(active) || sweep == ql_sweep_limit(n)) break;
    V shift = mul_sub(JacobiRotation<V>(upper, lower, subdiagonal).tangent, subdiagonal, upper);
    if (n == 3) {
      if (sweep == 0) shift = select(e[1] != V(0), cubic_shift(d, e), shift);
    } else if ((n <= 16 || Rotations::costly) && !graded_tolerances) {
      // Refining halves the sweeps, and costs as much as one without vectors. It is trusted near Wilkinson's shift, and
      // twice for each eigenvalue.
      const V refined = polynomial.refine(shift, n, first, top, d, e);
      tries = select(top == previous_top, tries + V(1), V(1));
      shift = select((tries <= V(2)) & (abs(refined - shift) <= abs(subdiagonal) * V(2)), refined, shift);
    }
    prefetcher.advance();
    ql_sweep(n, first, shift, tolerance, d, e, rotations);
  }

  const Mask<V> coupled = last_subdiagonal != V(0);
  const JacobiRotation<V> last(d[n - 2], d[n - 1], last_subdiagonal);
  const V t = select(coupled, last.tangent, V(0)), c = select(coupled, last.cosine(), V(1));
  d[n - 2] = mul_sub(t, last_subdiagonal, d[n - 2]);
  d[n - 1] = mul_add(t, last_subdiagonal, d[n - 1]);
  rotations.begin_sweep(n - 2);
  rotations.add(n - 2, c, t * c);
  return !active;
}

}  // namespace batcheig::BATCHEIG_TARGET
