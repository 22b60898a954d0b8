// Bounds on the error of each entry of a Schur form, and of its root. Those of a sparse or graded matrix can be far
// below eps ‖A‖.
#pragma once

#include "pipelines/functions/jet.hpp"

namespace batcheig::BATCHEIG_TARGET {

// |Z|ᵀ (|A Z - Z T| + eps (|A| |Z| + |Z| |T|)), which bounds Z⁻¹ A Z - T. The second term is the residual's own error.
template <class S, class Algebra>
BATCHEIG_STAGE void bound_schur_errors(Algebra& algebra, const Matrix<S>& a, const Matrix<S>& t, const Matrix<S>& z,
                                       Matrix<Real<S>>& bound, Arena& arena) {
  using V = Real<S>;
  const int n = a.n;
  const ArenaScope scope(arena);
  Matrix<S> residual(n, n, arena);
  Matrix<V> z_sizes(n, n, arena), sum(n, n, arena);
  const auto sizes = [n](const Matrix<S>& x, const V& scale, Matrix<V>& to) -> Matrix<V>& {
    clear_padding(to);
    for (int j = 0; j < n; ++j)
      for (int i = 0; i < n; ++i) to(i, j) = abs1(x(i, j)) * scale;
    return to;
  };
  multiply(algebra, Update::assign, residual, a, z);
  multiply(algebra, Update::subtract, residual, z, t);
  sizes(residual, V(1), sum), sizes(z, V(1), z_sizes);
  multiply(algebra, Update::add, sum, sizes(a, V(Limits<V>::eps), bound), z_sizes);
  multiply(algebra, Update::add, sum, z_sizes, sizes(t, V(Limits<V>::eps), bound));
  take_adjoint(z_sizes);
  multiply(algebra, Update::assign, bound, z_sizes, sum);
}

// The `chosen` lanes in which no entry of the triangular root x is off by more than `limit`, if those of its square are
// off by up to `bound`, which is spoiled. It solves X E + E X = bound as if no term ever cancelled.
template <class V, class Algebra>
BATCHEIG_STAGE Mask<V> is_root_within(Algebra& algebra, const Matrix<Complex<V>>& x, Matrix<V>& bound, const V& limit,
                                      Mask<V> chosen, Arena& arena) {
  const int n = x.n;
  const ArenaScope scope(arena);
  Matrix<V> sizes(n, n, arena);
  for (int j = 0; j < n; ++j)
    for (int i = 0; i < j; ++i) sizes(i, j) = abs1(x(i, j));
  for (int j = 0; j < n && any(chosen) && !algebra.interrupted(); ++j) {
    V* const error = &bound(0, j);
    for (int k = 0; k < j; ++k)
      for (int i = 0; i < n; ++i) error[i] = mul_add(bound(i, k), sizes(k, j), error[i]);
    for (int i = n - 1; i >= 0; --i) {
      // The root of a zero is off by the root of its error.
      const V pivot = largest_part(x(i, i) + x(j, j)) + (i == j ? sqrt(error[i]) : V(0));
      error[i] = select(error[i] == V(0), V(0), error[i] / pivot);
      if (i == j)  // an eigenvalue may be on the wrong side of the negative axis
        error[i] = select((x(j, j).re > V(0)) & (x(j, j).re < error[i]), abs1(x(j, j)) * V(2), error[i]);
      chosen = chosen & (error[i] <= limit);
      const V own = error[i];
      for (int k = 0; k < i; ++k) error[k] = mul_add(sizes(k, i), own, error[k]);
    }
  }
  return chosen;
}

}  // namespace batcheig::BATCHEIG_TARGET
