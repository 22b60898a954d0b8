// The `reorder` of pipelines/schur.hpp by LAPACK's xTREXC, on a copy of one lane.
#pragma once

#include "algebras/lapack/call.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
class LapackReordering {
 public:
  static bool reorder(Matrix<S>& all_t, Matrix<S>& all_z, int l, const bool* wanted, Arena& arena) {
    const int n = all_t.n;
    Matrix<One> t(n, n, arena), z(n, n, arena);
    Vector<One> work(n, arena);
    const auto for_numbers = [&](auto visit) {
      for (int j = 0; j < n; ++j) {
        for (int i = 0; i < n; ++i) {
          for (int part = 0; part <= is_complex<S>; ++part) {
            visit(lane(number(all_t(i, j), part), l), number(t(i, j), part));
            visit(lane(number(all_z(i, j), part), l), number(z(i, j), part));
          }
        }
      }
    };
    for_numbers([](T& many, T& one) { one = many; });
    const Routine<One> routine{"trexc"};
    const auto trexc = [&](auto... rest) {
      return routine.succeeds('V', n, t.data, t.stride, z.data, z.stride, rest...);
    };
    for (int k = 0, top = 0, size; k < n; k += size) {
      size = !is_complex<S> && k + 1 < n && real(t(k + 1, k)) != 0 ? 2 : 1;
      if (!wanted[k]) continue;
      if (!(is_complex<S> ? trexc(k + 1, top + 1) : trexc(k + 1, top + 1, work.data))) return false;
      top += size;
    }
    for_numbers([](T& many, T& one) { many = one; });
    return true;
  }

 private:
  using T = Element<Real<S>>;
  static T without_lanes(Real<S>);
  static Complex<T> without_lanes(Complex<Real<S>>);
  using One = decltype(without_lanes(S()));
};

}  // namespace batcheig::BATCHEIG_TARGET
