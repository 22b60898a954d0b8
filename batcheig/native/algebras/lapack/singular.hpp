// The Algebra of pipelines/singular.hpp on LAPACK: xGESDD, or xGESVD if that is asked for or the first fails.
#pragma once

#include "algebras/lapack/call.hpp"
#include "pipelines/singular.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
class SingularLapack {
 public:
  using T = Real<S>;
  // Just below where LAPACK would scale by itself.
  static constexpr int headroom = Limits<T>::bias / 2 - Limits<T>::mantissa_bits - 2;

  SingularOutcome<T> decompose(const Task& task, Matrix<S>& a, SingularSystem<S, int>& system, Arena& arena) const {
    const int m = a.n, n = system.w.n;
    Matrix<S>&u = system.u, &w = system.w;
    if (n == 0) {
      if (task.right_vectors && task.full_matrices) set_identity(u);
      return {true, 1};
    }
    const char job = !task.right_vectors ? 'N' : task.full_matrices ? 'A' : 'S';
    const auto succeeds = [&](const Routine<S>& driver, Matrix<S>& x, auto jobs, Int reals, auto... integers) {
      T* const real_work = take<T>(arena, is_complex<S> ? reals : 0);
      const bool converged = with_workspace<S>(arena, [&](S* work, Int size) {
        const auto with = [&](auto... last) {
          return jobs(driver, m, n, x.data, x.stride, system.s.data, u.data, u.stride, w.data, w.stride, work, size,
                      last...);
        };
        if constexpr (is_complex<S>)
          return with(real_work, integers...);
        else
          return with(integers...);
      });
      return converged && (job == 'N' || (has_finite_columns(u, system.u_columns) && has_finite_columns(w, n)));
    };
    const auto one_job = [&](const Routine<S>& driver, auto... rest) { return driver.succeeds(job, rest...); };
    const auto two_jobs = [&](const Routine<S>& driver, auto... rest) { return driver.succeeds(job, job, rest...); };

    bool converged = false;
    if (!task.qr_iteration) {
      Matrix<S> copy(m, n, arena);
      for (int j = 0; j < n; ++j) __builtin_memcpy(&copy(0, j), &a(0, j), m * sizeof(S));
      const Int reals = Int(n) * (job == 'N' ? 7 : 5 * Int(n) + 2 * Int(m) + 7);
      converged = succeeds(gesdd_, copy, one_job, reals, take<Int>(arena, 8 * Int(n)));
    }
    if (!converged && !succeeds(gesvd_, a, two_jobs, 5 * Int(n))) return {false, 1};
    if (task.right_vectors) transpose(w), unsign_zeros(u, system.u_columns), unsign_zeros(w, n);
    return {true, task.rotation ? determinant(u, a, arena) * determinant(w, a, arena) : 1};
  }

  void multiply(const Matrix<S>& x, const Matrix<S>& y, int terms, Matrix<S>& z) const {
    if (x.n && y.n)
      gemm_('N', 'T', x.n, y.n, terms, one<S>(), x.data, x.stride, y.data, y.stride, zero<S>(), z.data, z.stride);
    unsign_zeros(z, y.n);
  }

 private:
  // With OpenBLAS on Windows, the sign of a zero has been seen to differ between two solves of one matrix.
  static void unsign_zeros(Matrix<S>& x, int columns) {
    for (int j = 0; j < columns; ++j)
      for (int i = 0; i < x.n; ++i) x(i, j) = x(i, j) + zero<S>();
  }

  // Of a real orthogonal matrix, from its QR factors. Each reflector has the determinant -1.
  T determinant(const Matrix<S>& q, Matrix<S>& scratch, Arena& arena) const {
    const int n = q.n;
    Vector<S> tau(n, arena);
    for (int j = 0; j < n; ++j) __builtin_memcpy(&scratch(0, j), &q(0, j), n * sizeof(S));
    with_workspace<S>(arena, [&](S* work, Int size) {
      return geqrf_.succeeds(n, n, scratch.data, scratch.stride, tau.data, work, size);
    });
    T sign = 1;
    for (int k = 0; k < n; ++k)
      if ((real(tau[k]) != 0) != (real(scratch(k, k)) < 0)) sign = -sign;
    return sign;
  }

  Routine<S> gesdd_{"gesdd"}, gesvd_{"gesvd"}, geqrf_{"geqrf"}, gemm_{"gemm"};
};

}  // namespace batcheig::BATCHEIG_TARGET
