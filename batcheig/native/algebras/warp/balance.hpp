// The balancing of algebras/lanes/balance.hpp. Each thread judges its own row and column, and a vote finds the next
// that needs work, so a matrix that needs none costs a few votes. Squares of the entries must not overflow.
#pragma once

#include "algebras/qr_constants.hpp"
#include "algebras/warp/spread.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class V>
class SpreadBalancing {
 public:
  template <class S>
  BATCHEIG_INLINE SpreadBalancing(SpreadMatrix<S>& a, bool may_scale)
      : origin_(group::rank() < a.n ? group::rank() : -1) {
    coupled_ = group::vote(isolate(a));
    for (int pass = 0; may_scale && pass < balancing_pass_limit && equalize(a); ++pass) {
    }
  }

  // Whether it was balanced to the end, and has no line that vanishes beside its `largest` entry.
  template <class S>
  BATCHEIG_INLINE bool is_in_range(const SpreadMatrix<S>& a, V largest) const {
    const int i = group::rank();
    V row(0), column(0);
    for (int k = 0; i < a.n && k < a.n; ++k)
      if (k == i || (group::has(coupled_, i) && group::has(coupled_, k)))
        row = max(row, abs1(a(i, k))), column = max(column, abs1(a(k, i)));
    const auto lines_below = [&](V share) {
      return group::vote(min(row, column) > V(0) && min(row, column) < largest * share);
    };
    const unsigned vanishing = lines_below(vanishing_line<V>), faint = lines_below(faint_line<V>(a.n));
    return !vanishing && !(faint & (faint - 1)) && is_even_;
  }

  // The largest scale factor over the smallest.
  BATCHEIG_INLINE V spread() const {
    return group::largest(origin_ < 0 ? V(0) : scale_) * group::largest(origin_ < 0 ? V(0) : V(1) / scale_);
  }

  // From the balanced matrix's right eigenvectors to the original's.
  BATCHEIG_INLINE void undo(SpreadMatrix<Complex<V>>& x) const {
    for_each_column(x.n, x.n, [&](int i) {
      for (int j = 0; scale_ != V(1) && j < x.n; ++j) x(i, j) = x(i, j) * scale_;
    });
    if (permuted_) move_columns(x.transposed(), x.transposed(), origin_);
  }

 private:
  // Moves rows that are zero off the diagonal to the bottom, then such columns to the left, and gathers the rows of
  // each separate block. Returns whether this thread's row is then one of the others.
  template <class S>
  BATCHEIG_INLINE bool isolate(SpreadMatrix<S>& a) {
    const int n = a.n, own = group::rank();
    unsigned row = 0, column = 0, left = group::vote(own < n);
    for (int k = 0; own < n && k < n; ++k) {
      row |= unsigned(k != own && abs1(a(own, k)) != V(0)) << k;
      column |= unsigned(k != own && abs1(a(k, own)) != V(0)) << k;
    }
    int low = 0, high = n - 1, place = origin_;
    const auto isolated = [&](unsigned neighbours) { return group::vote(!(neighbours & left)) & left; };
    const auto move = [&](int from, int to) {
      if (own == from) place = to;
      if (own == to) origin_ = from;
      left &= ~(1u << from);
    };
    for (unsigned found; low < high && (found = isolated(row));) move(group::highest(found), high--);
    for (unsigned found; low < high && (found = isolated(column));) move(group::lowest(found), low++);
    for (int to = low; left;) {
      unsigned block = 1u << group::lowest(left);
      for (unsigned before = 0; block != before;) before = block, block |= group::vote((row | column) & block) & left;
      for (; block; block &= left) move(group::lowest(block), to++);
    }
    permuted_ = group::vote(own < n && place != own);
    if (permuted_) {
      move_columns(a, a, place);
      move_columns(a.transposed(), a.transposed(), place);
    }
    return low <= own && own <= high;
  }

  // One pass, in the order of the rows. Returns whether it changed anything.
  template <class S>
  BATCHEIG_INLINE bool equalize(SpreadMatrix<S>& a) {
    const int own = group::rank();
    bool changed = false;
    is_even_ = true;
    for (int last = -1;;) {
      V column(0), row(0);
      for (int k = 0; group::has(coupled_, own) && own > last && k < a.n; ++k) {
        if (!group::has(coupled_, k)) continue;
        column = add_abs2(a(k, own), column);
        row = add_abs2(a(own, k), row);
      }
      const unsigned uneven = group::vote(is_worth_balancing(column, row));
      if (!uneven) return changed;
      is_even_ = false;
      last = group::lowest(uneven);
      const V factor = group::read(own == last ? rescale(column, row) : V(1), last);
      changed |= factor != V(1);
      for_each_column(a.n, a.n, [&](int k) {
        if (k != last) a(k, last) = a(k, last) * factor, a(last, k) = a(last, k) * (V(1) / factor);
      });
    }
  }

  // The power of two by which this thread's column grows and its row shrinks, given their squared lengths.
  BATCHEIG_INLINE V rescale(V column, V row) {
    const V before = scale_;
    while (column * V(4) < row && scale_ < V(1 / Limits<V>::sqrt_tiny)) scale_ *= V(2), column *= V(4), row *= V(0.25);
    while (row * V(4) < column && scale_ > V(Limits<V>::sqrt_tiny)) scale_ *= V(0.5), column *= V(0.25), row *= V(4);
    return scale_ / before;
  }

  int origin_;  // where this thread's row came from
  V scale_ = V(1);
  unsigned coupled_;  // the rows that are not isolated
  bool permuted_, is_even_ = true;
};

}  // namespace batcheig::BATCHEIG_TARGET
