// Moving the eigenvalues in a region of the plane to the top of a Schur form, in their order. LAPACK's xTREXC does it,
// one lane at a time, since each matrix has exchanges of its own.
#pragma once

#include "algebras/lapack/call.hpp"
#include "include/batcheig.h"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
class SchurSorter {
 public:
  using V = Real<S>;
  using T = Element<V>;

  // The eigenvalues are those of t times 2^exponent. Counts those in the region. Returns false if two were too close to
  // exchange, or if rounding has moved some across the region's edge so that they no longer lead.
  bool sort_lane(int region, Matrix<S>& t, Matrix<S>& z, int l, T exponent, T& count, Arena& arena) const {
    const int n = t.n;
    const auto mark = arena.mark();
    Matrix<One> one_t(n, n, arena), one_z(n, n, arena);
    Vector<bool> wanted(n, arena);
    for_numbers(t, one_t, l, [](T& many, T& one) { one = many; });
    bool sorted = choose(region, one_t, exponent, wanted, count);
    if (!sorted) {
      for_numbers(z, one_z, l, [](T& many, T& one) { one = many; });
      sorted = move_to_top(wanted, one_t, one_z, arena) && choose(region, one_t, exponent, wanted, count);
      for_numbers(t, one_t, l, [](T& many, T& one) { many = one; });
      for_numbers(z, one_z, l, [](T& many, T& one) { many = one; });
    }
    arena.rewind(mark);
    return sorted;
  }

  // The same for one large matrix, in place, by an algebra that can `reorder`.
  template <class Algebra>
  static bool sort_with(Algebra& algebra, int region, Matrix<S>& t, Matrix<S>& z, T exponent, T& count, Arena& arena) {
    Vector<bool> wanted(t.n, arena);
    return choose(region, t, exponent, wanted, count) ||
           (algebra.reorder(t, z, wanted.data, arena) && choose(region, t, exponent, wanted, count));
  }

 private:
  static T without_lanes(V);
  static Complex<T> without_lanes(Complex<V>);
  using One = decltype(without_lanes(S()));

  template <class Visit>
  static void for_numbers(Matrix<S>& many, Matrix<One>& one, int l, Visit visit) {
    for (int j = 0; j < many.n; ++j)
      for (int i = 0; i < many.n; ++i)
        for (int part = 0; part <= is_complex<S>; ++part)
          visit(lane(number(many(i, j), part), l), number(one(i, j), part));
  }

  bool move_to_top(const Vector<bool>& wanted, Matrix<One>& t, Matrix<One>& z, Arena& arena) const {
    Vector<One> work(t.n, arena);
    const auto trexc = [&](auto... rest) {
      return trexc_.succeeds('V', t.n, t.data, t.stride, z.data, z.stride, rest...);
    };
    for (int k = 0, top = 0, size; k < t.n; k += size) {
      size = !is_complex<S> && k + 1 < t.n && real(t(k + 1, k)) != 0 ? 2 : 1;
      if (!wanted[k]) continue;
      if (!(is_complex<S> ? trexc(k + 1, top + 1) : trexc(k + 1, top + 1, work.data))) return false;
      top += size;
    }
    return true;
  }

  // Marks and counts the eigenvalues in the region, and returns whether they lead.
  static bool choose(int region, const Matrix<One>& t, T exponent, Vector<bool>& wanted, T& count) {
    const WidePower<T> unscale(exponent);
    int inside = 0;
    bool lead = true;
    for (int k = 0; k < t.n; ++k) {
      Complex<T> w(t(k, k));
      if constexpr (!is_complex<S>) {
        const int other = k + 1 < t.n && t(k + 1, k) != 0 ? k + 1 : k > 0 && t(k, k - 1) != 0 ? k - 1 : k;
        if (other != k) w.im = sqrt(abs(t(k, other))) * sqrt(abs(t(other, k)));
      }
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

  Routine<One> trexc_{"trexc"};
};

}  // namespace batcheig::BATCHEIG_TARGET
