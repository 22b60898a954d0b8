// A pencil on its way to triangular form, and the plane rotations that take it there. Entries are about 1.
#pragma once

#include "pipelines/steps/two_by_two.hpp"

namespace batcheig::BATCHEIG_TARGET {

// [[c, s], [-conj(s), c]] with c real. It is the identity where there is nothing to remove, and an exchange where the
// entry that stays is zero, so that separate blocks never mix.
template <class S>
struct PlaneRotation {
  using V = Real<S>;
  V c;
  S s;

  // Takes (x, y) to (r, 0).
  static BATCHEIG_INLINE PlaneRotation onto_first(const S& x, const S& y) {
    const Mask<V> needed = abs1(y) > V(0);
    const V x2 = abs2(x), both = add_abs2(y, x2), square = is_complex<S> ? x2 * both : both;
    const V inverse = V(1) / sqrt(square);
    PlaneRotation g{select(needed, (is_complex<S> ? x2 : real(x)) * inverse, V(1)), zero<S>()};
    if constexpr (is_complex<S>)
      g.s = select(needed, (x * conj(y)) * inverse, g.s);
    else
      g.s = select(needed, y * inverse, g.s);
    // A branch, because it is rarely taken and each step of a sweep waits for this one.
    const V least = is_complex<S> ? min(square, x2) : square;
    if (const Mask<V> underflows = needed & (least < V(Limits<V>::tiny / Limits<V>::eps)); any(underflows)) {
      const PlaneRotation safe = after_scaling(x, y);
      g = {select(underflows, safe.c, g.c), select(underflows, safe.s, g.s)};
    }
    return g;
  }

  // Takes (x, y) to (0, r).
  static BATCHEIG_INLINE PlaneRotation onto_second(const S& x, const S& y) {
    const PlaneRotation g = onto_first(y, x);
    return {g.c, -conj(g.s)};
  }

  // Rotates `count` pairs whose members are `gap` apart and which follow each other by `step`.
  BATCHEIG_INLINE void apply(S* x, long long gap, long long step, int count) const {
    for (long long i = 0; i != count * step; i += step) {
      const S u = in_register(x[i]), v = in_register(x[i + gap]);
      x[i] = mul_add(s, v, u * c);
      x[i + gap] = conj_mul_sub(s, u, v * c);
    }
  }

 private:
  static BATCHEIG_STAGE PlaneRotation after_scaling(S x, S y) {
    if constexpr (is_complex<S>) {
      const Givens<V> g(x, y, Mask<V>(true));
      return {select((abs1(x) == V(0)) & (abs1(g.s) > V(0)), V(0), g.c), g.s};
    } else {
      const V scale = unit_scale(abs(x) + abs(y));
      x = x * scale, y = y * scale;
      const V length = sqrt(mul_add(x, x, y * y));
      return {x / length, y / length};
    }
  }
};

// (h, t) = Qᴴ (A, B) Z. Either transformation is null if it is not wanted.
template <class S>
struct PencilForm {
  Matrix<S> h, t;
  Matrix<S>*q_adjoint, *z;

  // Without vectors, only the blocks on the diagonal have to be kept up to date.
  BATCHEIG_INLINE bool keeps_all() const { return q_adjoint || z; }

  // Transforms the rows from k on: those of h from column `h_begin`, those of t from column k, both up to `end`.
  template <class Transform>
  BATCHEIG_INLINE void transform_rows(const Transform g, int k, int h_begin, int end) {
    g.apply(&t(k, k), 1, t.stride, end - k);
    g.apply(&h(k, h_begin), 1, h.stride, end - h_begin);
    if (q_adjoint) g.apply(&(*q_adjoint)(k, 0), 1, h.stride, h.n);
  }

  // Transforms the columns from k on, from row `top` up to `h_end` and `t_end`.
  template <class Transform>
  BATCHEIG_INLINE void transform_columns(const Transform g, int k, int top, int h_end, int t_end) {
    g.apply(&h(top, k), h.stride, 1, h_end - top);
    g.apply(&t(top, k), t.stride, 1, t_end - top);
    if (z) g.apply(&(*z)(0, k), h.stride, 1, h.n);
  }

  // Removes t(k + 1, k) by rotating two columns.
  BATCHEIG_INLINE void restore_triangle(int k, int top, int h_end) {
    transform_columns(PlaneRotation<S>::onto_second(t(k + 1, k), t(k + 1, k + 1)), k, top, h_end, k + 2);
    t(k + 1, k) = zero<S>();
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
