// The `reorder` of pipelines/schur.hpp by LAPACK's xTREXC, on a copy of one lane.
#pragma once

#include "algebras/lapack/call.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
struct LapackReordering {
  using One = OneLane<S>;

  static bool reorder(Matrix<S>& all_t, Matrix<S>& all_z, int l, const bool* wanted, Arena& arena) {
    const int n = all_t.n;
    Matrix<One> t(n, n, arena), z(n, n, arena);
    Vector<One> work(n, arena);
    for (int j = 0; j < n; ++j)
      for (int i = 0; i < n; ++i) copy_lane(all_t(i, j), l, t(i, j), 0), copy_lane(all_z(i, j), l, z(i, j), 0);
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
    for (int j = 0; j < n; ++j)
      for (int i = 0; i < n; ++i) copy_lane(t(i, j), 0, all_t(i, j), l), copy_lane(z(i, j), 0, all_z(i, j), l);
    return true;
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
