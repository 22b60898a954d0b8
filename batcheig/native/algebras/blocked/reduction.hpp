// Householder reduction of a Hermitian matrix to real tridiagonal form, A = Q T Qᴴ, in one pass over the triangle a
// step: the update A - v wᴴ - w vᴴ waits for the next step, and is fused with that step's product A u. Each entry is
// then loaded and stored once for four multiply-adds, which the second-level cache can sustain.
#pragma once

#include "algebras/blocked/reflectors.hpp"
#include "algebras/blocked/triangle.hpp"
#include "algebras/lanes/householder.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Reads a's lower triangle. T has the diagonal d, and e[i] between rows i and i+1. False if interrupted.
template <class S>
BATCHEIG_STAGE bool reduce_to_tridiagonal(const Matrix<S>& a, Real<S>* d, Real<S>* e, Reflectors<S>& q,
                                          const Crew& crew, Arena& arena) {
  using T = Real<S>;
  using X = Segment<S>;
  using V = Real<X>;
  constexpr int length = segment_length<S>;
  const int n = a.n, segments = groups_of(length, n);
  PackedTriangle<S> triangle(a, crew, arena);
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
