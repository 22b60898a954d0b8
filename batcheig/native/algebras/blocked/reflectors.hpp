// The Q = H₀ H₁ … of a reduction in one stage, packed in the order in which a strip meets the reflectors.
#pragma once

#include "algebras/blocked/columns.hpp"
#include "algebras/blocked/strips.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
class Reflectors {
  using Block = ReflectorBlock<S, vector_registers>;  // the larger, the fewer passes over a strip

 public:
  using X = Segment<S>;
  static constexpr int strip_segments = Block::widest;

  // So many `reflectors` of n rows, the first of which acts from row `first` on. It starts as the identity, with which
  // the last block is made up.
  Reflectors(int n, int first, int reflectors, Arena& arena)
      : n_(n),
        first_(first),
        segments_(groups_of(length, n)),
        count_(groups_of(size, reflectors)),
        blocks_(take<Block>(arena, count_)),
        vectors_(take<X*>(arena, count_ * size)) {
    long long total = segments_;  // a lead, so that each vector's row 0 has an address
    for (int b = 0; b < count_; ++b) total += size * (segments_ - top_of(b));
    X* next = take<X>(arena, total) + segments_;
    for (int k = count_ * size - 1; k >= 0; --k) {
      const int top = top_of(k / size), end = k < reflectors ? (first + k) / length : segments_;
      vectors_[k] = next - top;
      next += segments_ - top;
      for (int s = top; s < end; ++s) vectors_[k][s] = zero<X>();
      tau(k) = zero<S>();
    }
  }

  // Hₖ = I - tau v vᴴ. The caller fills v from the segment that holds row first + k on, with zeros above that row.
  X* vector(int k) { return vectors_[k]; }
  S& tau(int k) { return blocks_[k / size].tau[k % size]; }

  // Call it once the vectors are filled, and before `apply`.
  void find_overlaps(const Crew& crew) {
    constexpr int blocks_per_item = 16;
    const auto find = [&](int b) {
      X* const* const v = vectors_ + b * size;
      for (int k = 0; k < size; ++k) {
        for (int m = k + 1; m < size; ++m) {
          X sum = zero<X>();
          for (int s = top_of(b); s < segments_; ++s) sum = conj_mul_add(v[k][s], v[m][s], sum);
          blocks_[b].overlap[k][m] = sum_of_lanes(sum);
        }
      }
    };
    for_columns(count_, crew, find, blocks_per_item);
  }

  int strip_rows() const { return n_; }

  void apply(X* strip, int segments) const {
    for_tiles<strip_segments>(0, segments, [&](auto width, int s) {
      for (int b = count_ - 1; b >= 0; --b) apply_block<decltype(width)::value>(b, strip + s);
    });
  }

 private:
  static constexpr int length = segment_length<S>, size = Block::size;

  int top_of(int block) const { return (first_ + block * size) / length; }

  template <int Segments>
  BATCHEIG_STAGE void apply_block(int b, X* strip) const {
    const X* v[size];
    BATCHEIG_UNROLL for (int k = 0; k < size; ++k) v[k] = vectors_[b * size + k];
    const auto entry_of = [&](int k, int i) BATCHEIG_INLINE_LAMBDA { return entry(v[k], i); };
    blocks_[b].template apply<Segments, strip_segments>(entry_of, first_ + b * size, n_, strip, v[0] + segments_);
  }

  int n_, first_, segments_, count_;
  Block* blocks_;
  X** vectors_;
};

}  // namespace batcheig::BATCHEIG_TARGET
