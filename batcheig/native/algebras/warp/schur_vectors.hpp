// Right eigenvectors from a Schur form A = Z T Zᴴ, as in algebras/lanes/schur_vectors.hpp, but all in place: shared
// memory sets how many matrices a GPU works on at once.
#pragma once

#include "algebras/lanes/schur_vectors.hpp"
#include "algebras/warp/schur.hpp"

namespace batcheig::BATCHEIG_TARGET {

// The complex entries above the diagonal. In a real matrix their imaginary parts lie in the transposed places below it.
template <class S>
struct UpperTriangle {
  using C = Complex<Real<S>>;
  SpreadMatrix<S> t;

  BATCHEIG_INLINE C operator()(int i, int j) const {
    if constexpr (is_complex<S>)
      return t(i, j);
    else
      return {t(i, j), t(j, i)};
  }

  BATCHEIG_INLINE void set(int i, int j, const C& x) const {
    if constexpr (is_complex<S>)
      t(i, j) = x;
    else
      t(i, j) = x.re, t(j, i) = x.im;
  }
};

// From a real Schur form to a complex one: t becomes an `UpperTriangle`, and the real Z inside x becomes x.
template <class V>
BATCHEIG_INLINE void triangularize(const SpreadMatrix<V>& t, V rounding, SpreadMatrix<Complex<V>>& x, Arena& arena) {
  using C = Complex<V>;
  const Spread n = t.n;
  const UpperTriangle<V> upper{t};
  SpreadVector<BlockRotation<V>> rotation(n, arena);
  const int own = group::rank();
  const unsigned blocks = group::vote(own + 1 < n && t(own + 1, own) != V(0));
  move_columns(real_matrix_in(x), x, own < n ? own : -1);
  for_each_column(n, n, [&](int k) {
    if (!group::has(blocks, k)) return;
    rotation[k] = BlockRotation<V>::of_block(t, k, block_at(t, k).offset, rounding);
    // The corner of Qᴴ B Q, for the block B itself.
    const BlockRotation<V> left = rotation[k].adjoint();
    const C inner = left.p * t(k, k + 1) + C((t(k, k) - t(k + 1, k + 1)) * left.s);
    upper.set(k, k + 1, inner * left.p - C(t(k + 1, k) * left.s * left.s));
  });
  const auto rotate = [&](const BlockRotation<V>& by, int i, int j, int next_i, int next_j) {
    C first = upper(i, j), second = upper(next_i, next_j);
    by.rotate(first, second);
    upper.set(i, j, first), upper.set(next_i, next_j, second);
  };
  for_each_column(n, n, [&](int j) {
    for (int k = 0; k + 1 < j; ++k)
      if (group::has(blocks, k)) rotate(rotation[k].adjoint(), k, j, k + 1, j);
  });
  for_each_column(n, n, [&](int i) {
    for (int k = 0; k + 1 < n; ++k) {
      if (!group::has(blocks, k)) continue;
      if (i < k) rotate(rotation[k].transpose(), i, k, i, k + 1);
      rotation[k].transpose().rotate(x(i, k), x(i, k + 1));
    }
  });
}

// Thread j solves (T - w[j]) y = 0. Row k of T serves only for row k of these solutions, which then takes its place.
// Returns y[j]. A pivot that vanishes is replaced by a rounding error, and y is scaled down before it can overflow.
template <class S>
BATCHEIG_INLINE Real<S> back_substitute_all(const UpperTriangle<S>& t, const Complex<Real<S>>* w, Real<S> rounding) {
  using V = Real<S>;
  using C = Complex<V>;
  const int n = t.t.n, j = group::rank();
  const C own_w = j < n ? w[j] : zero<C>();
  const V smallest_pivot = max(rounding, V(4 * Limits<V>::sqrt_tiny));
  TieBreaker<V> ties(n, rounding);
  V last(1);
  group::sync();
  for (int k = n - 2; k >= 0; --k) {
    const V rows_rounding = group::read(rounding, k);
    const bool takes_part = k < j && j < n;
    C y = zero<C>();
    if (takes_part) {
      y = t(k, j) * -last;
      for (int m = k + 1; m < j; ++m) y = mul_sub(t(k, m), t(m, j), y);
      const C pivot = w[k] - own_w;
      if (ties.drops(abs1(y), abs1(pivot), rows_rounding)) y = zero<C>();
      y = y * reciprocal(abs1(pivot) < smallest_pivot ? C(smallest_pivot) : pivot);
      ties.note_entry(abs1(y));
      if (abs1(y) > V(1 / Limits<V>::eps)) {
        const V scale = unit_scale(abs1(y));
        for (int m = k + 1; m < j; ++m) t.set(m, j, t(m, j) * scale);
        y = y * scale, last = last * scale;
        ties.note_scaling(scale);
      }
    }
    group::sync();
    if (takes_part) t.set(k, j, y);
  }
  group::sync();
  return last;
}

// x holds Z, or if that is real holds it as `real_matrix_in` says, and gets the eigenvectors. Destroys t.
// `rounding` is the rounding error of this thread's eigenvalue.
template <class S>
BATCHEIG_INLINE void spread_schur_vectors(const SpreadMatrix<S>& t, const Complex<Real<S>>* w, Real<S> rounding,
                                          SpreadMatrix<Complex<Real<S>>>& x, Arena& arena) {
  const Spread n = t.n;
  if constexpr (!is_complex<S>) triangularize(t, rounding, x, arena);
  const UpperTriangle<S> y{t};
  const Real<S> last = back_substitute_all(y, w, rounding);
  for_each_column(n, n, [&](int j) { t(j, j) = S(last); });
  for_each_column(n, n, [&](int i) {
    for (int j = n - 1; j >= 0; --j) {
      Complex<Real<S>> sum = x(i, j) * real(t(j, j));
      for (int m = 0; m < j; ++m) sum = mul_add(x(i, m), y(m, j), sum);
      x(i, j) = sum;
    }
  });
}

}  // namespace batcheig::BATCHEIG_TARGET
