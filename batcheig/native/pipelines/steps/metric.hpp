// The b of a Hermitian pencil: its Cholesky factor, and the scale at which a can be reduced by it.
#pragma once

#include "pipelines/steps/columns.hpp"
#include "simd/scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

// After `factor`, b = 4^half_exponent L Lᴴ.
template <class S, class Size>
struct Metric {
  using V = Real<S>;
  Matrix<S, Size> l;
  V half_exponent;
  Mask<V> finite, definite;

  BATCHEIG_INLINE Metric(Size n, Arena& arena) : l(n, n, arena), row_exponent_(n, arena) {}

  template <class Algebra>
  void factor(Algebra& algebra) {
    V largest;
    finite = screen<Part::lower>(l, largest);
    // Centre the diagonal's range on 1: scaling by the largest entry would lose the smallest.
    V smallest = largest;
    for (int i = 0; i < l.n; ++i) smallest = min(smallest, abs(real(l(i, i))));
    half_exponent = exponent_of(sqrt(sqrt(largest) * sqrt(smallest)));
    const WidePower<V> scale(half_exponent * V(-2));
    for_each_entry<Part::lower>(l, [&](S& x) { x = scale.times(x); });
    for_each_column(l.n, l.n, [&](int i) { row_exponent_[i] = exponent_of(abs(real(l(i, i)))) * V(0.5); });
    // The reduction forms numbers as far above its result as this diagonal is from 1.
    const V room = V(Limits<V>::bias - Limits<V>::mantissa_bits * 3 / 4) - abs(exponent_of(scale.times(largest)));
    result_exponent_ = min(room, V(Limits<V>::bias / 2));
    definite = algebra.cholesky(l);
  }

  // Divides a by 2^k, and returns k, such that its reduction has room above for an ill-conditioned b, and as much as
  // possible below. a's own largest entry would not tell: the reduction may shrink that one and raise the smallest.
  BATCHEIG_INLINE V scale_for_reduction(int type, Matrix<S, Size>& a) const {
    const V sign(type == 1 ? -1 : 1), widest(2 * Limits<V>::bias - 2);
    V top = -widest;
    for_each_column(a.n, a.n, [&](int j) BATCHEIG_INLINE_LAMBDA {
      V column = -widest;
      for (int i = j; i < a.n; ++i)
        column = max(column, mul_add(sign, row_exponent_[i], exponent_of(largest_part(a(i, j)))));
      top = max(top, mul_add(sign, row_exponent_[j], column));
    });
    const V exponent = min(max(rounded(largest_of_columns(a.n, top) - result_exponent_), -widest), widest);
    const WidePower<V> scale(-exponent);
    for_each_entry<Part::lower>(a, [&](S& x) { x = scale.times(x); });
    return exponent;
  }

 private:
  Vector<V, Size> row_exponent_;  // of the length of each row of L
  V result_exponent_;
};

}  // namespace batcheig::BATCHEIG_TARGET
