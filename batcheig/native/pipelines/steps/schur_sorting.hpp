// Moving the eigenvalues in a region of the plane to the top of a Schur form, in their order. It goes one lane at a
// time, since each matrix has exchanges of its own.
#pragma once

#include "include/batcheig.h"
#include "simd/scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Marks and counts lane l's eigenvalues in the region, and returns whether they lead. They are t's times 2^exponent.
template <class S, class T>
bool mark_region(int region, const Matrix<S>& t, int l, T exponent, bool* wanted, T& count) {
  const WidePower<T> unscale(exponent);
  const auto at = [&](int i, int j) { return T(lane(real(t(i, j)), l)); };
  int inside = 0;
  bool lead = true;
  for (int k = 0; k < t.n; ++k) {
    Complex<T> w(at(k, k), lane(imag(t(k, k)), l));
    const int other = k + 1 < t.n && at(k + 1, k) != 0 ? k + 1 : k > 0 && at(k, k - 1) != 0 ? k - 1 : k;
    if (!is_complex<S> && other != k) w.im = sqrt(abs(at(k, other))) * sqrt(abs(at(other, k)));
    w = unscale.times(w);
    const bool in_circle = T(__builtin_hypot(w.re, w.im)) <= 1;
    wanted[k] = region == BATCHEIG_LEFT_HALF    ? w.re < 0
                : region == BATCHEIG_RIGHT_HALF ? w.re >= 0
                                                : in_circle == (region == BATCHEIG_INSIDE_CIRCLE);
    lead &= !wanted[k] || inside++ == k;
  }
  count = T(inside);
  return lead;
}

// False if two were too close to exchange, or if rounding has moved some across the region's edge so that they no
// longer lead.
template <class Algebra, class S, class T>
bool sort_schur_form(Algebra& algebra, int region, Matrix<S>& t, Matrix<S>& z, int l, T exponent, T& count,
                     Arena& arena) {
  const ArenaScope scope(arena);
  bool* const wanted = take<bool>(arena, t.n);
  return mark_region(region, t, l, exponent, wanted, count) ||
         (algebra.reorder(t, z, l, wanted, arena) && mark_region(region, t, l, exponent, wanted, count));
}

}  // namespace batcheig::BATCHEIG_TARGET
