// B = L Lᴴ, and the reduction of a Hermitian-definite pencil to a standard problem (Golub and Van Loan, 8.7.2).
// Type 1 becomes L⁻¹ A L⁻ᴴ, types 2 and 3 become Lᴴ A L. Lower triangles hold the input and the result.
#pragma once

#include "simd/storage.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Returns the positive definite lanes. The factor of the others is meaningless.
template <class S, class Size>
Mask<Real<S>> cholesky(Matrix<S, Size>& b) {
  using V = Real<S>;
  const Size n = b.n;
  Mask<V> definite(true);
  for (int j = 0; j < n; ++j) {
    for (int k = 0; k < j; ++k) {
      const S weight = b(j, k);
      for (int i = j; i < n; ++i) b(i, j) = conj_mul_sub(weight, b(i, k), b(i, j));
    }
    definite = definite & (real(b(j, j)) > V(0));
    const V root = sqrt(select(definite, real(b(j, j)), V(1))), inverse = V(1) / root;
    b(j, j) = S(root);
    for (int i = j + 1; i < n; ++i) b(i, j) = b(i, j) * inverse;
  }
  return definite;
}

// z ← L⁻¹ z
template <class S, class Size>
BATCHEIG_INLINE void solve_lower(const Matrix<S, Size>& l, Matrix<S, Size>& z) {
  for (int k = 0; k < l.n; ++k) {
    const Real<S> inverse = Real<S>(1) / real(l(k, k));
    for (int j = 0; j < l.n; ++j) {
      const S x = z(k, j) = z(k, j) * inverse;
      for (int i = k + 1; i < l.n; ++i) z(i, j) = mul_sub(l(i, k), x, z(i, j));
    }
  }
}

// z ← L⁻ᴴ z
template <class S, class Size>
BATCHEIG_INLINE void solve_adjoint(const Matrix<S, Size>& l, Matrix<S, Size>& z, int columns) {
  for (int k = l.n - 1; k >= 0; --k) {
    const Real<S> inverse = Real<S>(1) / real(l(k, k));
    for (int j = 0; j < columns; ++j) {
      S x = z(k, j);
      for (int i = k + 1; i < l.n; ++i) x = conj_mul_sub(l(i, k), z(i, j), x);
      z(k, j) = x * inverse;
    }
  }
}

// z ← Lᴴ z
template <class S, class Size>
void multiply_adjoint(const Matrix<S, Size>& l, Matrix<S, Size>& z) {
  for (int j = 0; j < l.n; ++j) {
    for (int k = 0; k < l.n; ++k) {
      S x = zero<S>();
      for (int i = k; i < l.n; ++i) x = conj_mul_add(l(i, k), z(i, j), x);
      z(k, j) = x;
    }
  }
}

// z ← L z
template <class S, class Size>
void multiply_lower(const Matrix<S, Size>& l, Matrix<S, Size>& z, int columns) {
  for (int j = 0; j < columns; ++j) {
    for (int k = l.n - 1; k >= 0; --k) {
      const S x = z(k, j);
      z(k, j) = x * real(l(k, k));
      for (int i = k + 1; i < l.n; ++i) z(i, j) = mul_add(l(i, k), x, z(i, j));
    }
  }
}

// M A Mᴴ as M (M A)ᴴ.
template <class S, class Size>
void reduce_pencil(int type, const Matrix<S, Size>& l, Matrix<S, Size>& a) {
  const auto multiply = [&] { type == 1 ? solve_lower(l, a) : multiply_adjoint(l, a); };
  for (int j = 0; j < a.n; ++j)
    for (int i = j + 1; i < a.n; ++i) a(j, i) = conj(a(i, j));
  multiply();
  take_adjoint(a);
  multiply();
}

// From the standard problem's eigenvectors to the pencil's.
template <class S, class Size>
void recover_pencil_vectors(int type, const Matrix<S, Size>& l, Matrix<S, Size>& z, int columns) {
  if (type == 3)
    multiply_lower(l, z, columns);
  else
    solve_adjoint(l, z, columns);
}

}  // namespace batcheig::BATCHEIG_TARGET
