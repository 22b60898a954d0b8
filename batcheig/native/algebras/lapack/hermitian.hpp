// The Algebra of pipelines/hermitian.hpp on LAPACK, one matrix at a time.
//
// These are the steps of xSYEVD, taken singly so that we can choose and check the tridiagonal solver.
#pragma once

#include "algebras/lapack/tridiagonal.hpp"
#include "runtime/crew.hpp"
#include "simd/segments.hpp"

namespace batcheig::BATCHEIG_TARGET {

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
    pick_columns(vectors, position.data, task.count, z);
    // xORMQR and not xORMTR, whose query leaves out the block reflector and so gets the unblocked code.
    const auto ormqr = [&](S* work, Int size) {
      return ormqr_.succeeds('L', 'N', n - 1, task.count, n - 1, &a(1, 0), a.stride, tau.data, &z(1, 0), z.stride, work,
                             size);
    };
    return (n == 1 || with_workspace<S>(arena, ormqr)) && has_finite_columns(z, task.count);
  }

  bool cholesky(Matrix<S>& b) const { return potrf_.succeeds('L', b.n, b.data, b.stride); }

  void reduce(int type, const Matrix<S>& l, Matrix<S>& a) const {
    sygst_.succeeds(type, 'L', a.n, a.data, a.stride, l.data, l.stride);
  }

  void recover(int type, const Matrix<S>& l, Matrix<S>& z, int columns) const {
    (type == 3 ? trmm_ : trsm_)('L', 'L', type == 3 ? 'N' : 'C', 'N', z.n, columns, one<S>(), l.data, l.stride, z.data,
                                z.stride);
  }

  void recompose(const Matrix<S>& z, const T* f, Matrix<S>& a, Arena& arena, const Crew& crew = {}) const {
    // Columns a product, so that little of the upper triangle is computed; and its terms, so that scratch stays small.
    constexpr int panel = 96, most_terms = 256;
    const int n = a.n;
    crew.parallel_for(groups_of(panel, n), arena, [&](int item, Arena& scratch) {
      const int j = item * panel;
      Matrix<S> weighted(smaller(panel, n - j), smaller(most_terms, n), scratch);
      for (int first = 0; first < n; first += most_terms) {
        const int terms = smaller(most_terms, n - first);
        for (int k = 0; k < terms; ++k)
          for (int i = 0; i < weighted.n; ++i) weighted(i, k) = z(j + i, first + k) * f[first + k];
        gemm_('N', 'C', n - j, weighted.n, terms, one<S>(), &z(j, first), z.stride, weighted.data, weighted.stride,
              first ? one<S>() : zero<S>(), &a(j, j), a.stride);
      }
    });
  }

 private:
  Routine<S> sytrd_{"sytrd", "hetrd"}, ormqr_{"ormqr", "unmqr"}, sygst_{"sygst", "hegst"};
  Routine<S> potrf_{"potrf"}, trsm_{"trsm"}, trmm_{"trmm"}, gemm_{"gemm"};
  LapackTridiagonal<T> tridiagonal_;
};

}  // namespace batcheig::BATCHEIG_TARGET
