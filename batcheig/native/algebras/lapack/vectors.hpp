// Where LAPACK's general drivers put eigenvectors. The real ones pack each conjugate pair into two real columns.
#pragma once

#include "simd/scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

// LAPACK can return NaN or zeros for a vector where products underflow. Makes those all ones, from which inverse
// iteration can start, and returns whether there were any.
template <class T>
bool restart_broken_vectors(Matrix<Complex<T>>& x) {
  bool found = false;
  for (int j = 0; j < x.n; ++j) {
    if (const T largest = largest_part(x.n, &x(0, j)); largest > 0 && is_finite(largest)) continue;
    found = true;
    for (int i = 0; i < x.n; ++i) x(i, j) = one<Complex<T>>();
  }
  return found;
}

template <class S>
class LapackVectors {
 public:
  using C = Complex<Real<S>>;

  LapackVectors(bool wanted, Matrix<C>& result, Arena& arena)
      : job(wanted ? 'V' : 'N'), matrix(storage(wanted, result, arena)), result_(result) {}

  // Fills the result, given the eigenvalues or their numerators.
  void unpack(const C* w) {
    if constexpr (!is_complex<S>) {
      const int n = matrix.n;
      for (int j = 0; job == 'V' && j < n; ++j) {
        if (j + 1 < n && (w[j].im != 0 || w[j + 1].im < 0)) {
          for (int i = 0; i < n; ++i) result_(i, j + 1) = conj(result_(i, j) = {matrix(i, j), matrix(i, j + 1)});
          ++j;
        } else {
          for (int i = 0; i < n; ++i) result_(i, j) = C(matrix(i, j));
        }
      }
    }
  }

  const char job;
  Matrix<S> matrix;

 private:
  static Matrix<S> storage(bool wanted, const Matrix<C>& result, Arena& arena) {
    if constexpr (is_complex<S>)
      return result;
    else
      return {result.n, wanted ? result.n : 0, arena};
  }

  Matrix<C>& result_;
};

}  // namespace batcheig::BATCHEIG_TARGET
