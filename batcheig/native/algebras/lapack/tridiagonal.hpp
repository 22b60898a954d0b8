// Eigenpairs of a real tridiagonal matrix on LAPACK. Each solver leaves the task's selection at the front of w, and in
// `position` the columns of z that go with it. d and e are destroyed, and z is null if no vectors are wanted.
//
// Values alone come from xSTEQR, which unlike xSTERF squares nothing and so is not wrong where squares underflow.
// Bisection and MRRR can lose pairs or orthogonality in a cluster, and are believed only if the result checks out.
#pragma once

#include "algebras/lapack/call.hpp"
#include "pipelines/steps/selection.hpp"
#include "simd/scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class T>
class LapackTridiagonal {
 public:
  // With errors that are small beside the norm.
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
    if (!(z ? by_division(n, d, e, w, *z, arena) : by_qr(n, d, e, w, z, arena))) return false;
    select_and_order(task.first, task.count, task.order, w, position);
    return true;
  }

  // Keeps the small eigenvalues of a graded matrix, which divide and conquer does not.
  bool solve_graded(const Task& task, T* d, T* e, T* w, T* position, Matrix<T>* z, Arena& arena) const {
    const int n = task.n;
    if (!(z && n > largest_for_qr && by_mrrr(n, d, e, w, *z, arena)) && !by_qr(n, d, e, w, z, arena))
      return solve(task, d, e, w, position, z, arena);
    number_positions(n, position);
    select_and_order(task.first, task.count, task.order, w, position);
    return true;
  }

 private:
  static constexpr int few_pairs_ratio = 8;
  static constexpr int largest_for_qr = 96;  // with vectors, which cost it far more than MRRR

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

  bool by_qr(int n, const T* d, const T* e, T* w, Matrix<T>* z, Arena& arena) const {
    for (int i = 0; i < n; ++i) w[i] = d[i];
    T* const work = take<T>(arena, 2 * n);
    return steqr_.succeeds(z ? 'I' : 'N', n, w, copy_of(e, n - 1, arena), z ? z->data : work, z ? z->stride : 1, work);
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

  // MRRR's vectors are seldom as orthogonal as we promise, so they get one step of Newton's iteration for that.
  bool by_mrrr(int n, const T* d, const T* e, T* w, Matrix<T>& z, Arena& arena) const {
    Matrix<T> rough(n, n, arena), overlaps(n, n, arena);
    Int found = 0, relative = 1;
    const bool solved = stemr_.succeeds('V', 'A', n, copy_of(d, n, arena), copy_of(e, n - 1, arena), T(0), T(0), 0, 0,
                                        &found, w, rough.data, rough.stride, n, take<Int>(arena, 2 * n), &relative,
                                        take<T>(arena, 18 * n), 18 * n, take<Int>(arena, 10 * n), 10 * n);
    if (!solved || found != n || !(overlap(rough, overlaps) <= sqrt(n * Limits<T>::eps))) return false;
    for (int j = 0; j < n; ++j)
      for (int i = 0; i < n; ++i) z(i, j) = rough(i, j);
    gemm_('N', 'N', n, n, n, T(-0.5), rough.data, rough.stride, overlaps.data, overlaps.stride, T(1), z.data, z.stride);
    return residual(n, d, e, w, z) <= 2 * n * Limits<T>::eps;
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

  Routine<T> steqr_{"steqr"}, stedc_{"stedc"}, stevx_{"stevx"}, stemr_{"stemr"}, gemm_{"gemm"};
};

}  // namespace batcheig::BATCHEIG_TARGET
