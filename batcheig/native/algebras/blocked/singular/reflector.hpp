// The reflector of a column or a row, in the convention of lanes/householder.hpp. It drops nothing: a vector whose
// squares would underflow is scaled first.
#pragma once

#include "algebras/blocked/general/reflector.hpp"
#include "algebras/lanes/householder.hpp"

namespace batcheig::BATCHEIG_TARGET::dense {

// Replaces x, from the segment of row `head` to `end`, by v, which is zero above that row. Unless |beta| is far below
// 1, the tail of v is `scale` times that of x.
template <class S>
BATCHEIG_STAGE Reflector<S> replace_by_reflector(Panel<S> x, int head, int end) {
  using T = Real<S>;
  using X = Segment<S>;
  using V = Segment<T>;
  constexpr int length = segment_length<S>;
  const int top = round_down<S>(head);
  const V below_head = lane_numbers<V>() - V(T(head - top));
  const S alpha = x(head);
  x.store(top, 0, select(below_head > V(0), x.load(top), zero<X>()));
  const auto rescale = [&](const auto& factor) {
    for (int i = top; i < end; i += length) x.store(i, 0, x.load(i) * broadcast(factor));
  };
  const auto tail_squares = [&] {
    V sums[4] = {V(0), V(0), V(0), V(0)};
    for_blocks<4>(top / length, groups_of(length, end), [&](auto block, int s) BATCHEIG_INLINE_LAMBDA {
      BATCHEIG_UNROLL for (int r = 0; r < block.value; ++r) sums[r] = add_abs2(x.load((s + r) * length), sums[r]);
    });
    return sum_of_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
  };

  T squares = tail_squares(), scale = 1;
  if (!(squares > safe_squares<T>)) {
    T tail = 0;
    for (int part = 0; part < part_count<S>; ++part)
      tail = max(tail, largest_part(end - top, x.address(top, 0) + part * x.plane));
    scale = unit_scale(max(max(tail, largest_part(alpha)), Limits<T>::tiny));
    rescale(scale);
    squares = tail > 0 ? max(tail_squares(), 2 * Limits<T>::tiny / Limits<T>::eps) : 0;
  }
  Reflector<S> reflector(alpha * scale, squares);
  reflector.beta *= inverse_binade(scale);
  rescale(reflector.scale);
  x.store(top, 0, select(below_head == V(0), one<X>(), x.load(top)));
  return reflector;
}

}  // namespace batcheig::BATCHEIG_TARGET::dense
