// The product of a reduction's Q with eigenvectors. A strip of a few segments' worth of columns, stored row by row,
// stays in the cache while every reflector passes over it. Strips are independent, and each is one item of the crew.
//
// Reflectors go in blocks so small that Vᴴ Z fits the registers: both halves of Z - V (T Vᴴ Z) then run like the
// inner loop of a matrix product, with no packing and next to no work on T.
#pragma once

#include "runtime/crew.hpp"
#include "simd/segments.hpp"
#include "simd/transpose.hpp"

namespace batcheig::BATCHEIG_TARGET {

// The product H₀ H₁ … of a few reflectors Hₖ = I - tau v vᴴ, but for their vectors.
template <class S, int Registers = 16>
struct ReflectorBlock {
  static constexpr int size = Registers / (is_complex<S> ? 8 : 4), widest = is_complex<S> ? 2 : 3;
  using X = Segment<S>;

  S tau[size];
  S overlap[size - 1][size];  // vₖᴴ vₘ, for m > k

  // Multiplies rows [begin, end) of a strip, which are `Stride` apart. v(k, i) is entry i of vₖ. As many bytes as the
  // vectors have are fetched from `ahead`.
  template <int Segments, int Stride, class Vectors>
  BATCHEIG_INLINE void apply(Vectors v, int begin, int end, X* strip, const void* ahead) const {
    X weights[size][Segments];
    BATCHEIG_UNROLL for (int k = 0; k < size; ++k) {
      BATCHEIG_UNROLL for (int s = 0; s < Segments; ++s) weights[k][s] = zero<X>();
    }
    for (int i = begin; i < end; ++i) {
      const X* const row = strip + i * Stride;
      __builtin_prefetch(static_cast<const S*>(ahead) + (i - begin) * size);
      BATCHEIG_UNROLL for (int k = 0; k < size; ++k) {
        const X vi = broadcast(v(k, i));
        BATCHEIG_UNROLL for (int s = 0; s < Segments; ++s) weights[k][s] = conj_mul_add(vi, row[s], weights[k][s]);
      }
    }
    // The last reflector acts first, and changes what the earlier ones see.
    BATCHEIG_UNROLL for (int k = size - 1; k >= 0; --k) {
      BATCHEIG_UNROLL for (int s = 0; s < Segments; ++s) {
        BATCHEIG_UNROLL for (int m = size - 1; m > k; --m) {
          weights[k][s] = mul_sub(broadcast(overlap[k][m]), weights[m][s], weights[k][s]);
        }
        weights[k][s] = weights[k][s] * broadcast(tau[k]);
      }
    }
    for (int i = begin; i < end; ++i) {
      X row[Segments];
      BATCHEIG_UNROLL for (int s = 0; s < Segments; ++s) row[s] = strip[i * Stride + s];
      BATCHEIG_UNROLL for (int k = 0; k < size; ++k) {
        const X vi = broadcast(v(k, i));
        BATCHEIG_UNROLL for (int s = 0; s < Segments; ++s) row[s] = mul_sub(vi, weights[k][s], row[s]);
      }
      BATCHEIG_UNROLL for (int s = 0; s < Segments; ++s) strip[i * Stride + s] = row[s];
    }
  }
};

// Column j of z becomes Q times column position[j] of y, for j < count. Q has `strip_segments`, `strip_rows()`, and
// `apply(strip, segments)` for a strip of which that many segments matter.
template <class S, class Q>
void transform_back(const Q& q, Matrix<Real<S>>& y, const Real<S>* position, int count, Matrix<S>& z, const Crew& crew,
                    Arena& arena) {
  using X = Segment<S>;
  using V = Real<X>;
  constexpr int length = segment_length<S>, stride = Q::strip_segments, columns = stride * length;
  // A transposition takes at least a square's worth of rows, for which the matrices' padding has room.
  const int rows = z.n < Square<Real<S>>::side ? Square<Real<S>>::side : z.n;
  const int entries = (q.strip_rows() < rows ? rows : q.strip_rows()) * stride;

  crew.parallel_for(groups_of(columns, count), arena, [&](int item, Arena& scratch) {
    const int first = item * columns, segments = smaller(stride, groups_of(length, count - first));
    char *sources[columns], *targets[columns];
    for (int c = 0; c < columns; ++c) {
      const int j = smaller(first + c, count - 1);  // spare lanes repeat the last column
      sources[c] = reinterpret_cast<char*>(&y(0, int(position[j])));
      targets[c] = reinterpret_cast<char*>(&z(0, j));
    }
    X* const strip = take_zeros<X>(scratch, entries);
    for (int s = 0; s < segments; ++s) {
      const auto row = [&](long long i) -> V& { return number(strip[i * stride + s], 0); };
      for (int l = 0; l < length; l += Band<V>::lanes) Band<V>(sources + s * length, l).read(0, rows, row);
    }
    q.apply(strip, segments);
    for (int s = 0; s < segments; ++s) {
      const auto row = [&](long long i) -> X& { return strip[i * stride + s]; };
      for (int l = 0; l < length; l += Band<X>::lanes) Band<X>(targets + s * length, l).write(0, rows, row, V(0));
    }
  });
}

}  // namespace batcheig::BATCHEIG_TARGET
