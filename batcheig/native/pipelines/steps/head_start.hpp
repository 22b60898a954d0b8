// A head start for Jacobi's method on a graded matrix: the vectors Z of the ordinary solver. While the rows' sizes span
// less than 1 / eps, each vector is small on the rows that are larger than its eigenvalue. Then Zᴴ A Z is nearly
// diagonal, and its rounding errors are graded as A's are. A sweep or two over its small end gives every eigenvalue to
// relative accuracy, where six to eight would be needed over all of A.
#pragma once

#include "pipelines/steps/grading.hpp"
#include "pipelines/steps/jacobi.hpp"
#include "pipelines/steps/matrix_function.hpp"
#include "simd/products.hpp"

namespace batcheig::BATCHEIG_TARGET {

constexpr int least_size_for_head_start = 7;

// The lower triangle of a becomes that of Zᴴ A Z in the `wanted` lanes. `work` is destroyed.
template <class S>
BATCHEIG_STAGE void change_basis(Matrix<S>& a, const Matrix<S>& z, const Mask<Real<S>>& wanted, Matrix<S>& work) {
  fill_upper(a);
  adjoint_product(a, z, Part::whole, [&](int i, int j, const S& x) { work(i, j) = x; });
  adjoint_product(z, work, Part::lower, [&](int i, int j, const S& x) { a(i, j) = select(wanted, x, a(i, j)); });
}

// Brings the lanes of a that are mildly graded into the basis of their ordinary eigenvectors.
template <class S, class Algebra>
BATCHEIG_STAGE HeadStart<S, int> find_head_start(Task task, Algebra& algebra, Matrix<S>& a, Arena& arena) {
  using V = Real<S>;
  const int n = a.n;
  Vector<V> size(n, arena), w(n, arena);
  find_hermitian_row_sizes(a, size.data, arena);
  V largest(0), smallest(Limits<V>::huge);
  for (int i = 0; i < n; ++i)
    largest = max(largest, size[i]), smallest = select(size[i] > V(0), min(smallest, size[i]), smallest);
  const Mask<V> is_mild = (largest * V(2 * Limits<V>::eps) < smallest) & (largest > V(0));
  HeadStart<S, int> head{is_mild, {n, n, arena}, w.data};
  if (any(is_mild)) {
    Matrix<S> work(n, n, arena);
    const V unit = select(is_mild, unit_scale(largest), V(0));
    for (int j = 0; j < n; ++j)
      for (int i = j; i < n; ++i) work(i, j) = a(i, j) * unit;
    task.first = 0, task.count = n, task.right_vectors = true, task.order = BATCHEIG_UNORDERED;
    algebra.eigenpairs(task, work, w, head.v, arena);  // the vectors are orthogonal even if it did not converge
    change_basis(a, head.v, is_mild, work);
  }
  for (int j = 0; j < n; ++j) {
    V weight(0);
    for (int i = 0; i < n; ++i) {
      head.v(i, j) = select(is_mild, head.v(i, j), i == j ? one<S>() : zero<S>());
      weight = mul_add(abs2(head.v(i, j)), size[i], weight);
    }
    head.noise[j] = select(is_mild, sqrt(weight * V(2 * n * Limits<V>::eps)), V(0));
  }
  return head;
}

}  // namespace batcheig::BATCHEIG_TARGET
