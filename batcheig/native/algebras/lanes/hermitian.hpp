// The Algebra of pipelines/hermitian.hpp with one matrix per lane: Householder reduction, then QL.
#pragma once

#include "algebras/lanes/cholesky.hpp"
#include "algebras/lanes/rotations.hpp"
#include "algebras/lanes/tridiagonalize.hpp"
#include "pipelines/steps/matrix_function.hpp"
#include "pipelines/steps/selection.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S, class Size>
struct HermitianLanes {
  using V = Real<S>;
  using Square = Matrix<S, Size>;
  Prefetcher prefetcher;

  BATCHEIG_STAGE Mask<V> eigenpairs(const Task& task, Square& a, Vector<V, Size>& w, Square& z, Arena& arena) {
    const Size n = a.n;
    Vector<V, Size> e(n, arena), position(n, arena);
    Vector<S, Size> tau(n, arena);
    const auto eigenvalues = [&](auto& rotations) {
      const Mask<V> converged = tridiagonal_ql(n, w.data, e.data, rotations, prefetcher, arena);
      sort_ascending(n, w.data, position.data);
      select_and_order(task.first, task.count, task.order, w.data, position.data);
      return converged;
    };

    tridiagonalize(a, w, e, tau, arena);
    if (!task.right_vectors) {
      NoRotations none;
      return eigenvalues(none);
    }
    Rotations<V, Size> rotations(n, arena);
    const Mask<V> converged = eigenvalues(rotations);
    rotations.columns(position.data, task.count, z);
    apply_reflectors(a, tau, z, task.count);
    return converged;
  }

  BATCHEIG_STAGE Mask<V> cholesky(Square& b) { return BATCHEIG_TARGET::cholesky(b); }
  BATCHEIG_STAGE void reduce(int type, const Square& l, Square& a) { reduce_pencil(type, l, a); }
  BATCHEIG_STAGE void recover(int type, const Square& l, Square& z, int columns) {
    recover_pencil_vectors(type, l, z, columns);
  }
  BATCHEIG_STAGE void recompose(const Square& z, const V* f, Square& a, Arena&) { BATCHEIG_TARGET::recompose(z, f, a); }
};

}  // namespace batcheig::BATCHEIG_TARGET
