// The Algebra of pipelines/singular.hpp on LAPACK: xGESDD, or xGESVD if that is asked for or the first fails.
#pragma once

#include "algebras/lapack/call.hpp"
#include "pipelines/singular.hpp"
#include "runtime/crew.hpp"
#include "simd/segments.hpp"

namespace batcheig::BATCHEIG_TARGET {

// With OpenBLAS on Windows, the sign of a zero has been seen to differ between two solves of one matrix.
template <class S>
void unsign_zeros(Matrix<S>& x, int columns) {
  for (int j = 0; j < columns; ++j)
    for (int i = 0; i < x.n; ++i) x(i, j) = x(i, j) + zero<S>();
}

// That part of z = x yᵀ, from their first `terms` columns.
template <class S>
void multiply_by_transpose(const Matrix<S>& x, const Matrix<S>& y, int terms, Matrix<S>& z, Part part,
                           const Crew& crew) {
  constexpr int panel = 128;
  const Routine<S> gemm{"gemm"};
  crew.parallel_for(x.n ? groups_of(panel, y.n) : 0, [&](int item) {
    const int j = item * panel, i = part == Part::lower ? j : 0, columns = smaller(panel, y.n - j);
    Matrix<S> own = z;
    own.n = x.n - i, own.data = &z(i, j);
    gemm('N', 'T', own.n, columns, terms, one<S>(), &x(i, 0), x.stride, &y(j, 0), y.stride, zero<S>(), own.data,
         z.stride);
    unsign_zeros(own, columns);
  });
}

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
    if (task.right_vectors && system.count < n) return {leading(task, a, system, arena), 1};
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
      Matrix<S> copy = copy_of(a, n, arena);
      const Int reals = Int(n) * (job == 'N' ? 7 : 5 * Int(n) + 2 * Int(m) + 7);
      converged = succeeds(gesdd_, copy, one_job, reals, take<Int>(arena, 8 * Int(n)));
    }
    if (!converged && !succeeds(gesvd_, a, two_jobs, 5 * Int(n))) return {false, 1};
    if (task.right_vectors) transpose(w), unsign_zeros(u, system.u_columns), unsign_zeros(w, n);
    return {true, task.rotation ? determinant(u, a, arena) * determinant(w, a, arena) : 1};
  }

  void multiply(const Matrix<S>& x, const Matrix<S>& y, int terms, Matrix<S>& z, Part part) const {
    multiply_by_transpose(x, y, terms, z, part, {});
  }

 private:
  // The driver finds every triplet. Its own steps need restore only the leading ones, but lack its QR of a tall matrix.
  bool leading(Task task, Matrix<S>& a, SingularSystem<S, int>& system, Arena& arena) const {
    const int m = a.n, n = system.w.n, count = system.count;
    if (!task.qr_iteration && m < 2 * n && leading_by_steps(copy_of(a, n, arena), system, arena)) return true;
    task.count = n;
    SingularSystem<S, int> all(task, m, n, arena);
    if (!decompose(task, a, all, arena).converged) return false;
    for (int j = 0; j < n; ++j) system.s[j] = all.s[j];
    __builtin_memcpy(system.u.data, all.u.data, all.u.stride * count * sizeof(S));
    __builtin_memcpy(system.w.data, all.w.data, all.w.stride * count * sizeof(S));
    return true;
  }

  static bool leading_by_steps(Matrix<S> a, SingularSystem<S, int>& system, Arena& arena) {
    const int m = a.n, n = system.w.n, count = system.count;
    Vector<T> e(n, arena);
    Vector<S> left_tau(n, arena), right_tau(n, arena);
    Matrix<T> u(n, n, arena), vt(n, n, arena);
    with_workspace<S>(arena, [&](S* work, Int size) {
      return Routine<S>("gebrd").succeeds(m, n, a.data, a.stride, system.s.data, e.data, left_tau.data, right_tau.data,
                                          work, size);
    });
    if (!Routine<T>("bdsdc").succeeds('U', 'I', n, system.s.data, e.data, u.data, u.stride, vt.data, vt.stride, T(0), 0,
                                      take<T>(arena, Int(n) * (3 * Int(n) + 4)), take<Int>(arena, 8 * Int(n))))
      return false;
    const auto restore = [&](char factor, Matrix<S>& x, int other_side, S* tau, auto entry) {
      for (int j = 0; j < count; ++j)
        for (int i = 0; i < x.n; ++i) x(i, j) = S(i < n ? entry(i, j) : 0);
      with_workspace<S>(arena, [&](S* work, Int size) {
        return Routine<S>("ormbr", "unmbr")
            .succeeds(factor, 'L', 'N', x.n, count, other_side, a.data, a.stride, tau, x.data, x.stride, work, size);
      });
      return has_finite_columns(x, count);
    };
    if (!restore('Q', system.u, n, left_tau.data, u) ||
        !restore('P', system.w, m, right_tau.data, [&](int i, int j) { return vt(j, i); }))
      return false;
    for_each_entry<Part::whole>(system.w, count, [](S& x) { x = conj(x); });
    return true;
  }

  static Matrix<S> copy_of(const Matrix<S>& a, int columns, Arena& arena) {
    Matrix<S> copy(a.n, columns, arena);
    __builtin_memcpy(copy.data, a.data, a.stride * columns * sizeof(S));
    return copy;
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

  Routine<S> gesdd_{"gesdd"}, gesvd_{"gesvd"}, geqrf_{"geqrf"};
};

}  // namespace batcheig::BATCHEIG_TARGET
