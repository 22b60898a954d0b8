// Householder reduction of a Hermitian matrix to real tridiagonal form, A = Q T Qᴴ, in one pass over the triangle a
// step: the update A - v wᴴ - w vᴴ waits for the next step, and is fused with that step's product A u. Each entry is
// then loaded and stored once for four multiply-adds, which the second-level cache can sustain.
#pragma once

#include "algebras/blocked/reflectors.hpp"
#include "algebras/lanes/householder.hpp"

namespace batcheig::BATCHEIG_TARGET {

// The part of a Hermitian matrix below its diagonal, as one stream in the order of a pass: panels of a few columns,
// and in each panel segment by segment, from the one that holds the diagonal. Entries on and above it are zero.
template <class S>
class PackedTriangle {
 public:
  using T = Real<S>;
  using X = Segment<S>;
  using V = Real<X>;

  PackedTriangle(const Matrix<S>& a, Arena& arena)
      : segments_(groups_of(length, a.n)),
        panel_count_(groups_of(columns, a.n)),
        panels_(take<X*>(arena, panel_count_)) {
    X* next = take<X>(arena, 1LL * length * segments_ * (segments_ + 1) / 2);
    for (int panel = 0; panel < panel_count_; ++panel) {
      panels_[panel] = next;
      next += columns * (segments_ - panel * columns / length);
    }
    for (int j = 0; j < panel_count_ * columns; ++j) {
      for (int s = j / length; s < segments_; ++s) {
        X& x = segment(s, j);
        const int top = s * length;
        if (top > j && top + length <= a.n) {
          x = load_segment(&a(top, j));
        } else {
          x = zero<X>();
          for (int i = top > j ? top : j + 1; i < smaller(top + length, a.n); ++i) set_entry(&x, i - top, a(i, j));
        }
      }
    }
    for (int j = 0; j < length; ++j) below_[j] = select(lane_numbers<V>() > V(T(j)), V(1), V(0));
  }

  // Segment s of column j, for s ≥ j / length.
  BATCHEIG_INLINE X& segment(int s, int j) { return panels_[j / columns][(s - j / length) * columns + j % columns]; }

  // 1 in the rows after j of the segment that holds row j, else 0.
  BATCHEIG_INLINE const V& below(int j) const { return below_[j % length]; }

  // L ← L - v wᴴ - w vᴴ from column `first` on; then adds L u to `lower`, and sets `upper` to Lᴴ u.
  void update_and_multiply(int first, const X* v, const X* w, const X* u, X* lower, X* upper) {
    // Passes go to and fro, so that each begins with the panels that the last one left in the cache.
    const int low = first / columns, high = panel_count_ - 1;
    for (int i = 0; i <= high - low; ++i) pass_panel(first % 2 ? low + i : high - i, v, w, u, lower, upper);
  }

 private:
  static constexpr int length = segment_length<S>;
  static constexpr int columns = smaller(length, is_complex<S> ? 2 : 4);

  BATCHEIG_INLINE void pass_panel(unsigned panel, const X* v, const X* w, const X* u, X* lower, X* upper) {
    const unsigned j = panel * columns;
    const int end = segments_;
    X vj[columns], wj[columns], uj[columns], sums[columns];
    BATCHEIG_UNROLL for (int c = 0; c < columns; ++c) {
      vj[c] = broadcast(entry(v, j + c));
      wj[c] = broadcast(entry(w, j + c));
      uj[c] = broadcast(entry(u, j + c));
      sums[c] = zero<X>();
    }
    X* a = panels_[panel];
    const auto pass_segment = [&](int s, auto keep) BATCHEIG_INLINE_LAMBDA {
      const X vi = v[s], wi = w[s], ui = u[s];
      X product = lower[s];
      BATCHEIG_UNROLL for (int c = 0; c < columns; ++c) {
        const X x = keep(conj_mul_sub(vj[c], wi, conj_mul_sub(wj[c], vi, a[c])), c);
        a[c] = x;
        product = mul_add(x, uj[c], product);
        sums[c] = conj_mul_add(x, ui, sums[c]);
      }
      lower[s] = product;
      a += columns;
    };
    pass_segment(j / length, [&](const X& x, int c) { return x * below_[j % length + c]; });
    for (int s = j / length + 1; s < end; ++s) pass_segment(s, [](const X& x, int) { return x; });
    BATCHEIG_UNROLL for (int c = 0; c < columns; ++c) set_entry(upper, j + c, sum_of_lanes(sums[c]));
  }

  int segments_, panel_count_;
  X** panels_;
  V below_[length];
};

// Reads a's lower triangle. T has the diagonal d, and e[i] between rows i and i+1. False if interrupted.
template <class S>
bool reduce_to_tridiagonal(const Matrix<S>& a, Real<S>* d, Real<S>* e, Reflectors<S>& q, const Crew& crew,
                           Arena& arena) {
  using T = Real<S>;
  using X = Segment<S>;
  using V = Real<X>;
  constexpr int length = segment_length<S>;
  const int n = a.n, segments = groups_of(length, n);
  PackedTriangle<S> triangle(a, arena);
  V* const diagonal = take_zeros<V>(arena, segments);
  for (int i = 0; i < n; ++i) set_entry(diagonal, i, real(a(i, i)));
  X* const w = take_zeros<X>(arena, segments);
  X* const p = take<X>(arena, segments);
  X* const upper = take_zeros<X>(arena, segments);
  const X* v = w;

  for (int k = 0; k + 1 < n; ++k) {
    if (crew.interrupted()) return false;
    // Column k with the waiting update, and from it the reflector u.
    X* const u = q.vector(k);
    const int top = (k + 1) / length;
    const X vk = broadcast(entry(v, k)), wk = broadcast(entry(w, k));
    const auto column = [&](int s) { return conj_mul_sub(vk, w[s], conj_mul_sub(wk, v[s], triangle.segment(s, k))); };
    const X head = column(top);
    u[top] = head * triangle.below(k + 1);
    V squares = abs2(u[top]);
    for (int s = top + 1; s < segments; ++s) {
      u[s] = column(s);
      squares = squares + abs2(u[s]);
    }
    const Reflector<S> reflector(entry(&head, (k + 1) % length), sum_of_lanes(squares));
    e[k] = reflector.beta;
    q.tau(k) = reflector.tau;
    const X scale = broadcast(reflector.scale), tau = broadcast(reflector.tau);
    const V head_row = V(T((k + 1) % length));
    for (int s = top; s < segments; ++s) u[s] = u[s] * scale;
    u[top] = select(lane_numbers<V>() == head_row, one<X>(), u[top]);

    for (int s = top; s < segments; ++s) p[s] = u[s] * diagonal[s];
    triangle.update_and_multiply(k + 1, v, w, u, p, upper);

    // w = p - (tau pᴴu / 2) u, where p = tau A u.
    X overlap = zero<X>();
    for (int s = top; s < segments; ++s) {
      p[s] = (p[s] + upper[s]) * tau;
      overlap = conj_mul_add(p[s], u[s], overlap);
    }
    p[top] = select(lane_numbers<V>() < head_row, zero<X>(), p[top]);
    const V correction(real(reflector.tau * sum_of_lanes(overlap)) * T(0.5));
    for (int s = top; s < segments; ++s) {
      w[s] = mul_sub(correction, u[s], p[s]);
      diagonal[s] = mul_sub(V(2), real(conj(u[s]) * w[s]), diagonal[s]);
    }
    v = u;
  }
  for (int i = 0; i < n; ++i) d[i] = entry(diagonal, i);
  return true;
}

}  // namespace batcheig::BATCHEIG_TARGET
