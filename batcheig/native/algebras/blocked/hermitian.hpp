// The Algebra of pipelines/hermitian.hpp for one medium matrix at a time, with vectors inside the matrix. Pencils and
// matrix functions are LAPACK's and BLAS's.
#pragma once

#include "algebras/blocked/divide_and_conquer.hpp"
#include "algebras/blocked/reduction.hpp"
#include "algebras/lapack/hermitian.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
class HermitianBlocked : public HermitianLapack<S> {
 public:
  using T = Real<S>;
  Crew crew;

  bool eigenpairs(const Task& task, Matrix<S>& a, Vector<T>& w, Matrix<S>& z, Arena& arena) const {
    const int n = a.n;
    Vector<T> d(n, arena), e(n, arena), position(n, arena);
    Reflectors<S> q(n, arena);
    if (!reduce_to_tridiagonal(a, d.data, e.data, q, crew, arena)) return false;
    const auto divide_and_conquer = [&](auto& basis) {
      return DivideAndConquer(n, d.data, e.data, basis, crew, arena).solve(task, w.data, position.data);
    };

    if (!task.right_vectors) {
      EdgeBasis<T> edges(n, arena);
      return divide_and_conquer(edges);
    }
    if (task.count * few_pairs_ratio <= n) {
      Matrix<T> vectors(n, n, arena);
      if (!inverse_iteration_.solve(task, d.data, e.data, w.data, position.data, &vectors, arena)) return false;
      q.multiply(vectors, position.data, task.count, z, crew, arena);
      return !crew.interrupted();
    }
    FullBasis<T> basis(n, crew, arena);
    if (!divide_and_conquer(basis)) return false;
    q.multiply(basis.matrix(), position.data, task.count, z, crew, arena);
    return !crew.interrupted();
  }

 private:
  static constexpr int few_pairs_ratio = 64;
  LapackTridiagonal<T> inverse_iteration_;
};

}  // namespace batcheig::BATCHEIG_TARGET
