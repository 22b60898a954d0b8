// The Algebra of pipelines/hermitian.hpp with a group of threads for each matrix: Householder reduction, then QL.
#pragma once

#include "algebras/lanes/cholesky.hpp"
#include "algebras/warp/householder.hpp"
#include "algebras/warp/jacobi.hpp"
#include "algebras/warp/tridiagonal_ql.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
struct HermitianWarp {
  using V = Real<S>;
  using Square = SpreadMatrix<S>;

  BATCHEIG_INLINE bool eigenpairs(const Task& task, Square& a, SpreadVector<V>& w, Square& z, Arena& arena) {
    const int n = a.n, i = group::rank();
    SpreadVector<S> tau(n, arena);
    fill_upper(a);
    const V subdiagonal = reduce_to_tridiagonal(a, tau, arena);
    TridiagonalRow<V> own{i < n ? real(a(i, i)) : V(0), subdiagonal};
    SpreadMatrix<V> rotations = real_matrix_in(z);
    if (!spread_ql(own, rotations, task.right_vectors, arena)) return false;
    select_eigenpairs(task, own.diagonal, rotations, w, z);
    for_each_column(a.n, task.right_vectors ? task.count : 0, [&](int j) {
      for (int k = reflector_count<S>(n) - 1; k >= 0; --k) reflect_columns<1>(a, k, tau[k], z, j);
    });
    return true;
  }

  // Column by column, with a thread for each row.
  BATCHEIG_INLINE bool cholesky(Square& b) {
    const int n = b.n, i = group::rank();
    group::sync();
    for (int j = 0; j < n; ++j) {
      const bool is_inside = j <= i && i < n;
      S x = is_inside ? b(i, j) : zero<S>();
      for (int k = 0; is_inside && k < j; ++k) x = conj_mul_sub(b(j, k), b(i, k), x);
      const V pivot = group::read(real(x), j), root = sqrt(pivot);
      if (is_inside) b(i, j) = i == j ? S(root) : x * (V(1) / root);
      group::sync();
      if (!(pivot > V(0))) return false;
    }
    return true;
  }

  // M A Mᴴ: M on each column, then its conjugate on each row.
  BATCHEIG_INLINE void reduce(int type, const Square& l, Square& a) {
    fill_upper(a);
    for_each_column(a.n, a.n, [&](int j) { reduce_line<false>(type, l, a.column(j)); });
    for_each_column(a.n, a.n, [&](int i) { reduce_line<true>(type, l, a.transposed().column(i)); });
  }

  BATCHEIG_INLINE void recover(int type, const Square& l, Square& z, int columns) {
    for_each_column(z.n, columns, [&](int j) {
      Square own = z.column(j);
      recover_pencil_vectors(type, l, own, 1);
    });
  }

  BATCHEIG_INLINE void recompose(const Square& z, const V* f, Square& a, Arena&) {
    BATCHEIG_TARGET::recompose(z, f, a);
  }

 private:
  // x ← L⁻¹ x for type 1, else Lᴴ x.
  template <bool conjugated>
  static BATCHEIG_INLINE void reduce_line(int type, const Square& l, const Square& x) {
    const auto factor = [&](int i, int j) { return conjugated ? conj(l(i, j)) : l(i, j); };
    for (int k = 0; k < l.n; ++k) {
      S sum = x(k, 0);
      if (type == 1) {
        for (int i = 0; i < k; ++i) sum = mul_sub(factor(k, i), x(i, 0), sum);
        sum = sum * (V(1) / real(l(k, k)));
      } else {
        sum = sum * real(l(k, k));
        for (int i = k + 1; i < l.n; ++i) sum = conj_mul_add(factor(i, k), x(i, 0), sum);
      }
      x(k, 0) = sum;
    }
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
