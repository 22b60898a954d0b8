// The balancing of algebras/lanes/balance.hpp for one large matrix: isolating eigenvalues takes O(n²) steps whatever
// the pattern of zeros, and a matrix that needs no scaling is read once, along its columns.
#pragma once

#include "algebras/blocked/general/reflector.hpp"
#include "algebras/qr_constants.hpp"
#include "pipelines/steps/partition.hpp"

namespace batcheig::BATCHEIG_TARGET::dense {

template <class S>
class Balancer {
  using T = Real<S>;

 public:
  Balancer(int n, Arena& arena) : n_(n), active_{0, n}, source_(take<int>(arena, n)), scale_(take<T>(arena, n)) {
    for (int i = 0; i < n; ++i) source_[i] = i, scale_[i] = 1;
  }

  // The rows that are not isolated.
  Range active() const { return active_; }
  // Row i of the balanced matrix is row source(i) of the original, over scale(i).
  int source(int i) const { return source_[i]; }
  T scale(int i) const { return scale_[i]; }

  // The largest scale factor over the smallest.
  T spread() const {
    T largest = scale_[0], smallest = scale_[0];
    for (int i = 1; i < n_; ++i) largest = max(largest, scale_[i]), smallest = min(smallest, scale_[i]);
    return min(largest / smallest, Limits<T>::huge);
  }

  // Copies a to h, in an order that is triangular outside the active rows, and has each separate block's together.
  template <class Source>
  BATCHEIG_STAGE void permute(const Source& a, Panel<S> h, const Crew& crew, Arena& arena) {
    bool ring = !is_zero(a(0, n_ - 1));  // nothing is isolated if each row is coupled to the one before
    for (int i = 1; i < n_ && ring; ++i) ring = !is_zero(a(i, i - 1));
    if (ring) return fill(h, n_, a, crew);
    isolate(a, crew, arena);
    gather_blocks(a, arena);
    fill(h, n_, [&](int i, int j) { return a(source_[i], source_[j]); }, crew);
  }

  // Returns false if it had to stop short of what LAPACK would do.
  BATCHEIG_STAGE bool equalize(Panel<S> h, const Crew& crew, Arena& arena) {
    if (active_.size() == n_ && is_balanced(h, arena)) return true;
    for (bool changed = true; changed;) {
      changed = is_uneven_ = false;
      for (int i = active_.begin; i < active_.end && !crew.interrupted(); ++i) changed |= equalize_row(h, i);
    }
    return !has_underflowed_ && (!is_uneven_ || active_.size() == n_);
  }

 private:
  // As in LAPACK, unless there are entries beside isolated eigenvalues. Those grow with the factors, and must leave
  // room for the back-substitution.
  T least_scale() const {
    return active_.size() == n_ ? Limits<T>::tiny / Limits<T>::eps : Limits<T>::sqrt_tiny * T(0x1p10);
  }

  template <class Source>
  void gather_blocks(const Source& a, Arena& arena) {
    const ArenaScope scope(arena);
    const int size = active_.size();
    int *const rows = source_ + active_.begin, *const before = take<int>(arena, size);
    for (int i = 0; i < size; ++i) before[i] = rows[i];
    const auto joins = [&](int i, int j) { return !is_zero(a(rows[i], rows[j])) || !is_zero(a(rows[j], rows[i])); };
    const Partition blocks(size, joins, arena);
    for (int i = 0; i < size; ++i) rows[i] = before[blocks.rows(0)[i]];
  }

  // Pushes rows that are zero off the diagonal to the bottom, then such columns to the left.
  template <class Source>
  void isolate(const Source& a, const Crew& crew, Arena& arena) {
    const ArenaScope scope(arena);
    int* const neighbours = take<int>(arena, n_);  // of each original row, then column, with the active ones
    for (int i = 0; i < n_; ++i) neighbours[i] = -!is_zero(a(i, i));
    for (int j = 0; j < n_; ++j)
      for (int i = 0; i < n_; ++i) neighbours[i] += !is_zero(a(i, j));
    for (int k = n_ - 1; k >= 0 && active_.end > 1 && !crew.interrupted(); --k) {
      const int found = source_[k];
      if (neighbours[found]) continue;
      exchange(source_[k], source_[--active_.end]);
      for (int i = 0; i < n_; ++i) neighbours[i] -= !is_zero(a(i, found));
      k = active_.end;
    }
    for (int k = 0; k < active_.end; ++k) {
      const int j = source_[k];
      neighbours[j] = -!is_zero(a(j, j));
      for (int i = 0; i < active_.end; ++i) neighbours[j] += !is_zero(a(source_[i], j));
    }
    for (int k = 0; k < active_.end && active_.size() > 1 && !crew.interrupted(); ++k) {
      const int found = source_[k];
      if (neighbours[found]) continue;
      exchange(source_[k], source_[active_.begin]);
      for (int j = 0; j < n_; ++j) neighbours[j] -= !is_zero(a(found, j));
      k = active_.begin++;
    }
  }

  bool is_balanced(Panel<S> h, Arena& arena) const {
    const ArenaScope scope(arena);
    const Panel<T> squares = Panel<T>::zeros(n_, 2, arena);  // of the rows and of the columns
    for (int j = 0; j < n_; ++j) {
      Segment<T> column(0);
      for (int i = 0; i < n_; i += segment_length<S>) {
        const Segment<T> square = abs2(h.load(i, j));
        column = column + square;
        squares.store(i, 0, squares.load(i) + square);
      }
      squares.set(j, 1, sum_of_lanes(column));
    }
    for (int i = active_.begin; i < active_.end; ++i)
      if (is_worth_balancing(squares(i, 0), squares(i, 1)) || min(squares(i, 0), squares(i, 1)) < safe_squares<T>)
        return false;
    return true;
  }

  // Of a line's active part. In double precision, where the squares of single precision cannot underflow.
  double sum_of_squares(const T* x, long long step, long long plane) const {
    double sum[4] = {};
    for (int part = 0; part < part_count<S>; ++part, x += plane) {
      for_blocks<4>(active_.begin, active_.end, [&](auto count, int k) BATCHEIG_INLINE_LAMBDA {
        for (int c = 0; c < count; ++c) sum[c] = add_abs2(double(x[(k + c) * step]), sum[c]);
      });
    }
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
  }

  // Scales column i up and row i down, or the reverse, where that shortens their active parts.
  bool equalize_row(Panel<S> h, int i) {
    double column = sum_of_squares(h.address(0, i), 1, h.plane),
           row = sum_of_squares(h.address(i, 0), h.stride(), h.plane);
    has_underflowed_ |= active_.size() > 1 && min(column, row) == 0;
    if (!is_worth_balancing(column, row)) return false;
    is_uneven_ = true;
    const T least = least_scale();
    T factor = 1;
    for (; column * 4 < row && max(factor, factor * scale_[i]) < 1 / least; factor *= 2) column *= 4, row /= 4;
    for (; row * 4 < column && min(factor, factor * scale_[i]) > least; factor /= 2) column /= 4, row *= 4;
    if (factor == 1) return false;

    scale_[i] *= factor;
    const S diagonal = h(i, i);
    const T inverse = 1 / factor;
    for (int k = 0; k < n_; k += segment_length<S>) h.store(k, i, h.load(k, i) * Segment<T>(factor));
    for (int k = 0; k < n_; ++k) h.set(i, k, h(i, k) * inverse);
    h.set(i, i, diagonal);
    return true;
  }

  const int n_;
  Range active_;
  int* const source_;
  T* const scale_;
  bool has_underflowed_ = false;  // the squares of a whole line
  bool is_uneven_ = false;        // in the last pass
};

}  // namespace batcheig::BATCHEIG_TARGET::dense
