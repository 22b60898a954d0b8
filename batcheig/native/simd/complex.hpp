// Complex numbers over any lane type, and the real twins of their functions, so that one kernel serves both.
// At width 1 the layout is LAPACK's.
#pragma once

#include "simd/lanes.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class V>
struct Complex {
  V re, im;

  Complex() = default;
  BATCHEIG_INLINE explicit Complex(const V& real) : re(real), im(0) {}
  BATCHEIG_INLINE Complex(const V& real, const V& imaginary) : re(real), im(imaginary) {}

  using C = Complex;
  using In = const Complex&;
  friend BATCHEIG_INLINE C operator+(In a, In b) { return {a.re + b.re, a.im + b.im}; }
  friend BATCHEIG_INLINE C operator-(In a, In b) { return {a.re - b.re, a.im - b.im}; }
  friend BATCHEIG_INLINE C operator-(In a) { return {-a.re, -a.im}; }
  friend BATCHEIG_INLINE C operator*(In a, const V& b) { return {a.re * b, a.im * b}; }
  friend BATCHEIG_INLINE C operator*(const V& a, In b) { return b * a; }
  friend BATCHEIG_INLINE C operator*(In a, In b) {
    return {mul_sub(a.im, b.im, a.re * b.re), mul_add(a.im, b.re, a.re * b.im)};
  }
  friend BATCHEIG_INLINE C mul_add(const V& a, In b, In c) { return {mul_add(a, b.re, c.re), mul_add(a, b.im, c.im)}; }
  friend BATCHEIG_INLINE C mul_sub(const V& a, In b, In c) { return {mul_sub(a, b.re, c.re), mul_sub(a, b.im, c.im)}; }
  friend BATCHEIG_INLINE C mul_add(In a, In b, In c) {
    return {mul_sub(a.im, b.im, mul_add(a.re, b.re, c.re)), mul_add(a.im, b.re, mul_add(a.re, b.im, c.im))};
  }
  friend BATCHEIG_INLINE C mul_sub(In a, In b, In c) {
    return {mul_add(a.im, b.im, mul_sub(a.re, b.re, c.re)), mul_sub(a.im, b.re, mul_sub(a.re, b.im, c.im))};
  }
  friend BATCHEIG_INLINE C in_register(In a) { return {in_register(a.re), in_register(a.im)}; }
  friend BATCHEIG_INLINE C select(const Mask<V>& mask, In yes, In no) {
    return {select(mask, yes.re, no.re), select(mask, yes.im, no.im)};
  }
};

template <class S>
struct ScalarTraits {
  using Real = S;
  using OneLane = Element<S>;
  static constexpr bool complex = false;
};
template <class V>
struct ScalarTraits<Complex<V>> {
  using Real = V;
  using OneLane = Complex<Element<V>>;
  static constexpr bool complex = true;
};
template <class S>
using Real = typename ScalarTraits<S>::Real;
template <class S>
using OneLane = typename ScalarTraits<S>::OneLane;  // the number in one lane of S
template <class S>
constexpr bool is_complex = ScalarTraits<S>::complex;

template <class S>
BATCHEIG_INLINE S zero() {
  return S(Real<S>(0));
}

template <class S>
BATCHEIG_INLINE S one() {
  return S(Real<S>(1));
}

template <class S>
BATCHEIG_INLINE Real<S> real(const S& x) {
  if constexpr (is_complex<S>)
    return x.re;
  else
    return x;
}

template <class S>
BATCHEIG_INLINE Real<S> imag(const S& x) {
  if constexpr (is_complex<S>)
    return x.im;
  else
    return Real<S>(0);
}

template <class S>
BATCHEIG_INLINE S conj(const S& x) {
  if constexpr (is_complex<S>)
    return {x.re, -x.im};
  else
    return x;
}

// The real part of x for 0, and the imaginary part for 1.
template <class S>
BATCHEIG_INLINE Real<S>& number(S& x, [[maybe_unused]] int part) {
  if constexpr (is_complex<S>)
    return part ? x.im : x.re;
  else
    return x;
}

// |x|²
template <class S>
BATCHEIG_INLINE Real<S> abs2(const S& x) {
  if constexpr (is_complex<S>)
    return mul_add(x.re, x.re, x.im * x.im);
  else
    return x * x;
}

// sum + |x|²
template <class S>
BATCHEIG_INLINE Real<S> add_abs2(const S& x, const Real<S>& sum) {
  if constexpr (is_complex<S>)
    return sum + abs2(x);
  else
    return mul_add(x, x, sum);
}

// |re| + |im|: the magnitude within a factor of √2, free of underflow.
template <class S>
BATCHEIG_INLINE Real<S> abs1(const S& x) {
  if constexpr (is_complex<S>)
    return abs(x.re) + abs(x.im);
  else
    return abs(x);
}

// max(|re|, |im|), which cannot overflow.
template <class S>
BATCHEIG_INLINE Real<S> largest_part(const S& x) {
  if constexpr (is_complex<S>)
    return max(abs(x.re), abs(x.im));
  else
    return abs(x);
}

// c + conj(a) b
template <class S>
BATCHEIG_INLINE S conj_mul_add(const S& a, const S& b, const S& c) {
  if constexpr (is_complex<S>) {
    return {mul_add(a.im, b.im, mul_add(a.re, b.re, c.re)), mul_sub(a.im, b.re, mul_add(a.re, b.im, c.im))};
  } else {
    return mul_add(a, b, c);
  }
}

// c - conj(a) b
template <class S>
BATCHEIG_INLINE S conj_mul_sub(const S& a, const S& b, const S& c) {
  if constexpr (is_complex<S>) {
    return {mul_sub(a.im, b.im, mul_sub(a.re, b.re, c.re)), mul_add(a.im, b.re, mul_sub(a.re, b.im, c.im))};
  } else {
    return mul_sub(a, b, c);
  }
}

// 1 / x, for x whose square is a normal number.
template <class S>
BATCHEIG_INLINE S reciprocal(const S& x) {
  if constexpr (is_complex<S>)
    return conj(x) * (Real<S>(1) / abs2(x));
  else
    return S(1) / x;
}

template <class S>
BATCHEIG_INLINE bool is_zero_in_lane(const S& x, int index) {
  if constexpr (is_complex<S>)
    return lane(x.re, index) == 0 && lane(x.im, index) == 0;
  else
    return lane(x, index) == 0;
}

template <class From, class To>
BATCHEIG_INLINE void copy_lane(From& from, int from_index, To& to, int to_index) {
  for (int part = 0; part <= is_complex<To>; ++part)
    lane(number(to, part), to_index) = lane(number(from, part), from_index);
}

template <class S>
BATCHEIG_INLINE void exchange(S& a, S& b) {
  const S kept = a;
  a = b, b = kept;
}

template <class S>
BATCHEIG_INLINE void swap_lane(S& a, S& b, int index) {
  for (int part = 0; part <= is_complex<S>; ++part)
    exchange(lane(number(a, part), index), lane(number(b, part), index));
}

}  // namespace batcheig::BATCHEIG_TARGET
