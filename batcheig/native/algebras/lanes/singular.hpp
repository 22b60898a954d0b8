// The Algebra of pipelines/singular.hpp with one matrix per lane: Householder reduction to a bidiagonal, then QL.
#pragma once

#include "algebras/lanes/bidiagonal_ql.hpp"
#include "algebras/lanes/bidiagonalize.hpp"
#include "algebras/lanes/rotations.hpp"
#include "pipelines/singular.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S, class Size>
struct SingularLanes {
  using V = Real<S>;
  static constexpr int headroom = Limits<V>::bias - 20;
  Prefetcher prefetcher;

  BATCHEIG_STAGE SingularOutcome<V> decompose(const Task& task, Matrix<S, Size>& a, SingularSystem<S, Size>& system,
                                              Arena& arena) {
    const Size n = system.w.n;
    Vector<V, Size> d(n, arena), e(n, arena), position(n, arena);
    const Bidiagonalization<S, Size> reduction(a, n, d.data, e.data, arena);
    // The large entries tend to come first, and QL wants them last.
    reverse(n, d.data), reverse(n - 1, e.data);
    const auto values = [&](auto& left, auto& right) BATCHEIG_INLINE_LAMBDA {
      const Mask<V> converged = bidiagonal_ql(n, d.data, e.data, left, right, prefetcher, arena);
      number_positions(n, position.data);
      reverse(n, d.data), reverse(n, position.data);
      sort_by(n, d.data, position.data, [](const V& x) { return -abs(x); });
      for (int j = 0; j < n; ++j) system.s[j] = abs(d[j]);
      return converged;
    };
    if (!task.right_vectors) {
      NoRotations none;
      return {values(none, none), V(1)};
    }

    Rotations<V, Size> left(n, arena), right(n, arena);
    SingularOutcome<V> outcome{values(left, right), reduction.orientation()};
    Matrix<S, Size>&u = system.u, &w = system.w;
    for (int j = 0; !is_fixed<Size> && j < system.u_columns; ++j)
      for (int i = j < n ? n : 0; i < u.n; ++i) u(i, j) = i == j ? one<S>() : zero<S>();
    left.columns(position.data, n, u), right.columns(position.data, n, w);
    for (int j = 0; j < n; ++j) {
      reverse(n, &u(0, j)), reverse(n, &w(0, j));
      const V sign = signed_like(V(1), d[j]);
      for (int i = 0; i < n; ++i) w(i, j) = w(i, j) * sign;
      outcome.orientation = outcome.orientation * sign;
    }
    reduction.restore(u, system.u_columns, w);
    return outcome;
  }

  BATCHEIG_INLINE void multiply(const Matrix<S, Size>& x, const Matrix<S, Size>& y, Size terms, Matrix<S, Size>& z) {
    for (int j = 0; j < y.n; ++j) {
      for_blocks<reflector_block<S, Size>>(0, x.n, [&](auto block, int i) BATCHEIG_INLINE_LAMBDA {
        constexpr int rows = decltype(block)::value;
        S sum[rows];
        for (int r = 0; r < rows; ++r) sum[r] = zero<S>();
        for (int k = 0; k < terms; ++k)
          for (int r = 0; r < rows; ++r) sum[r] = mul_add(x(i + r, k), y(j, k), sum[r]);
        for (int r = 0; r < rows; ++r) z(i + r, j) = sum[r];
      });
    }
  }

 private:
  template <class T>
  static BATCHEIG_INLINE void reverse(int count, T* x) {
    for (int i = 0; i < count / 2; ++i) exchange(x[i], x[count - 1 - i]);
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
