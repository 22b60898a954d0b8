// The eigenpairs of a 2×2 Hermitian matrix at any scale, by one Jacobi rotation (Golub and Van Loan, 8.5.2). Only the
// angle is found from scaled entries, so a small eigenvalue cannot underflow on the way.
#pragma once

#include "pipelines/steps/selection.hpp"
#include "simd/scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
BATCHEIG_INLINE void solve_pair(const Task& task, const Matrix<S, Fixed<2>>& a, const Real<S>& largest,
                                Vector<Real<S>, Fixed<2>>& w, Matrix<S, Fixed<2>>& z) {
  using V = Real<S>;
  const V upper = real(a(0, 0)), lower = real(a(1, 1)), small = min(upper, lower), large = max(upper, lower);
  const V scale = unit_scale(largest), half_gap = mul_sub(small, scale, large * scale) * V(0.5);
  const S off_diagonal = a(1, 0) * scale;
  // Where the squares underflow the matrix is a multiple of the identity, and any angle will do.
  const V sum = max(half_gap + sqrt(mul_add(half_gap, half_gap, abs2(off_diagonal))), V(Limits<V>::sqrt_tiny));
  S tangent = off_diagonal;
  for (int part = 0; part <= is_complex<S>; ++part) number(tangent, part) = number(tangent, part) / sum;
  const V transfer = real(conj(tangent) * a(1, 0));
  w[0] = small - transfer, w[1] = large + transfer;

  const S c(V(1) / sqrt(add_abs2(tangent, V(1)))), s = tangent * real(c);
  const Mask<V> in_order = upper <= lower;
  const S top = select(in_order, c, conj(s)), bottom = -select(in_order, s, c);
  z(0, 0) = top, z(1, 0) = bottom, z(0, 1) = -conj(bottom), z(1, 1) = conj(top);
  if (task.first > 0 || task.order > BATCHEIG_ASCENDING) {
    V position[2] = {V(0), V(1)};
    select_and_order(task.first, task.count, task.order, w.data, position);
    for (int j = 0; j < 2; ++j) {
      z(0, j) = select(position[j] == V(0), top, -conj(bottom));
      z(1, j) = select(position[j] == V(0), bottom, conj(top));
    }
  }
}

}  // namespace batcheig::BATCHEIG_TARGET
