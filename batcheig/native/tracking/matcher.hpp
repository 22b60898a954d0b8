// One step of `track`: which of the new vectors continues each band, and in what phase or, at a repeated eigenvalue, in
// what combination. The bands are matched so that the magnitudes of their overlaps have the largest sum.
#pragma once

#include "algebras/lanes/singular.hpp"
#include "tracking/assignment.hpp"
#include "tracking/overlaps.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
class Matcher {
 public:
  // `eps` is that of the caller's vectors.
  Matcher(int k, bool is_dual, double eps, Arena& arena)
      : k_(k), is_dual_(is_dual), eps_(eps), arena_(arena), overlaps_(k, k, arena), gains_(k, k, arena), spaces_(k) {}

  // `space` has, for each column of `next`, the first with its eigenvalue. `source` has the column of each band: a
  // guess on entry. The columns are turned in place.
  void match(const Frame<S>& last, Frame<S>& next, const int* space, int* source) {
    std::fill(spaces_.begin(), spaces_.end(), 0);
    for (int j = 0; j < k_; ++j) ++spaces_[space[j]];
    const bool has_dual = is_dual_ && dual_overlaps(last, next, 16 * eps_, overlaps_, arena_);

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

    for (int j : columns_)
      for (int i : bands_)
        if (!has_dual) overlaps_(i, j) = last.overlap(i, next, j);
    weigh(last, next, space, has_dual);
    const int count = int(bands_.size());
    const auto& best = assignment_.best(count, [&](int p, int q) { return gains_(space[columns_[q]], bands_[p]); });
    for (int p = 0; p < count; ++p) source[bands_[p]] = columns_[best[p]];

    for (int i : bands_) {
      const int j = source[i];
      if (spaces_[space[j]] == 1) rephase(next, j, overlaps_(i, j));
      if (spaces_[space[j]] == 1 || space[j] != j) continue;
      members_.clear();
      for (int band : bands_)
        if (space[source[band]] == j) members_.push_back(band);
      if (!turn(next, source, has_dual))
        for (int band : members_) rephase(next, source[band], overlaps_(band, source[band]));
    }
  }

 private:
  static void rephase(Frame<S>& next, int j, const S& overlap) {
    const S scaled = overlap * unit_scale(abs1(overlap));
    if (!(abs1(scaled) > 0) || !is_finite(abs1(scaled))) return;
    const S phase = is_complex<S> ? conj(scaled) * (1 / magnitude(scaled)) : S(signed_like(1.0, real(scaled)));
    for (int i = 0; i < next.n; ++i) next.vectors(i, j) = next.vectors(i, j) * phase;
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
  bool turn(Frame<S>& next, const int* source, bool has_dual) {
    const int n = next.n, count = int(members_.size()), mark = arena_.mark();
    Task task{};
    task.right_vectors = 1;
    Matrix<S> m(count, count, arena_), turned(n, count, arena_);
    SingularSystem<S, int> factors(task, count, count, arena_);
    for (int q = 0; q < count; ++q)
      for (int p = 0; p < count; ++p) m(p, q) = overlaps_(members_[p], source[members_[q]]);
    SingularLanes<S, int> algebra;
    const bool can_turn = solve_singular(task, algebra, m, factors, m, m, arena_).ok() &&
                          (!is_dual_ || (has_dual && factors.s[count - 1] > sqrt(sqrt(eps_)) * factors.s[0]));
    if (can_turn) {
      for (int q = 0; is_dual_ && q < count; ++q)
        for (int p = 0; p < count; ++p) factors.w(p, q) = factors.w(p, q) * (factors.s[0] / factors.s[q]);
      algebra.multiply(factors.w, factors.u, count, m);
      for (int q = 0; q < count; ++q) {
        for (int i = 0; i < n; ++i) turned(i, q) = zero<S>();
        for (int p = 0; p < count; ++p)
          for (int i = 0; i < n; ++i)
            turned(i, q) = conj_mul_add(m(p, q), next.vectors(i, source[members_[p]]), turned(i, q));
      }
      for (int q = 0; q < count; ++q) {
        const int j = source[members_[q]];
        const S* const x = &turned(0, q);
        const double length = is_dual_ ? sqrt(next.squares[j] / real(inner_product(n, x, x))) : 1;
        for (int i = 0; i < n; ++i) next.vectors(i, j) = x[i] * length;
      }
    }
    arena_.rewind(mark);
    return can_turn;
  }

  const int k_;
  const bool is_dual_;
  const double eps_;
  Arena& arena_;
  Matrix<S> overlaps_;  // (band, column)
  Matrix<double> gains_;
  std::vector<int> spaces_;           // their dimensions, by their first columns
  std::vector<int> bands_, columns_;  // those that the guess does not settle
  std::vector<int> members_;
  Assignment assignment_;
};

}  // namespace batcheig::BATCHEIG_TARGET
