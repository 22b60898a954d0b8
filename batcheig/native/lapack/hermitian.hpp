// The Algebra of kernels/hermitian.hpp on LAPACK, one matrix at a time.
//
// These are the steps of xSYEVD, taken singly so that we can guard them: xSTERF is wrong when the squares of
// off-diagonals underflow, and bisection with inverse iteration can lose pairs or orthogonality in a cluster.
#pragma once

#include "../kernels/selection.hpp"
#include "call.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Eigenpairs of a real tridiagonal matrix. Each solver leaves the task's selection at the front of w, and in
// `position` the columns of z that go with it.
template <class T>
class LapackTridiagonal {
 public:
  // d and e are destroyed. z is null if no vectors are wanted.
  bool solve(const Task& task, T* d, T* e, T* w, T* position, Matrix<T>* z, Arena& arena) const {
    const int n = task.n;
    T largest = abs(d[n - 1]);
    for (int i = 0; i < n - 1; ++i) largest = max(largest, max(abs(d[i]), abs(e[i])));
    for (int i = 0; i < n - 1; ++i)
      if (abs(e[i]) < largest * (Limits<T>::eps * Limits<T>::eps)) e[i] = 0;

    number_positions(n, position);
    if (z && task.count * few_pairs_ratio <= n && few_pairs(task, d, e, largest, w, *z, arena)) {
      select_and_order(0, task.count, task.order, w, position);
      return true;
    }
    if (!(z ? all_pairs(n, d, e, *z, arena) : sterf_.succeeds(n, d, e))) return false;
    for (int i = 0; i < n; ++i) w[i] = d[i];
    select_and_order(task.first, task.count, task.order, w, position);
    return true;
  }

 private:
  static constexpr int few_pairs_ratio = 8;

  bool all_pairs(int n, T* d, T* e, Matrix<T>& z, Arena& arena) const {
    const Int reals = 1 + Int(n) * (n + 4), integers = 3 + 5 * n;
    return stedc_.succeeds('I', n, d, e, z.data, z.stride, take<T>(arena, reals), reals, take<Int>(arena, integers),
                           integers);
  }

  // Bisection and inverse iteration, believed only if the result checks out.
  bool few_pairs(const Task& task, const T* d, const T* e, T norm, T* w, Matrix<T>& z, Arena& arena) const {
    const int n = task.n;
    Vector<T> d_copy(n, arena), e_copy(n, arena);
    for (int i = 0; i < n; ++i) d_copy[i] = d[i];
    for (int i = 0; i < n - 1; ++i) e_copy[i] = e[i];
    Int found = 0;
    const bool solved = stevx_.succeeds('V', 'I', n, d_copy.data, e_copy.data, T(0), T(0), task.first + 1,
                                        task.first + task.count, T(0), &found, w, z.data, z.stride,
                                        take<T>(arena, 5 * n), take<Int>(arena, 5 * n), take<Int>(arena, n));
    if (!solved || found != task.count) return false;

    const T limit = n * Limits<T>::eps;
    for (int j = 0; j < task.count; ++j) {
      T residual = 0, overlap = 0;
      for (int i = 0; i < n; ++i) {
        const T above = i > 0 ? e[i - 1] * z(i - 1, j) : 0, below = i < n - 1 ? e[i] * z(i + 1, j) : 0;
        residual += abs(above + (d[i] - w[j]) * z(i, j) + below);
      }
      for (int k = 0; k < j; ++k) {
        T product = 0;
        for (int i = 0; i < n; ++i) product += z(i, j) * z(i, k);
        overlap += abs(product);
      }
      if (!(residual <= limit * norm && overlap <= limit)) return false;
    }
    return true;
  }

  Routine<T> sterf_{"sterf"}, stedc_{"stedc"}, stevx_{"stevx"};
};

template <class S>
class HermitianLapack {
 public:
  using T = Real<S>;

  bool eigenpairs(const Task& task, Matrix<S>& a, Vector<T>& w, Matrix<S>& z, Arena& arena) const {
    const int n = a.n;
    Vector<T> d(n, arena), e(n, arena), position(n, arena);
    Vector<S> tau(n, arena);
    with_workspace<S>(arena, [&](S* work, Int size) {
      return sytrd_.succeeds('L', n, a.data, a.stride, d.data, e.data, tau.data, work, size);
    });
    if (!task.right_vectors) return tridiagonal_.solve(task, d.data, e.data, w.data, position.data, nullptr, arena);

    Matrix<T> vectors(n, n, arena);
    if (!tridiagonal_.solve(task, d.data, e.data, w.data, position.data, &vectors, arena)) return false;
    for (int j = 0; j < task.count; ++j)
      for (int i = 0; i < n; ++i) z(i, j) = S(vectors(i, int(position[j])));
    // xORMQR and not xORMTR, whose query leaves out the block reflector and so gets the unblocked code.
    return n == 1 || with_workspace<S>(arena, [&](S* work, Int size) {
             return ormqr_.succeeds('L', 'N', n - 1, task.count, n - 1, &a(1, 0), a.stride, tau.data, &z(1, 0),
                                    z.stride, work, size);
           });
  }

  bool cholesky(Matrix<S>& b) const { return potrf_.succeeds('L', b.n, b.data, b.stride); }

  void reduce(int type, const Matrix<S>& l, Matrix<S>& a) const {
    sygst_.succeeds(type, 'L', a.n, a.data, a.stride, l.data, l.stride);
  }

  void recover(int type, const Matrix<S>& l, Matrix<S>& z, int columns) const {
    (type == 3 ? trmm_ : trsm_)('L', 'L', type == 3 ? 'N' : 'C', 'N', z.n, columns, one<S>(), l.data, l.stride, z.data,
                                z.stride);
  }

  void recompose(const Matrix<S>& z, const T* f, Matrix<S>& a, Arena& arena) const {
    constexpr int panel = 96;  // columns a product, so that little of the upper triangle is computed
    const int n = a.n;
    Matrix<S> weighted(n, n, arena);
    for (int j = 0; j < n; ++j)
      for (int i = 0; i < n; ++i) weighted(i, j) = z(i, j) * f[j];
    for (int j = 0; j < n; j += panel) {
      gemm_('N', 'C', n - j, n - j < panel ? n - j : panel, n, one<S>(), &weighted(j, 0), weighted.stride, &z(j, 0),
            z.stride, zero<S>(), &a(j, j), a.stride);
    }
  }

 private:
  Routine<S> sytrd_{"sytrd", "hetrd"}, ormqr_{"ormqr", "unmqr"}, sygst_{"sygst", "hegst"};
  Routine<S> potrf_{"potrf"}, trsm_{"trsm"}, trmm_{"trmm"}, gemm_{"gemm"};
  LapackTridiagonal<T> tridiagonal_;
};

}  // namespace batcheig::BATCHEIG_TARGET
