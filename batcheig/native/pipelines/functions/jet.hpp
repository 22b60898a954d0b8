// A matrix with its change in one direction, which products carry along by Leibniz's rule. So each method for f(A) also
// gives the Fréchet derivative L(A, E). The products come from an `Algebra`:
//
//   void multiply(update, c, a, b, rows, columns, terms);    c(rows, columns) = or ±= a(rows, terms) b(terms, columns)
//   int slab;              how many terms of a triangular product to take at once
//   bool interrupted();
//
// A range of rows starts at a multiple of `slab`, or in a complex matrix of 8, and ends at one or at n. An algebra may
// run on into a column's padding.
#pragma once

#include "simd/range.hpp"
#include "simd/scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Stray subnormal numbers in the padding would be slow.
template <class S, class Size>
BATCHEIG_INLINE void clear_padding(Matrix<S, Size>& a) {
  if constexpr (!is_fixed<Size>)
    for (int j = 0; j < a.n; ++j)
      for (int i = a.n; i < a.stride; ++i) a(i, j) = zero<S>();
}

// All its real numbers, with the padding.
template <class S, class Size>
BATCHEIG_INLINE long long number_count(const Matrix<S, Size>& a) {
  return a.stride * int(a.n) * (is_complex<S> ? 2 : 1);
}
template <class S, class Size>
BATCHEIG_INLINE Real<S>* numbers_of(Matrix<S, Size>& a) {
  return reinterpret_cast<Real<S>*>(a.data);
}

// Matrices of a fixed size never have a change.
template <class S, class Size = int>
struct Jet {
  Matrix<S, Size> value, change;
  bool has_change;

  BATCHEIG_INLINE Jet(Size n, bool with_change, Arena& arena)
      : value(n, n, arena), change(n, with_change ? int(n) : 0, arena), has_change(with_change) {
    for (int p = 0; p < parts(); ++p) clear_padding(part(p));
  }
  BATCHEIG_INLINE int parts() const { return is_fixed<Size> ? 1 : 1 + has_change; }
  BATCHEIG_INLINE Matrix<S, Size>& part(int p) { return p ? change : value; }
};

// Copies `from` in the chosen lanes.
template <class S, class Size>
BATCHEIG_STAGE void copy_where(const Mask<Real<S>>& chosen, Jet<S, Size>& from, Jet<S, Size>& to) {
  for (int p = 0; p < to.parts(); ++p) {
    Real<S>*const x = numbers_of(from.part(p)), *const y = numbers_of(to.part(p));
    for (long long k = 0, count = number_count(to.value); k < count; ++k) y[k] = select(chosen, x[k], y[k]);
  }
}

template <class S, class Size>
BATCHEIG_INLINE void set_zero(Matrix<S, Size>& a) {
  __builtin_memset(static_cast<void*>(a.data), 0, number_count(a) * sizeof(Real<S>));
}

// The largest sum of a row's sizes.
template <class S, class Size>
BATCHEIG_INLINE Real<S> row_norm(const Matrix<S, Size>& a, Real<S>* sums) {
  const Size n = a.n;
  for (int i = 0; i < n; ++i) sums[i] = abs1(a(i, 0));
  for (int j = 1; j < n; ++j)
    for (int i = 0; i < n; ++i) sums[i] = sums[i] + abs1(a(i, j));
  Real<S> largest = sums[0];
  for (int i = 1; i < n; ++i) largest = max(largest, sums[i]);
  return largest;
}

// Where a factor has entries. The zeros are stored. Only a right factor may be Hessenberg, or `filled`: Hessenberg in
// some lanes, whose terms must be summed as if it were so in all.
enum class Form { full, triangular, hessenberg, filled };

// c = a b, or c + a b.
template <class S, class Algebra>
BATCHEIG_STAGE void multiply(Algebra& algebra, Update update, Matrix<S>& c, const Matrix<S>& a, const Matrix<S>& b,
                             Form left = Form::full, Form right = Form::full) {
  const Range all{0, c.n};
  if ((left == Form::full && right == Form::full) || c.n <= Algebra::slab)
    return algebra.multiply(update, c, a, b, all, all, all);
  if (update == Update::assign) set_zero(c);
  for (int k = 0; k < c.n; k += Algebra::slab) {
    const Range terms{k, smaller(k + Algebra::slab, c.n)};
    const int first_column = right == Form::triangular ? k : right == Form::hessenberg ? larger(k - 1, 0) : 0;
    algebra.multiply(Update::add, c, a, b, {0, left == Form::full ? c.n : terms.end}, {first_column, c.n}, terms);
  }
}

// `form` is that of the values.
template <class S, class Size, class Algebra>
BATCHEIG_INLINE void multiply(Algebra& algebra, Update update, Jet<S, Size>& c, const Jet<S, Size>& a,
                              const Jet<S, Size>& b, Form form = Form::full) {
  if constexpr (is_fixed<Size>) {
    algebra.multiply(update, c.value, a.value, b.value);
  } else {
    multiply(algebra, update, c.value, a.value, b.value, form, form);
    if (!c.has_change) return;
    multiply(algebra, update, c.change, a.value, b.change, form, Form::full);
    multiply(algebra, Update::add, c.change, a.change, b.value, Form::full, form);
  }
}

// Replaces x by f(x) in the chosen lanes. f takes and returns a complex double.
template <class S, class F>
BATCHEIG_STAGE void map_chosen_lanes(const Mask<Real<S>>& chosen, S& x, F f) {
  using V = Real<S>;
  const V flags = select(chosen, V(1), V(0));
  for (int l = 0; l < width<V>; ++l) {
    if (!lane(flags, l)) continue;
    const Complex<double> y = f(Complex<double>(lane(number(x, 0), l), is_complex<S> ? lane(number(x, 1), l) : 0));
    for (int p = 0; p <= is_complex<S>; ++p) lane(number(x, p), l) = Element<V>(p ? y.im : y.re);
  }
}

}  // namespace batcheig::BATCHEIG_TARGET
