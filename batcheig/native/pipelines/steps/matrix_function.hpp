// f(A) = Z f(W) Zᴴ for a Hermitian matrix, with f one of the named functions.
#pragma once

#include "pipelines/steps/columns.hpp"
#include "pipelines/steps/status.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class V, class F>
BATCHEIG_INLINE V map_lanes(V x, F f) {
  for (int i = 0; i < width<V>; ++i) lane(x, i) = f(lane(x, i));
  return x;
}

// Replaces the ascending eigenvalues w by f(w). Returns the lanes where the output can hold every value.
template <class V, class Size>
Mask<V> apply_function(const Task& task, Size n, V* w) {
  using T = Element<V>;
  const T exponent = T(task.exponent);
  const bool is_root = task.function == BATCHEIG_SQRT ||
                       (task.function == BATCHEIG_POWER && exponent > 0 && !is_finite(pow(T(-1), exponent)));
  const V noise = max(abs(w[0]), abs(w[n - 1])) * V(T(task.rounding));
  Mask<V> in_domain(true);
  for_each_column(n, n, [&](int i) BATCHEIG_INLINE_LAMBDA {
    V x = max(w[i], V(T(task.floor)));
    if (is_root) x = select(x >= -noise, max(x, V(0)), x);
    switch (task.function) {
      case BATCHEIG_SQRT: x = sqrt(x); break;
      case BATCHEIG_INVSQRT: x = V(1) / sqrt(x); break;
      case BATCHEIG_LOG: x = map_lanes(x, [](T y) { return log(y); }); break;
      case BATCHEIG_EXP: x = map_lanes(x, [](T y) { return exp(y); }); break;
      case BATCHEIG_POWER: x = map_lanes(x, [exponent](T y) { return pow(y, exponent); }); break;
    }
    in_domain = in_domain & fits_output(task, x);
    w[i] = x;
  });
  return in_all_columns(n, in_domain);
}

// The lower triangle of a ← Z diag(f) Zᴴ.
template <class S, class Size>
BATCHEIG_INLINE void recompose(const Matrix<S, Size>& z, const Real<S>* f, Matrix<S, Size>& a) {
  const Size n = a.n;
  for_each_column(n, n, [&](int j) BATCHEIG_INLINE_LAMBDA {
    S* const column = &a(0, j);
    for (int i = j; i < n; ++i) column[i] = zero<S>();
    for (int k = 0; k < n; ++k) {
      const S* const vector = &z(0, k);
      const S weight = vector[j] * f[k];
      for (int i = j; i < n; ++i) column[i] = conj_mul_add(weight, vector[i], column[i]);
    }
  });
}

// Makes a exactly Hermitian from its lower triangle.
template <class S, class Size>
BATCHEIG_INLINE void fill_upper(Matrix<S, Size>& a) {
  for_each_column(a.n, a.n, [&](int j) BATCHEIG_INLINE_LAMBDA {
    a(j, j) = S(real(a(j, j)));
    for (int i = j + 1; i < a.n; ++i) a(j, i) = conj(a(i, j));
  });
}

}  // namespace batcheig::BATCHEIG_TARGET
