// What becomes of the QL algorithm's rotations. Their product Z = G₁ G₂ …, with G = [[c, s], [-s, c]] on rows i and
// i+1, holds the eigenvectors. `columns(position, count, z)` writes Z's column position[j] into z's column j.
#pragma once

#include "algebras/lanes/tridiagonal_ql.hpp"
#include "pipelines/steps/selection.hpp"

namespace batcheig::BATCHEIG_TARGET {

struct NoRotations {
  static constexpr bool costly = false;
  BATCHEIG_INLINE void begin_sweep(int) {}
  template <class V>
  BATCHEIG_INLINE void add(int, const V&, const V&) {}
};

// Fixed sizes multiply as they go: the work hides in the latency of the sweep.
template <class V, class Size>
class Rotations {
 public:
  static constexpr bool costly = true;

  BATCHEIG_INLINE Rotations(Size n, Arena& arena) : product_(n, n, arena) { set_identity(product_); }

  BATCHEIG_INLINE void begin_sweep(int) {}

  BATCHEIG_INLINE void add(int i, const V& c, const V& s) {
    for (int row = 0; row < product_.n; ++row) {
      const V left = product_(row, i), right = product_(row, i + 1);
      product_(row, i) = mul_sub(s, right, c * left);
      product_(row, i + 1) = mul_add(s, left, c * right);
    }
  }

  template <class S>
  BATCHEIG_INLINE void columns(const V* position, int count, Matrix<S, Size>& z) const {
    pick_columns(product_, position, count, z);
  }

 private:
  Matrix<V, Size> product_;
};

// Other sizes record the rotations, and replay them backwards on unit vectors. A few columns at a time stay in the
// first-level cache, the columns come out sorted for free, and k of them cost k/n of the work, with no inverse
// iteration to go wrong on clusters.
template <class V>
class Rotations<V, int> {
 public:
  static constexpr bool costly = true;

  Rotations(int n, Arena& arena)
      : n_(n),
        first_rows_(take<int>(arena, ql_sweep_limit(n) + 1)),
        end_(take<Rotation>(arena, (ql_sweep_limit(n) + 1LL) * n)),
        work_(take<V>(arena, n * block)) {}

  BATCHEIG_INLINE void begin_sweep(int first) { first_rows_[sweeps_++] = first; }
  BATCHEIG_INLINE void add(int, V c, V s) {
    if (n_ > 32) {  // a Newton step to c² + s² = 1, since in a cluster hundreds of wide rotations add up their errors
      const V defect = mul_sub(s, s, mul_sub(c, c, V(1))) * V(0.5);
      c = mul_add(c, defect, c), s = mul_add(s, defect, s);
    }
    *end_++ = {s / (V(1) + c), s};
  }

  template <class S>
  BATCHEIG_STAGE void columns(const V* position, int count, Matrix<S, int>& z) const {
    for_blocks<block>(0, count, [&](auto size, int j) {
      constexpr int columns = decltype(size)::value;
      replay<columns>(position + j);
      for (int k = 0; k < columns; ++k)
        for (int i = 0; i < n_; ++i) z(i, j + k) = S(work_[i * columns + k]);
    });
  }

 private:
  // With c ≥ 0 a rotation is three shears, by tan(θ/2), -sin θ and tan(θ/2): three operations and not four.
  struct Rotation {
    V t, s;
  };
  static constexpr int block = 4;

  template <int Columns>
  void replay(const V* position) const {
    const int n = n_;
    V* const x = work_;
    for (int i = 0; i < n; ++i)
      for (int k = 0; k < Columns; ++k) x[i * Columns + k] = select(position[k] == V(i), V(1), V(0));
    const Rotation* rotation = end_;
    for (int sweep = sweeps_ - 1; sweep >= 0; --sweep) {
      V* row = x + first_rows_[sweep] * Columns;
      V upper[Columns];
      for (int k = 0; k < Columns; ++k) upper[k] = row[k];
      for (; row != x + (n - 1) * Columns; row += Columns) {
        --rotation;
        const V t = rotation->t, s = rotation->s;
        for (int k = 0; k < Columns; ++k) {
          const V lower = in_register(row[Columns + k]), sheared = mul_add(t, lower, upper[k]);
          upper[k] = mul_sub(s, sheared, lower);
          row[k] = mul_add(t, upper[k], sheared);
        }
      }
      for (int k = 0; k < Columns; ++k) row[k] = upper[k];
    }
  }

  int n_, sweeps_ = 0;
  int* first_rows_;
  Rotation* end_;
  V* work_;
};

}  // namespace batcheig::BATCHEIG_TARGET
