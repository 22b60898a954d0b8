// Householder reduction of a matrix with no more columns than rows to a real upper bidiagonal, A = Q B Pᵀ (Golub and
// Van Loan, 5.4.8). Q's reflectors are left in the columns and P's in the rows. With the plain transpose, a row is
// treated just as a column is.
//
// Entries may span the whole range: each reflector scales its own squares, and drops nothing.
#pragma once

#include "algebras/lanes/householder.hpp"
#include "simd/scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

// A long sum is taken in runs, or its rounding would grow with the height of the matrix.
constexpr int summed_run = 64;

// H = I - tau v vᴴ, kept in the row or column that it cleared. v[0] is 1, whatever is stored there.
template <class S>
struct LineReflector {
  using V = Real<S>;
  S* v;
  long long step;
  int length;

  // Replaces the line x by v, and returns beta: Hᴴ x = beta e₁.
  BATCHEIG_INLINE V make(S& tau) const {
    tau = zero<S>();
    if (is_identity()) return real(v[0]);
    V tail(0), squares(0);
    for (int i = 1; i < length; ++i) tail = max(tail, largest_part(v[i * step]));
    const V scale = inverse_binade(max(max(tail, largest_part(v[0])), V(Limits<V>::tiny)));
    for (int begin = 1; begin < length; begin += summed_run) {
      V run(0);
      for (int i = begin; i < end_of_run(begin); ++i) run = add_abs2(v[i * step] * scale, run);
      squares = squares + run;
    }
    const V least = select(tail > V(0), V(2 * Limits<V>::tiny / Limits<V>::eps), V(0));
    const Reflector<S> reflector(v[0] * scale, max(squares, least));
    for (int i = 1; i < length; ++i) v[i * step] = (v[i * step] * scale) * reflector.scale;
    tau = reflector.tau;
    return reflector.beta * inverse_binade(scale);
  }

  // Multiplies `Lines` lines by H. Entry i of line c is x[i * along + c * across].
  template <int Lines>
  BATCHEIG_INLINE void apply(const S& tau, S* x, long long along, long long across) const {
    if (is_identity()) return;
    S weight[Lines], run[Lines];
    for (int c = 0; c < Lines; ++c) weight[c] = x[c * across];
    for (int begin = 1; begin < length; begin += summed_run) {
      for (int c = 0; c < Lines; ++c) run[c] = conj(v[begin * step]) * x[begin * along + c * across];
      for (int i = begin + 1; i < end_of_run(begin); ++i) {
        const S vi = in_register(v[i * step]);
        for (int c = 0; c < Lines; ++c) run[c] = conj_mul_add(vi, x[i * along + c * across], run[c]);
      }
      for (int c = 0; c < Lines; ++c) weight[c] = weight[c] + run[c];
    }
    for (int c = 0; c < Lines; ++c) {
      weight[c] = weight[c] * tau;
      x[c * across] = x[c * across] - weight[c];
    }
    for (int i = 1; i < length; ++i) {
      const S vi = v[i * step];
      for (int c = 0; c < Lines; ++c) x[i * along + c * across] = mul_sub(vi, weight[c], x[i * along + c * across]);
    }
  }

  // Multiplies the next `lines`, which are `across` apart, by Hᴴ. Where v has one entry, H exchanges two rows. That is
  // done apart in the `sparse` lanes, if those are given: an update would leave one row's rounding errors in the other.
  template <int Block>
  BATCHEIG_INLINE void apply_to_next(S tau, int lines, long long across, const Mask<V>* sparse) const {
    const Mask<V> lacks_head = sparse ? *sparse & (largest_part(v[0]) == V(0)) : Mask<V>(false);
    if (sparse && any(lacks_head)) {
      V entries(0);
      for (int i = 1; i < length; ++i) entries = entries + select(largest_part(v[i * step]) > V(0), V(1), V(0));
      const Mask<V> exchanges = lacks_head & (entries == V(1));
      for (int i = 1; i < length; ++i) {
        const S phase = v[i * step];
        const Mask<V> here = exchanges & (largest_part(phase) > V(0));
        for (int c = 1; any(here) && c <= lines; ++c) {
          const S head = v[c * across], other = v[c * across + i * step];
          v[c * across] = select(here, -(conj(phase) * other), head);
          v[c * across + i * step] = select(here, -(phase * head), other);
        }
      }
      tau = select(exchanges, zero<S>(), tau);
    }
    for_blocks<Block>(1, lines + 1, [&](auto size, int c) BATCHEIG_INLINE_LAMBDA {
      apply<decltype(size)::value>(conj(tau), v + c * across, step, across);
    });
  }

 private:
  BATCHEIG_INLINE bool is_identity() const { return !is_complex<S> && length == 1; }
  BATCHEIG_INLINE int end_of_run(int begin) const { return begin + summed_run < length ? begin + summed_run : length; }
};

// The Q of a reduction, kept in the columns that it cleared.
template <class S, class Size>
struct ColumnReflectors {
  Matrix<S, Size>& a;
  Vector<S, Size> tau;

  // Clears column k of n below the diagonal, and returns what is left on it.
  BATCHEIG_INLINE Real<S> clear_column(int k, Size n, const Mask<Real<S>>* sparse) {
    const Real<S> beta = line(k).make(tau[k]);
    if (k + 1 < n) line(k).template apply_to_next<block>(tau[k], n - 1 - k, a.stride, sparse);
    return beta;
  }

  // u ← Q u, for its first `columns` columns.
  BATCHEIG_INLINE void multiply(Size n, Matrix<S, Size>& u, Size columns) const {
    for_blocks<block>(0, columns, [&](auto size, int j) BATCHEIG_INLINE_LAMBDA {
      for_each_index(n, [&](int done) BATCHEIG_INLINE_LAMBDA {
        const int k = n - 1 - done;
        line(k).template apply<decltype(size)::value>(tau[k], &u(k, j), 1, u.stride);
      });
    });
  }

 private:
  static constexpr int block = reflector_block<S, Size>;
  BATCHEIG_INLINE LineReflector<S> line(int k) const { return {&a(k, k), 1, a.n - k}; }
};

template <class S, class Size>
struct Bidiagonalization {
  using V = Real<S>;
  Matrix<S, Size>& a;
  const Size n;  // columns
  ColumnReflectors<S, Size> q;
  Vector<S, Size> right_tau;

  // B has the diagonal d, and e[k] beside d[k].
  BATCHEIG_INLINE Bidiagonalization(Matrix<S, Size>& matrix, Size columns, V* d, V* e, const Mask<V>* sparse,
                                    Arena& arena)
      : a(matrix), n(columns), q{matrix, {n, arena}}, right_tau(n, arena) {
    for_each_index(n, [&](int k) BATCHEIG_INLINE_LAMBDA {
      d[k] = q.clear_column(k, n, sparse);
      if (k + 1 == n) return;
      e[k] = right(k).make(right_tau[k]);
      right(k).template apply_to_next<block>(right_tau[k], a.n - 1 - k, 1, sparse);
    });
  }

  // u ← Q u and w ← P w, for so many of their columns.
  BATCHEIG_INLINE void restore(Matrix<S, Size>& u, Size u_columns, Matrix<S, Size>& w, Size w_columns) const {
    q.multiply(n, u, u_columns);
    for_blocks<block>(0, w_columns, [&](auto size, int j) BATCHEIG_INLINE_LAMBDA {
      for_each_index(n, [&](int done) BATCHEIG_INLINE_LAMBDA {
        const int k = n - 2 - done;
        if (k >= 0) right(k).template apply<decltype(size)::value>(right_tau[k], &w(k + 1, j), 1, w.stride);
      });
    });
  }

  // det Q · det P, if they are real.
  BATCHEIG_INLINE V orientation() const {
    V sign(1);
    for (int k = 0; k < n; ++k) sign = select(real(q.tau[k]) != V(0), -sign, sign);
    for (int k = 0; k + 1 < n; ++k) sign = select(real(right_tau[k]) != V(0), -sign, sign);
    return sign;
  }

 private:
  static constexpr int block = reflector_block<S, Size>;
  BATCHEIG_INLINE LineReflector<S> right(int k) const { return {&a(k, k + 1), a.stride, n - 1 - k}; }
};

}  // namespace batcheig::BATCHEIG_TARGET
