// Exact scaling by powers of two, so that no square overflows or underflows, and the screen for NaN and infinity.
// Exponents are whole numbers held in the lane type.
#pragma once

#include "simd/storage.hpp"

namespace batcheig::BATCHEIG_TARGET {

enum class Part { lower, whole };

// The nearest exponent k for which 2^k and 2^-k are both normal.
template <class V>
BATCHEIG_INLINE V clamp_exponent(const V& k) {
  return min(max(k, V(1 - Limits<V>::bias)), V(Limits<V>::bias - 1));
}

// A power of two that brings x ≥ 0 to about 1.
template <class V>
BATCHEIG_INLINE V unit_scale(const V& x) {
  return inverse_binade(min(x, V(1 / Limits<V>::tiny)));
}

// The nearest whole number to an x that is far below 1 / eps, such as an exponent.
template <class V>
BATCHEIG_INLINE V rounded(const V& x) {
  return (x + V(1.5 / Limits<V>::eps)) - V(1.5 / Limits<V>::eps);
}

// a / b for any b but zero.
template <class S>
BATCHEIG_INLINE S divide(const S& a, const S& b) {
  if constexpr (is_complex<S>) {
    const Real<S> scale = unit_scale(abs1(b));
    return (a * scale) * reciprocal(b * scale);
  } else {
    return a / b;
  }
}

// 2^k as two factors, for k up to twice the range of the type.
template <class V>
struct WidePower {
  V coarse, fine;

  BATCHEIG_INLINE explicit WidePower(const V& k)
      : coarse(power_of_two(clamp_exponent(k))), fine(power_of_two(clamp_exponent(k - clamp_exponent(k)))) {}

  template <class S>
  BATCHEIG_INLINE S times(const S& x) const {
    return (x * fine) * coarse;
  }
};

template <Part part, class S, class Size, class Visit>
BATCHEIG_INLINE void for_each_entry(Matrix<S, Size>& a, Size columns, Visit visit) {
  const Size n = a.n;
  for (int j = 0; j < columns; ++j) {
    S* const column = &a(0, j);
    for (int i = part == Part::lower ? j : 0; i < n; ++i) visit(column[i]);
  }
}
template <Part part, class S, class Size, class Visit>
BATCHEIG_INLINE void for_each_entry(Matrix<S, Size>& square, Visit visit) {
  for_each_entry<part>(square, square.n, visit);
}

// The largest |value(i)| for i < count, or NaN if one is. Compilers vectorise a maximum only over integers.
template <class T, class Value>
BATCHEIG_INLINE T largest_magnitude(int count, Value value) {
  using Bits = typename Format<T>::Bits;
  Bits top = 0;
  for (int i = 0; i < count; ++i) {
    const Bits bits = bit_cast<Bits>(value(i)) & (~Bits{} >> 1);
    top = bits > top ? bits : top;
  }
  return bit_cast<T>(top);
}

// The largest real or imaginary part of `count` entries of a matrix that is alone, or NaN if there is one.
template <class S>
BATCHEIG_INLINE Real<S> largest_part(int count, const S* x) {
  const Real<S>* const numbers = reinterpret_cast<const Real<S>*>(x);
  return largest_magnitude<Real<S>>(count * (is_complex<S> ? 2 : 1), [&](int i) { return numbers[i]; });
}

template <class S>
bool has_finite_columns(const Matrix<S>& x, int columns) {
  for (int j = 0; j < columns; ++j)
    if (!is_finite(largest_part(x.n, &x(0, j)))) return false;
  return true;
}

// Finds the largest real or imaginary part. Returns the finite lanes; the others become zero matrices.
template <Part part, class S, class Size>
BATCHEIG_INLINE Mask<Real<S>> screen(Matrix<S, Size>& a, Size columns, Real<S>& largest) {
  using V = Real<S>;
  V top(0);
  Mask<V> finite(true);
  if constexpr (is_alone<S, Size>) {
    for (int j = 0; j < columns; ++j) {
      const int first = part == Part::lower ? j : 0;
      const V here = largest_part(a.n - first, &a(first, j));
      top = max(top, here);
      finite = finite & is_finite(here);
    }
  } else {
    for_each_entry<part>(a, columns, [&](const S& x) {
      top = max(top, largest_part(x));
      finite = finite & is_finite(real(x));
      if constexpr (is_complex<S>) finite = finite & is_finite(x.im);
    });
  }
  largest = select(finite, top, V(0));
  if (any(!finite)) for_each_entry<part>(a, columns, [&](S& x) { x = select(finite, x, zero<S>()); });
  return finite;
}
template <Part part, class S, class Size>
BATCHEIG_INLINE Mask<Real<S>> screen(Matrix<S, Size>& square, Real<S>& largest) {
  return screen<part>(square, square.n, largest);
}

// Scales a, whose `largest` part is known, by a power of two so that it is about 1 (at least eps, if subnormal).
// Returns that power, whose inverse is normal too.
template <Part part, class S, class Size>
BATCHEIG_INLINE Real<S> scale_by_largest(Matrix<S, Size>& a, const Real<S>& largest) {
  const Real<S> factor = unit_scale(max(largest, Real<S>(Limits<Real<S>>::tiny)));
  for_each_entry<part>(a, [&](S& x) { x = x * factor; });
  return factor;
}

}  // namespace batcheig::BATCHEIG_TARGET
