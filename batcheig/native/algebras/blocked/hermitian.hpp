// The Algebra of pipelines/hermitian.hpp for one matrix at a time, with vectors and threads inside the matrix. Pencils,
// graded matrices and the product for a matrix function are LAPACK's and BLAS's.
#pragma once

#include "algebras/blocked/band.hpp"
#include "algebras/blocked/divide_and_conquer.hpp"
#include "algebras/blocked/full_basis.hpp"
#include "algebras/blocked/reduction.hpp"
#include "algebras/blocked/small.hpp"
#include "algebras/blocked/stages.hpp"
#include "algebras/lapack/hermitian.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S, class Observer = Unobserved>
class HermitianBlocked {
 public:
  using T = Real<S>;
  Crew crew;

  // Once it is reduced, a's memory holds the tridiagonal matrix's vectors.
  bool eigenpairs(const Task& task, Matrix<S>& a, Vector<T>& w, Matrix<S>& z, Arena& arena) const {
    const int n = a.n;
    Vector<T> d(n, arena), e(n, arena), position(n, arena);
    Matrix<T> y(n, 0, arena);
    y.data = reinterpret_cast<T*>(a.data);
    const auto finish = [&](const auto& q) {
      Observer::enter(Stage::iteration);
      if (!solve_tridiagonal(task, d.data, e.data, w.data, position.data, y, z, arena)) return false;
      Observer::enter(Stage::vectors);
      if (task.right_vectors) transform_back(q, y, position.data, task.count, z, crew, arena);
      Observer::enter(Stage::other);
      return !crew.interrupted();
    };

    Observer::enter(Stage::reduction);
    if (wants_two_stages(n, task.right_vectors ? task.count : 0)) {
      TwoStages<S> q(a, task.right_vectors, crew, arena);
      return q.reduce(d.data, e.data, crew, arena) && finish(q);
    }
    Reflectors<S> q(n, arena);
    if (!reduce_to_tridiagonal(a, d.data, e.data, q, crew, arena)) return false;
    if (task.right_vectors) q.find_overlaps(crew);
    return finish(q);
  }

  // LAPACK's routines are looked up when they are needed, since that takes as long as a small solve.
  bool graded_eigenpairs(const Task& task, Matrix<S>& a, Vector<T>& w, Matrix<S>& z, Arena& arena) const {
    return HermitianLapack<S>().graded_eigenpairs(task, a, w, z, arena);
  }
  bool cholesky(Matrix<S>& b) const { return HermitianLapack<S>().cholesky(b); }
  void reduce(int type, const Matrix<S>& l, Matrix<S>& a) const { HermitianLapack<S>().reduce(type, l, a); }

  void recover(int type, const Matrix<S>& l, Matrix<S>& z, int columns) const {
    constexpr int slab = 128;
    const HermitianLapack<S> lapack;
    crew.parallel_for(groups_of(slab, columns), [&](int item) {
      Matrix<S> part = z;
      part.data = &z(0, item * slab);
      lapack.recover(type, l, part, smaller(slab, columns - item * slab));
    });
  }

  void recompose(const Matrix<S>& z, const T* f, Matrix<S>& a, Arena& arena) const {
    // Columns a product, so that little of the upper triangle is computed; and its terms, so that scratch stays small.
    constexpr int panel = 96, most_terms = 256;
    const int n = a.n;
    const Routine<S> gemm{"gemm"};
    crew.parallel_for(groups_of(panel, n), arena, [&](int item, Arena& scratch) {
      const int j = item * panel;
      Matrix<S> weighted(smaller(panel, n - j), smaller(most_terms, n), scratch);
      for (int first = 0; first < n; first += most_terms) {
        const int terms = smaller(most_terms, n - first);
        for (int k = 0; k < terms; ++k)
          for (int i = 0; i < weighted.n; ++i) weighted(i, k) = z(j + i, first + k) * f[first + k];
        gemm('N', 'C', n - j, weighted.n, terms, one<S>(), &z(j, first), z.stride, weighted.data, weighted.stride,
             first ? one<S>() : zero<S>(), &a(j, j), a.stride);
      }
    });
  }

 private:
  // Two stages do not wait on memory, but transform each vector twice. The sizes were measured.
  bool wants_two_stages(int n, int vectors) const {
    const double share = double(vectors) / n, bytes = 0.5 * n * n * sizeof(S);
    return bytes > crew.tuning.cached_triangle_bytes * (1 + share * (is_complex<S> ? 20 : 6));
  }

  bool solve_tridiagonal(const Task& task, T* d, T* e, T* w, T* position, Matrix<T>& y, Matrix<S>& z,
                         Arena& arena) const {
    const int n = y.n;
    if (n <= crew.tuning.largest_for_ql)
      return solve_small_tridiagonal(task, n, d, e, w, position, task.right_vectors ? &y : nullptr, arena);
    const auto divide_and_conquer = [&](auto basis) {
      return DivideAndConquer(n, d, e, basis).solve(task, w, position, crew, arena);
    };
    if (!task.right_vectors) return divide_and_conquer(EdgeBasis<T>(n, arena));
    if (task.count * crew.tuning.few_pairs_ratio <= n)
      return LapackTridiagonal<T>().solve(task, d, e, w, position, &y, arena);
    const long long needed = FullBasis<T>::spare_entries(n, task.count, crew.tuning);
    T* const spare = needed <= z.stride * task.count ? reinterpret_cast<T*>(z.data) : take<T>(arena, needed);
    return divide_and_conquer(FullBasis<T>(y, spare, crew));
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
