// Where an eigenvalue is repeated and not defective, back-substitution would divide one rounding error by another, and
// make its vectors nearly parallel. So an entry of the solution is zero if both the gap and the numerator are rounding
// errors, which leaves the vectors as far apart as the Schur vectors.
//
// Rounding is measured against the rows on which the Schur vector lives, so that the small eigenvalues of a graded
// matrix or of a separate block are still told apart.
#pragma once

#include "simd/storage.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class V>
BATCHEIG_INLINE V root_of_size(int n) {
  return V(sqrt(Element<V>(n > 4 ? n : 4)));
}

// size[i] = Σₖ |a(i, k) a(k, i)| over the root of the largest such product. That is about the 1-norm of row i; in D C D
// it is about the diagonal entry; and it leaves out what lies beside a triangular block.
template <class Entries, class Size, class V>
BATCHEIG_INLINE void find_row_sizes(const Entries& a, Size n, V* size) {
  V top(Limits<V>::tiny);
  for (int j = 0; j < n; ++j) {
    V sum = largest_part(a(j, j)) * largest_part(a(j, j));
    top = max(top, sum);
    for (int i = 0; i < j; ++i) {
      const V product = largest_part(a(i, j)) * largest_part(a(j, i));
      size[i] = size[i] + product, sum = sum + product, top = max(top, product);
    }
    size[j] = sum;
  }
  const V inverse = V(1) / sqrt(top);
  for (int i = 0; i < n; ++i) size[i] = size[i] * inverse;
}

// The rounding error of the eigenvalue w, whose unit Schur vector is column j of z.
template <class Entries, class Size, class V>
BATCHEIG_INLINE V rounding_of(const Complex<V>& w, const Entries& z, int j, Size n, const V* row_size) {
  V size(0);
  for (int i = 0; i < n; ++i) size = mul_add(abs2(z(i, j)), row_size[i], size);
  return max(size, largest_part(w)) * V(Limits<V>::eps);
}

// Eigenvalues that are closer than this count as one.
template <class V>
BATCHEIG_INLINE V tie_width(int n, const V& rounding) {
  return rounding * root_of_size<V>(n) * V(8);
}

// Follows the substitution for one eigenvector, which starts from an entry of 1. All that it drops adds up to at most 4
// n rounding errors, so the residual stays small.
template <class V>
class TieBreaker {
 public:
  BATCHEIG_INLINE TieBreaker(int n, const V& rounding)
      : rounding_(rounding), width_(tie_width(n, V(1))), allowance_(4 * (n > 4 ? n : 4)) {}

  // Whether to take the numerator as zero. It and the pivot are given by their sizes, and the eigenvalue of their row
  // by its rounding error.
  BATCHEIG_INLINE Mask<V> drops(const V& numerator, const V& pivot, const V& rows_rounding) {
    const V rounding = max(rounding_, rows_rounding);
    const Mask<V> tied = pivot <= width_ * rounding;
    if (__builtin_expect(!any(tied), 1)) return tied;
    const V errors = numerator / largest_ / max(rounding, V(Limits<V>::tiny));
    const Mask<V> dropped = tied & (errors <= min(width_, allowance_));
    allowance_ = allowance_ - select(dropped, errors, V(0));
    return dropped;
  }

  BATCHEIG_INLINE void note_entry(const V& size) { largest_ = max(largest_, size); }
  BATCHEIG_INLINE void note_scaling(const V& factor) { largest_ = largest_ * factor; }

 private:
  V rounding_, width_, allowance_, largest_ = V(1);  // the width and the allowance count rounding errors
};

// Whether a real pair's block [[a, b], [c, d]] is a multiple of the identity, but for rounding. Its vector is then
// taken as (i, 1), which is orthogonal to its conjugate.
template <class V>
BATCHEIG_INLINE Mask<V> is_scalar_block(const V& a, const V& b, const V& c, const V& d, const V& width) {
  return max(max(abs(b), abs(c)), abs(a - d)) <= width;
}

}  // namespace batcheig::BATCHEIG_TARGET
