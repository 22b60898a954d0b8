// The Q = H₀ H₁ … of a reduction, and its product with eigenvectors.
//
// A strip of a few segments' worth of columns, stored row by row, stays in the cache while every reflector passes over
// it. Reflectors go in blocks so small that Vᴴ Z fits the registers: both halves of Z - V (T Vᴴ Z) then run like the
// inner loop of a matrix product, with no packing and next to no work on T.
#pragma once

#include "runtime/crew.hpp"
#include "simd/segments.hpp"
#include "simd/transpose.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
class Reflectors {
 public:
  using T = Real<S>;
  using X = Segment<S>;

  // Starts as the identity.
  Reflectors(int n, Arena& arena)
      : n_(n),
        count_(groups_of(block, n - 1) * block),
        vectors_(groups_of(length, n), count_, arena),
        tau_(take_zeros<S>(arena, count_)) {
    for (int k = 0; k < count_; ++k) {
      const int end = k + 1 < n ? (k + 1) / length : vectors_.n;
      for (int s = (k - k % block + 1) / length; s < end; ++s) vectors_(s, k) = zero<X>();
    }
  }

  // Hₖ = I - tau v vᴴ. The caller fills v from the segment that holds row k+1 on, with zeros above that row.
  X* vector(int k) { return &vectors_(0, k); }
  S& tau(int k) { return tau_[k]; }

  // Column j of z becomes Q times column position[j] of y, for j < count.
  void multiply(Matrix<T>& y, const T* position, int count, Matrix<S>& z, const Crew& crew, Arena& arena) const {
    const S* const overlaps = overlaps_in_blocks(arena);
    // A transposition takes at least a square's worth of rows, for which the matrices' padding has room.
    const int rows = n_ < Square<T>::side ? Square<T>::side : n_;
    X* const strip = take<X>(arena, rows * strip_segments);
    for_tiles<strip_segments>(0, groups_of(length, count), [&](auto size, int first) {
      constexpr int segments = decltype(size)::value;
      if (crew.interrupted()) return;
      // Spare lanes repeat the last column.
      char *sources[segments * length], *targets[segments * length];
      for (int c = 0; c < segments * length; ++c) {
        const int j = smaller(first * length + c, count - 1);
        sources[c] = reinterpret_cast<char*>(&y(0, int(position[j])));
        targets[c] = reinterpret_cast<char*>(&z(0, j));
      }
      if constexpr (is_complex<S>)
        for (int i = 0; i < rows * segments; ++i) strip[i].im = V(0);
      for (int s = 0; s < segments; ++s) {
        const auto row = [&](long long i) -> V& { return number(strip[i * segments + s], 0); };
        for (int l = 0; l < length; l += Band<V>::lanes) Band<V>(sources + s * length, l).read(0, rows, row);
      }
      for (int k = count_ - block; k >= 0; k -= block) reflect<segments>(k, overlaps + k * block, strip);
      for (int s = 0; s < segments; ++s) {
        const auto row = [&](long long i) -> X& { return strip[i * segments + s]; };
        for (int l = 0; l < length; l += Band<X>::lanes) Band<X>(targets + s * length, l).write(0, rows, row, V(0));
      }
    });
  }

 private:
  using V = Real<X>;
  static constexpr int length = segment_length<S>;
  static constexpr int block = is_complex<S> ? 2 : 4, strip_segments = is_complex<S> ? 2 : 3;

  // Entry k·block + m is vₖᴴ times the m-th vector of its block, for those after vₖ.
  const S* overlaps_in_blocks(Arena& arena) const {
    S* const overlaps = take<S>(arena, count_ * block);
    for (int k = 0; k < count_; ++k) {
      const int first = k - k % block;
      for (int m = k % block + 1; m < block; ++m) {
        X sum = zero<X>();
        for (int s = (first + 1) / length; s < vectors_.n; ++s)
          sum = conj_mul_add(vectors_(s, k), vectors_(s, first + m), sum);
        overlaps[k * block + m] = sum_of_lanes(sum);
      }
    }
    return overlaps;
  }

  // Applies the block of reflectors that starts at k.
  template <int Segments>
  BATCHEIG_STAGE void reflect(int k, const S* overlaps, X* strip) const {
    const int n = n_;
    const X* v[block];
    X weights[block][Segments];
    BATCHEIG_UNROLL for (int b = 0; b < block; ++b) {
      v[b] = &vectors_(0, k + b);
      BATCHEIG_UNROLL for (int s = 0; s < Segments; ++s) weights[b][s] = zero<X>();
    }
    for (int i = k + 1; i < n; ++i) {
      const X* const row = strip + i * Segments;
      BATCHEIG_UNROLL for (int b = 0; b < block; ++b) {
        const X vi = broadcast(entry(v[b], i));
        BATCHEIG_UNROLL for (int s = 0; s < Segments; ++s) weights[b][s] = conj_mul_add(vi, row[s], weights[b][s]);
      }
    }
    // The last reflector acts first, and changes what the earlier ones see.
    BATCHEIG_UNROLL for (int b = block - 1; b >= 0; --b) {
      BATCHEIG_UNROLL for (int s = 0; s < Segments; ++s) {
        BATCHEIG_UNROLL for (int m = block - 1; m > b; --m) {
          weights[b][s] = mul_sub(broadcast(overlaps[b * block + m]), weights[m][s], weights[b][s]);
        }
        weights[b][s] = weights[b][s] * broadcast(tau_[k + b]);
      }
    }
    for (int i = k + 1; i < n; ++i) {
      X row[Segments];
      BATCHEIG_UNROLL for (int s = 0; s < Segments; ++s) row[s] = strip[i * Segments + s];
      BATCHEIG_UNROLL for (int b = 0; b < block; ++b) {
        const X vi = broadcast(entry(v[b], i));
        BATCHEIG_UNROLL for (int s = 0; s < Segments; ++s) row[s] = mul_sub(vi, weights[b][s], row[s]);
      }
      BATCHEIG_UNROLL for (int s = 0; s < Segments; ++s) strip[i * Segments + s] = row[s];
    }
  }

  int n_, count_;  // count_ is made up to whole blocks with identities
  Matrix<X> vectors_;
  S* tau_;
};

}  // namespace batcheig::BATCHEIG_TARGET
