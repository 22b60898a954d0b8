// One step of `track`: which of the new vectors continues each band, and in what phase or, at a repeated eigenvalue, in
// what combination. The bands are matched so that the magnitudes of their overlaps have the largest sum,
// but by their eigenvalues where the vectors are too nearly parallel to tell.
#pragma once

#include <cmath>

#include "tracking/assignment.hpp"
#include "tracking/overlaps.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
class Matcher {
 public:
  // `eps` is that of the caller's vectors.
  Matcher(int k, bool is_dual, double eps, Arena& arena, Poll poll)
      : k_(k),
        is_dual_(is_dual),
        eps_(eps),
        arena_(arena),
        poll_(poll),
        overlaps_(k, k, arena),
        gains_(k, k, arena),
        spaces_(k) {}

  // `space` has, for each column of `next`, the first with its eigenvalue. `source` has the column of each band: a
  // guess on entry. The columns are rotated in place.
  void match(const Frame<S>& last, Frame<S>& next, const int* space, int* source) {
    std::fill(spaces_.begin(), spaces_.end(), 0);
    for (int j = 0; j < k_; ++j) ++spaces_[space[j]];
    const bool has_dual = is_dual_ && dual_overlaps(last, next, 16 * eps_, overlaps_, arena_, poll_);

    // Among orthonormal vectors, the best matching holds every pair whose squared overlap is above 4/5.
    bands_.clear(), columns_.clear();
    for (int i = 0; i < k_; ++i) {
      const int j = source[i];
      if (!is_dual_ && spaces_[space[j]] == 1) {
        const S overlap = last.overlap(i, next, j);
        if (abs2(overlap) > 0.9 * last.squares[i] * next.squares[j]) {
          rephase(next, j, overlap);
          continue;
        }
      }
      bands_.push_back(i), columns_.push_back(j);
    }
    if (bands_.empty()) return;

    for (size_t q = 0; !has_dual && q < columns_.size(); ++q, poll_())
      for (int i : bands_) overlaps_(i, columns_[q]) = last.overlap(i, next, columns_[q]);
    weigh(last, next, space, has_dual);
    assign(bands_, source, [&](int i, int j) { return gains_(space[j], i); });
    if (is_dual_) match_by_values(last, next, space, has_dual, source);

    for (int i : bands_) {
      const int j = source[i];
      if (spaces_[space[j]] == 1) rephase(next, j, overlaps_(i, j));
      if (spaces_[space[j]] == 1 || space[j] != j) continue;
      members_.clear();
      for (int band : bands_)
        if (space[source[band]] == j) members_.push_back(band);
      if (!rotate(next, source, has_dual))
        for (int band : members_) rephase(next, source[band], overlaps_(band, source[band]));
    }
  }

 private:
  static void rephase(Frame<S>& next, int j, const S& overlap) {
    const S scaled = overlap * unit_scale(abs1(overlap));
    if (!(abs1(scaled) > 0) || !is_finite(abs1(scaled))) return;
    const S phase = is_complex<S> ? conj(scaled) * (1 / sqrt(abs2(scaled))) : S(signed_like(1.0, real(scaled)));
    for (int i = 0; i < next.n; ++i) next.vectors(i, j) = next.vectors(i, j) * phase;
  }

  // Deals the columns of these bands among them, for the largest sum of gain(band, column).
  template <class Gain>
  void assign(const std::vector<int>& bands, int* source, Gain gain) {
    const int count = int(bands.size());
    columns_.resize(count);
    for (int p = 0; p < count; ++p) columns_[p] = source[bands[p]];
    const auto& best = assignment_.best(count, [&](int p, int q) { return gain(bands[p], columns_[q]); }, poll_);
    for (int p = 0; p < count; ++p) source[bands[p]] = columns_[best[p]];
  }

  // In a basis of nearly parallel vectors a small change has large coordinates, which say nothing. Then the bands whose
  // overlap does not stand out in its row and column go to the nearest eigenvalues.
  void match_by_values(const Frame<S>& last, const Frame<S>& next, const int* space, bool has_dual, int* source) {
    bool is_amplified = !has_dual;
    members_.clear();
    for (int i = 0; i < k_; ++i) {
      const int own = space[source[i]];
      double rival = 0, row = abs2(gains_(own, i)), column = row;
      for (int band = 0; band < k_; ++band) {
        const int other = space[source[band]];
        if (other == own) continue;
        rival = max(rival, max(gains_(other, i), gains_(own, band)));
        if (other == source[band]) row += abs2(gains_(other, i));
        column += abs2(gains_(own, band));
      }
      if (4 * rival <= gains_(own, i)) continue;
      members_.push_back(i);
      is_amplified |= max(row, column) > 4;
    }
    if (!is_amplified) return;
    double largest = Limits<double>::tiny;
    for (int i : members_)
      for (double x : {largest_part(last.values[i]), largest_part(next.values[source[i]])})
        largest = is_finite(x) ? max(largest, x) : largest;
    // Infinite eigenvalues are put at one place, beyond all the others.
    const auto place = [scale = unit_scale(largest)](const Value& x) {
      return is_finite(largest_part(x)) ? x * scale : Value(64);
    };
    assign(members_, source, [&](int i, int j) { return -abs2(place(last.values[i]) - place(next.values[j])); });
  }

  // gains(space, band) is the length of the band's overlaps with the space, as if all vectors had length one.
  void weigh(const Frame<S>& last, const Frame<S>& next, const int* space, bool has_dual) {
    for (int i : bands_) {
      double* const gain = &gains_(0, i);
      const double scale = has_dual ? last.squares[i] : 1 / last.squares[i];
      for (int j : columns_) gain[j] = 0;
      for (int j : columns_) gain[space[j]] += abs2(overlaps_(i, j)) * scale / next.squares[j];
      for (int j : columns_) gain[j] = is_finite(gain[j]) ? sqrt(gain[j]) : 0;
    }
  }

  // Combines the vectors of one eigenvalue so that their overlaps M with the bands `members_` become the Hermitian
  // factor of M or, against a dual basis, diagonal. False if that would take vectors that are nearly parallel.
  bool rotate(Frame<S>& next, const int* source, bool has_dual) {
    const int n = next.n, count = int(members_.size()), mark = arena_.mark();
    Matrix<S> m(count, count, arena_), inverse(count, count, arena_), rotated(n, count, arena_);
    for (int q = 0; q < count; ++q)
      for (int p = 0; p < count; ++p) m(p, q) = overlaps_(members_[p], source[members_[q]]);
    Matrix<S> work = rotated;
    work.n = count;
    const bool can_rotate =
        !is_dual_ ? make_unitary(m, work, inverse)
                  : has_dual && invert(m, work, inverse, poll_) && norm(m) * norm(inverse) * sqrt(sqrt(eps_)) < count;
    if (can_rotate) {
      for (int q = 0; q < count; ++q, poll_()) {
        S* const x = &rotated(0, q);
        for (int i = 0; i < n; ++i) x[i] = zero<S>();
        for (int p = 0; p < count; ++p) {
          const S factor = is_dual_ ? inverse(p, q) : conj(m(q, p));
          const S* const y = &next.vectors(0, source[members_[p]]);
          for (int i = 0; i < n; ++i) x[i] = mul_add(y[i], factor, x[i]);
        }
      }
      for (int q = 0; q < count; ++q) {
        const int j = source[members_[q]];
        const S* const x = &rotated(0, q);
        const double length = is_dual_ ? sqrt(next.squares[j] / real(inner_product(n, x, x))) : 1;
        for (int i = 0; i < n; ++i) next.vectors(i, j) = x[i] * length;
      }
    }
    arena_.rewind(mark);
    return can_rotate;
  }

  static double norm(const Matrix<S>& m) {
    double sum = 0;
    for (int j = 0; j < m.n; ++j)
      for (int i = 0; i < m.n; ++i) sum = add_abs2(m(i, j), sum);
    return sqrt(sum);
  }

  // m ← its unitary polar factor, by Newton's iteration with scaling (Higham, 1986). Overlaps along a smooth path are
  // nearly unitary, and need one or two steps.
  bool make_unitary(Matrix<S>& m, Matrix<S>& work, Matrix<S>& inverse) const {
    for (int step = 0; step < 30; ++step) {
      const double size = norm(m);
      if (!(size > 0) || !is_finite(size)) return false;
      const double scale = invert(m, work, inverse, poll_) ? sqrt(norm(inverse) / size) : HUGE_VAL;
      if (!(scale * size < 1e6)) {  // any unitary factor suits the directions in which m is singular
        for (int j = 0; j < m.n; ++j) m(j, j) = m(j, j) + S(1e-8 * size);
        continue;
      }
      double change = 0;
      for (int j = 0; j < m.n; ++j) {
        for (int i = 0; i < m.n; ++i) {
          const S x = m(i, j) * (0.5 * scale), y = conj(inverse(j, i)) * (0.5 / scale);
          m(i, j) = x + y, change = add_abs2(x - y, change);
        }
      }
      if (change <= eps_) return true;  // which is how far mᴴ m now is from the identity
    }
    return false;
  }

  const int k_;
  const bool is_dual_;
  const double eps_;
  Arena& arena_;
  const Poll poll_;
  Matrix<S> overlaps_;  // (band, column)
  Matrix<double> gains_;
  std::vector<int> spaces_;           // their dimensions, by their first columns
  std::vector<int> bands_, columns_;  // those that the guess does not settle
  std::vector<int> members_;
  Assignment assignment_;
};

}  // namespace batcheig::BATCHEIG_TARGET
