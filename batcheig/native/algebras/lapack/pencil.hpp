// The Algebra of pipelines/pencil.hpp on LAPACK's xGGEV.
#pragma once

#include "algebras/lapack/call.hpp"
#include "algebras/lapack/vectors.hpp"
#include "pipelines/pencil.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
class PencilLapack {
 public:
  using T = Real<S>;
  using C = Complex<T>;

  bool eigenpairs(const Task& task, Matrix<S>& a, Matrix<S>& b, Eigensystem<T, int>& system, C* alpha, C* beta,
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

 private:
  Routine<S> ggev_{"ggev"};
};

}  // namespace batcheig::BATCHEIG_TARGET
