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

  BATCHEIG_INLINE SingularOutcome<V> decompose(const Task& task, Matrix<S, Size>& a, SingularSystem<S, Size>& system,
                                               Arena& arena) {
    const Size n = system.w.n;
    V smallest(Limits<V>::huge);
    for_each_entry<Part::whole>(a, n, [&](const S& x) { smallest = min(smallest, largest_part(x)); });
    const Mask<V> sparse = smallest == V(0);
    if constexpr (is_fixed<Size>) {
      if (!any(sparse)) return by_bidiagonal<false>(task, a, sparse, system, arena);
    } else if (n > 3 && a.n >= (task.right_vectors ? 4 : 2) * n) {
      return by_qr(task, a, sparse, system, arena);
    }
    return by_bidiagonal<true>(task, a, sparse, system, arena);
  }

  BATCHEIG_INLINE void multiply(const Matrix<S, Size>& x, const Matrix<S, Size>& y, Size terms, Matrix<S, Size>& z,
                                Part part) {
    for (int j = 0; j < y.n; ++j) {
      const int top = part == Part::lower ? j : 0;
      for_blocks<reflector_block<S, Size>>(top, x.n, [&](auto block, int i) BATCHEIG_INLINE_LAMBDA {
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
  // The care for sparse matrices is compiled apart, since it would cost a full 3×3 a quarter of its speed.
  template <bool AnySparse>
  BATCHEIG_STAGE SingularOutcome<V> by_bidiagonal(const Task& task, Matrix<S, Size>& a, const Mask<V>& sparse,
                                                  SingularSystem<S, Size>& system, Arena& arena) {
    const Size n = system.w.n, count = system.count;
    Vector<V, Size> d(n, arena), e(n, arena), position(n, arena);
    const Bidiagonalization<S, Size> reduction(a, n, d.data, e.data, AnySparse ? &sparse : nullptr, arena);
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
    if constexpr (!is_fixed<Size>) pad_with_identity(system);
    left.columns(position.data, count, u), right.columns(position.data, count, w);
    for (int j = 0; j < count; ++j) {
      reverse(n, &u(0, j)), reverse(n, &w(0, j));
      const V sign = signed_like(V(1), d[j]);
      for (int i = 0; i < n; ++i) w(i, j) = w(i, j) * sign;
      outcome.orientation = outcome.orientation * sign;
    }
    reduction.restore(u, system.u_columns, w, count);
    return outcome;
  }

  // Fills u outside its leading n×n.
  static void pad_with_identity(SingularSystem<S, Size>& system) {
    const int n = system.w.n;
    for (int j = 0; j < system.u_columns; ++j)
      for (int i = j < n ? n : 0; i < system.u.n; ++i) system.u(i, j) = i == j ? one<S>() : zero<S>();
  }

  // A = Q R, so U is Q times that of R. No reflector then runs along the rows of the tall matrix.
  BATCHEIG_STAGE SingularOutcome<V> by_qr(const Task& task, Matrix<S>& a, const Mask<V>& sparse,
                                          SingularSystem<S, int>& system, Arena& arena) {
    const int n = system.w.n;
    ColumnReflectors<S, int> q{a, {n, arena}};
    Matrix<S> r(n, n, arena);
    for (int k = 0; k < n; ++k) {
      for (int i = 0; i < n; ++i) r(i, k) = i < k ? a(i, k) : zero<S>();
      r(k, k) = S(q.clear_column(k, n, &sparse));
    }
    SingularSystem<S, int> top = system.square_part();
    const SingularOutcome<V> outcome = by_bidiagonal<true>(task, r, sparse, top, arena);
    if (task.right_vectors) pad_with_identity(system), q.multiply(n, system.u, system.u_columns);
    return outcome;
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
