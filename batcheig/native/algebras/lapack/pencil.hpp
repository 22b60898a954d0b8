// The general problem a v = w b v, on LAPACK's xGGEV. Each eigenvalue is a ratio alpha / beta: as in SciPy, infinite
// if beta is zero and NaN if both are.
#pragma once

#include "algebras/lapack/call.hpp"
#include "algebras/lapack/vectors.hpp"
#include "pipelines/steps/eigensystem.hpp"
#include "pipelines/steps/status.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
class PencilLapack {
 public:
  using T = Real<S>;
  using C = Complex<T>;

  // Destroys a and b.
  LaneStatus<T> solve(const Task& task, Matrix<S>& a, Matrix<S>& b, Eigensystem<T, int>& system, C* alpha, C* beta,
                      Arena& arena) const {
    LaneStatus<T> status;
    T a_exponent = 0, b_exponent = 0;
    status.require(normalize<Part::whole>(a, a_exponent), BATCHEIG_NOT_FINITE);
    status.require(normalize<Part::whole>(b, b_exponent), BATCHEIG_NOT_FINITE);
    if (status.ok()) status.require(decompose(task, a, b, system, alpha, beta, arena), BATCHEIG_NOT_CONVERGED);
    if (!status.ok()) return status;

    for (int j = 0; j < a.n; ++j) system.w[j] = alpha[j];  // tells `normalize` the pairs
    if (task.left_vectors) system.template normalize<!is_complex<S>>(system.left, arena);
    if (task.right_vectors) system.template normalize<!is_complex<S>>(system.right, arena);
    for (int j = 0; j < a.n; ++j) {
      const C w = ratio(alpha[j], beta[j], a_exponent - b_exponent),
              numerator = WidePower<T>(a_exponent).times(alpha[j]);
      system.w[j] = is_complex<S> || abs1(beta[j]) == 0 ? w : keep_pair(task, w, alpha[j]);
      alpha[j] = is_complex<S> ? numerator : keep_pair(task, numerator, alpha[j]);
      beta[j] = WidePower<T>(b_exponent).times(beta[j]);
    }
    if (task.order != BATCHEIG_UNORDERED) {
      system.template sort<!is_complex<S>>(task, arena, [&](int i, int j, int l) {
        swap_lane(alpha[i], alpha[j], l);
        swap_lane(beta[i], beta[j], l);
      });
    }
    return status;
  }

 private:
  static C ratio(const C& alpha, const C& beta, T exponent) {
    if (abs1(beta) == 0) return C(T(abs1(alpha) == 0 ? __builtin_nan("") : __builtin_inf()));
    // LAPACK's beta is real, whatever its type.
    return WidePower<T>(exponent).times(C(alpha.re / beta.re, alpha.im / beta.re));
  }

  bool decompose(const Task& task, Matrix<S>& a, Matrix<S>& b, Eigensystem<T, int>& system, C* alpha, C* beta,
                 Arena& arena) const {
    const int n = a.n;
    LapackVectors<S> left(task.left_vectors, system.left, arena), right(task.right_vectors, system.right, arena);
    Vector<T> reals(8 * n, arena);
    const bool converged = with_workspace<S>(arena, [&](S* work, Int size) {
      const auto ggev = [&](auto... rest) {
        return ggev_.succeeds(left.job, right.job, n, a.data, a.stride, b.data, b.stride, rest...);
      };
      Matrix<S>&l = left.matrix, &r = right.matrix;
      if constexpr (is_complex<S>)
        return ggev(alpha, beta, l.data, l.stride, r.data, r.stride, work, size, reals.data);
      else
        return ggev(reals.data, reals.data + n, reals.data + 2 * n, l.data, l.stride, r.data, r.stride, work, size);
    });
    if (!converged) return false;
    if constexpr (!is_complex<S>) {
      for (int j = 0; j < n; ++j) {
        // The two ratios of a pair are conjugates only within rounding, so one serves for both.
        const bool second = j > 0 && alpha[j - 1].im > 0;
        alpha[j] = second ? conj(alpha[j - 1]) : C(reals[j], reals[n + j]);
        beta[j] = second ? beta[j - 1] : C(reals[2 * n + j]);
      }
    }
    left.unpack(alpha);
    right.unpack(alpha);
    return true;
  }

  Routine<S> ggev_{"ggev"};
};

}  // namespace batcheig::BATCHEIG_TARGET
