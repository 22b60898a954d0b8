// Lanes and LAPACK hand each large graded Hermitian matrix to the blocked solver.
#pragma once

#include "algebras/blocked/entry.hpp"
#include "simd/storage.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S, class Algebra>
struct WithHandover : Algebra {
  using V = Real<S>;
  using One = OneLane<S>;
  BlockedEigenpairs* solve;

  BATCHEIG_STAGE Mask<V> graded_eigenpairs(const Task& task, Matrix<S>& a, const Mask<V>& graded, Vector<V>& w,
                                           Matrix<S>& z, Arena& arena) const {
    const int n = a.n, columns = task.right_vectors ? task.count : 0;
    const long long stride = Matrix<One>::padded(n);
    struct Lone {
      int lane;
      One *a, *z;
    } lones[width<V>], *end = lones;
    V solved = select(graded, V(1), V(0));
    for (int l = 0; l < width<V>; ++l)
      if (lane(solved, l)) *end++ = {l, take<One>(arena, stride * n), take<One>(arena, stride * columns)};

    // A column of the group stays in the cache while all its lanes are moved.
    for (int j = 0; j < n; ++j)
      for (const Lone* each = lones; each != end; ++each)
        for (int i = j; i < n; ++i) copy_lane(a(i, j), each->lane, each->a[i + j * stride], 0);
    Crew crew;
    crew.tuning.few_pairs_ratio = 0;  // lanes may run before LAPACK is loaded
    for (const Lone* each = lones; each != end; ++each) {
      const ArenaScope scope(arena);
      Vector<Element<V>> values(n, arena);
      const bool converged = solve(task, each->a, values.data, each->z, crew, arena);
      lane(solved, each->lane) = converged;
      for (int j = 0; j < task.count; ++j) lane(w[j], each->lane) = values[j];
    }
    for (int j = 0; j < columns; ++j)
      for (const Lone* each = lones; each != end; ++each)
        for (int i = 0; i < n; ++i) copy_lane(each->z[i + j * stride], 0, z(i, j), each->lane);
    return solved != V(0);
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
