// The Algebra of pipelines/hermitian.hpp for one matrix at a time, with vectors and threads inside the matrix. Pencils
// and the product for a matrix function are LAPACK's and BLAS's.
#pragma once

#include "algebras/blocked/graded.hpp"
#include "algebras/blocked/stages.hpp"
#include "algebras/lapack/hermitian.hpp"
#include "pipelines/hermitian.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S, class Observer = Unobserved>
class HermitianBlocked {
 public:
  using T = Real<S>;
  Crew crew;

  // From a's lower triangle, which is destroyed, and its `largest` part: the task's selection in w and, if it wants
  // vectors, z. True if it converged.
  BATCHEIG_STAGE bool solve_standard(const Task& task, Matrix<S>& a, T largest, Vector<T>& w, Matrix<S>& z,
                                     Arena& arena) const {
    const int n = a.n;
    if constexpr (is_complex<S>)
      if (is_real(a)) return solve_as_real(task, a, largest, w, z, arena);
    if (!is_unreduced(a)) {
      const Partition blocks(n, [&](int i, int j) { return !is_zero(a(i, j)); }, arena);
      const auto solve = [&](const Task& part, auto&... arrays) { return solve_standard(part, arrays..., arena); };
      if (blocks.count() > 1) return solve_blocks_apart(task, a, blocks, w, z, crew, arena, solve);
    }
    const bool suits_jacobi = n <= crew.tuning.largest_for_jacobi;
    if (!is_graded(a, largest, suits_jacobi ? ratio_for_jacobi : tolerated_ratio(n)))
      return solve_ordinary(task, a, largest, w, z, arena);
    return solve_at_scale(GradedRange<T>::highest, task, a, largest, w, [&] {
      if (suits_jacobi) return jacobi_eigenpairs(task, a, w, z, arena);
      return GradedSolver<S>(a, crew, arena).solve(task, w.data, z, [&](Matrix<S>& b, Vector<T>& values, Matrix<S>& y) {
        Task all = task_for_all(task, b.n);
        all.right_vectors = true, all.order = BATCHEIG_LARGEST_FIRST;
        return solve_ordinary(all, b, largest_of(b), values, y, arena);
      });
    });
  }
  bool solve_standard(const Task& task, Matrix<S>& a, Vector<T>& w, Matrix<S>& z, Arena& arena) const {
    return solve_standard(task, a, largest_of(a), w, z, arena);
  }

  // LAPACK's routines are looked up when they are needed, since that takes as long as a small solve.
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
    HermitianLapack<S>().recompose(z, f, a, arena, crew);
  }

 private:
  // Beside a zero diagonal, a small row makes an eigenvalue that is smaller by the square of its ratio. In a small
  // block the general QR algorithm keeps that, and this solver stands in for it.
  static constexpr int ratio_for_jacobi = 16;

  static BATCHEIG_STAGE T largest_of(Matrix<S>& a) {
    T largest;
    screen<Part::lower>(a, largest);
    return largest;
  }

  // With errors that are small beside the norm.
  BATCHEIG_STAGE bool solve_ordinary(const Task& task, Matrix<S>& a, T largest, Vector<T>& w, Matrix<S>& z,
                                     Arena& arena) const {
    const int vectors = task.right_vectors ? task.count : 0;
    T* const position = take<T>(arena, a.n);
    const auto finish = [&](TridiagonalForm<S>& form) BATCHEIG_STAGE {
      Observer::enter(Stage::iteration);
      if (!solve_tridiagonal<T>(task, form.d, form.e, nullptr, w.data, position, form.y, z.data, z.stride * vectors,
                                crew, arena))
        return false;
      Observer::enter(Stage::vectors);
      const bool finished = vectors ? form.restore(position, vectors, z, crew, arena) : !crew.interrupted();
      Observer::enter(Stage::other);
      return finished;
    };
    return solve_at_scale(0, task, a, largest, w, [&] {
      Observer::enter(Stage::reduction);
      return with_tridiagonal_form(a, vectors, false, crew, arena, finish);
    });
  }

  // The real vectors take the place of a.
  bool solve_as_real(const Task& task, Matrix<S>& a, T largest, Vector<T>& w, Matrix<S>& z, Arena& arena) const {
    const int n = a.n;
    Matrix<T> real_a(n, n, arena), real_z(n, a.data);
    for_columns(n, crew, [&](int j) {
      for (int i = j; i < n; ++i) real_a(i, j) = real(a(i, j));
    });
    if (crew.interrupted() ||
        !HermitianBlocked<T, Observer>{crew}.solve_standard(task, real_a, largest, w, real_z, arena))
      return false;
    for_columns(task.right_vectors ? task.count : 0, crew, [&](int j) {
      for (int i = 0; i < n; ++i) z(i, j) = S(real_z(i, j));
    });
    return !crew.interrupted();
  }
};

template <class S, class Observer>
constexpr bool finds_structure<HermitianBlocked<S, Observer>> = true;

}  // namespace batcheig::BATCHEIG_TARGET
