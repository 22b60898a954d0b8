// Where a lower bidiagonal matrix splits, and the shift for its first unreduced block. It has the diagonal d, and e[i]
// below d[i]. The tests are those of Demmel and Kahan (1990), which keep every singular value to relative accuracy.
#pragma once

#include "algebras/lanes/ql_shifts.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Each lane's first unreduced block, in the rows from `top` to `bottom`. `top` is n if there is none.
template <class V>
struct BidiagonalBlock {
  V top, bottom, largest, smallest;  // the last two estimate its singular values

  // Sets the negligible entries of e to zero, from row `first` on.
  template <class Size>
  BATCHEIG_INLINE BidiagonalBlock(Size n, int first, const V* d, V* e)
      : top(int(n)), bottom(0), largest(1), smallest(1) {
    // In a large cluster, entries of a few eps would take many wide rotations, whose errors add up.
    const V tolerance(Element<V>(n > 32 ? n / 4 : 2) * Limits<V>::eps);
    // `bound` is the reciprocal of the 1-norm of a row of the inverse.
    V end(n - 1), bound = abs(d[n - 1]), high = bound, low = bound;
    for (int i = n - 2; i >= first; --i) {
      const V diagonal = abs(d[i]), subdiagonal = abs(e[i]);
      const V at_the_top = i > 0 ? select(e[i - 1] == V(0), diagonal, V(0)) : diagonal;
      const Mask<V> joined = subdiagonal > max(max(bound, at_the_top) * tolerance, V(Limits<V>::tiny));
      e[i] = select(joined, e[i], V(0));
      bound = select(joined, diagonal * (bound / (bound + subdiagonal)), diagonal);
      end = select(joined, end, V(i));
      high = max(diagonal, select(joined, max(high, subdiagonal), V(0)));
      low = select(joined, min(low, bound), diagonal);
      top = select(joined, V(i), top), bottom = select(joined, end, bottom);
      largest = select(joined, high, largest), smallest = select(joined, low, smallest);
    }
  }

  // A shift costs an error of eps·largest.
  BATCHEIG_INLINE Mask<V> bears_a_shift(int n) const { return smallest * V(n < 8 ? 128 : 16 * n) > largest; }
};

// The first rotation of a shifted sweep takes (x, y) to (r, 0). It acts on the rows `row` and `row` + 1, and `row` is
// -1 in a lane without a shift.
template <class V>
struct SweepStart {
  V row, x, y;
};

// The shifts are those of tridiagonal_ql.hpp for the block's B Bᵀ, whose rounding can delay convergence and no more.
template <class V, class Size>
class BidiagonalShifts {
 public:
  BATCHEIG_INLINE BidiagonalShifts(Size n, Arena& arena)
      : diagonal_(n, arena), subdiagonal_(n, arena), polynomial_(n, arena) {}

  BATCHEIG_INLINE SweepStart<V> start(Size n, int first, int sweep, const BidiagonalBlock<V>& block, const V* d,
                                      const V* e) {
    const V scale = inverse_binade(block.largest);
    V upper(0), lower(0), subdiagonal(1), corner(0), beside_corner(0), above(0);
    for (int i = first; i < n; ++i) {
      const Mask<V> inside = (block.top <= V(i)) & (V(i) <= block.bottom), is_top = block.top == V(i);
      const V own_scale = select(inside, scale, V(0)), entry = d[i] * own_scale;
      const V below = i + 1 < n ? e[i] * own_scale : V(0);
      diagonal_[i] = mul_add(entry, entry, above * above), subdiagonal_[i] = entry * below;
      upper = select(is_top, diagonal_[i], upper), subdiagonal = select(is_top, subdiagonal_[i], subdiagonal);
      lower = select(block.top == V(i - 1), diagonal_[i], lower);
      corner = select(inside, entry, corner), beside_corner = select(inside, above, beside_corner);
      above = below;
    }

    V shift = mul_sub(JacobiRotation<V>(upper, lower, subdiagonal).tangent, subdiagonal, upper);
    if (n == 3) {
      if (sweep == 0) {
        const V root = cubic_shift(diagonal_.data, subdiagonal_.data);
        shift = select((e[1] != V(0)) & is_finite(root), root, shift);
      }
    } else {
      const V refined = polynomial_.refine(shift, n, first, block.top, diagonal_.data, subdiagonal_.data);
      tries_ = select(block.top == top_, tries_ + V(1), V(1));
      top_ = block.top;
      shift = select((tries_ <= V(2)) & (abs(refined - shift) <= abs(subdiagonal) * V(2)), refined, shift);
    }
    return {select(block.bears_a_shift(n), block.bottom - V(1), V(-1)), mul_add(corner, corner, -shift),
            corner * beside_corner};
  }

 private:
  Vector<V, Size> diagonal_, subdiagonal_;
  CharacteristicPolynomial<V, Size> polynomial_;
  V top_ = V(-1), tries_ = V(0);
};

}  // namespace batcheig::BATCHEIG_TARGET
