// Eigenpairs of a real tridiagonal matrix on LAPACK. It leaves the task's selection at the front of w, and in
// `position` the columns of z that go with it. d and e are destroyed, and z is null if no vectors are wanted.
//
// Values alone come from xSTEQR, which unlike xSTERF squares nothing and so is not wrong where squares underflow.
// Bisection can lose pairs or orthogonality in a cluster, and is believed only if the result checks out.
#pragma once

#include "algebras/lapack/call.hpp"
#include "pipelines/steps/selection.hpp"
#include "simd/scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class T>
class LapackTridiagonal {
 public:
  bool solve(const Task& task, T* d, T* e, T* w, T* position, Matrix<T>* z, Arena& arena) const {
    const int n = task.n;
    // A bulge can underflow on its way past such a subdiagonal entry, and then the iteration stalls.
    const T negligible = largest_entry(n, d, e) * (Limits<T>::eps * Limits<T>::eps);
    for (int i = 0; i < n - 1; ++i)
      if (abs(e[i]) < negligible) e[i] = 0;

    number_positions(n, position);
    if (z && task.count * few_pairs_ratio <= n && by_bisection(task, d, e, w, *z, arena)) {
      select_and_order(0, task.count, task.order, w, position);
      return true;
    }
    if (!(z ? by_division(n, d, e, w, *z, arena) : by_qr(n, d, e, w, arena))) return false;
    select_and_order(task.first, task.count, task.order, w, position);
    return true;
  }

 private:
  static constexpr int few_pairs_ratio = 8;

  static T largest_entry(int n, const T* d, const T* e) {
    T largest = abs(d[n - 1]);
    for (int i = 0; i < n - 1; ++i) largest = max(largest, max(abs(d[i]), abs(e[i])));
    return largest;
  }

  static T* copy_of(const T* x, int count, Arena& arena) {
    T* const copy = take<T>(arena, count + 1);
    for (int i = 0; i < count; ++i) copy[i] = x[i];
    return copy;
  }

  bool by_qr(int n, const T* d, T* e, T* w, Arena& arena) const {
    for (int i = 0; i < n; ++i) w[i] = d[i];
    T* const work = take<T>(arena, 2 * n);
    return steqr_.succeeds('N', n, w, e, work, 1, work);
  }

  bool by_division(int n, const T* d, T* e, T* w, Matrix<T>& z, Arena& arena) const {
    for (int i = 0; i < n; ++i) w[i] = d[i];
    const Int reals = 1 + Int(n) * (n + 4), integers = 3 + 5 * n;
    return stedc_.succeeds('I', n, w, e, z.data, z.stride, take<T>(arena, reals), reals, take<Int>(arena, integers),
                           integers);
  }

  bool by_bisection(const Task& task, const T* d, const T* e, T* w, Matrix<T>& z, Arena& arena) const {
    const int n = task.n;
    Int found = 0;
    const bool solved = stevx_.succeeds('V', 'I', n, copy_of(d, n, arena), copy_of(e, n - 1, arena), T(0), T(0),
                                        task.first + 1, task.first + task.count, T(0), &found, w, z.data, z.stride,
                                        take<T>(arena, 5 * n), take<Int>(arena, 5 * n), take<Int>(arena, n));
    if (!solved || found != task.count) return false;
    Matrix<T> overlaps(task.count, task.count, arena);
    return overlap(z, overlaps) <= n * Limits<T>::eps && residual(task.count, d, e, w, z) <= n * Limits<T>::eps;
  }

  // Sets `overlaps` to ZᵀZ - I for as many columns as it has, and returns its 1-norm.
  T overlap(const Matrix<T>& z, Matrix<T>& overlaps) const {
    const int count = overlaps.n;
    gemm_('T', 'N', count, count, z.n, T(1), z.data, z.stride, z.data, z.stride, T(0), overlaps.data, overlaps.stride);
    return largest_magnitude<T>(count, [&](int j) {
      overlaps(j, j) -= 1;
      T sum = 0;
      for (int i = 0; i < count; ++i) sum += abs(overlaps(i, j));
      return sum;
    });
  }

  // The 1-norm of T Z - Z W, over T's largest entry.
  static T residual(int count, const T* d, const T* e, const T* w, const Matrix<T>& z) {
    const int n = z.n;
    const T worst = largest_magnitude<T>(count, [&](int j) {
      T sum = 0;
      for (int i = 0; i < n; ++i) {
        const T above = i > 0 ? e[i - 1] * z(i - 1, j) : 0, below = i < n - 1 ? e[i] * z(i + 1, j) : 0;
        sum += abs(above + (d[i] - w[j]) * z(i, j) + below);
      }
      return sum;
    });
    return worst / max(largest_entry(n, d, e), Limits<T>::tiny);
  }

  Routine<T> steqr_{"steqr"}, stedc_{"stedc"}, stevx_{"stevx"}, gemm_{"gemm"};
};

}  // namespace batcheig::BATCHEIG_TARGET
