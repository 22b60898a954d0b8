// Balancing for a function of a matrix: f(A) = D f(D⁻¹ A D) D⁻¹. Undoing it can multiply the errors by the spread of D.
// So it is taken only where it shrinks the matrix, or its function, by about as much.
#pragma once

#include "algebras/lanes/balance.hpp"
#include "pipelines/functions/jet.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
class DiagonalSimilarity {
  using V = Real<S>;

 public:
  Mask<V> shrinks;
  V shrunk;  // the largest part of the balanced matrix

  BATCHEIG_STAGE DiagonalSimilarity(const Matrix<S>& a, const V& largest, Arena& arena)
      : shrinks(may_shrink(a, largest)), shrunk(largest), n_(a.n), exponents_(n_, arena) {
    if (!any(shrinks)) return;
    const ArenaScope scope(arena);
    Matrix<S> work(n_, n_, arena);
    Vector<V> scales(n_, arena);
    for (int j = 0; j < n_; ++j) {
      exponents_[j] = V(0);
      for (int i = 0; i < n_; ++i) work(i, j) = a(i, j);
    }
    Mask<V> unfinished = shrinks;
    for (int round = 0; round < most_rounds && any(unfinished); ++round) {
      const Mask<V> was_cut = fit_squares(work, shrunk);
      Balancing<V, int> balancing(n_, arena);
      balancing.apply(work, unfinished);
      unfinished = was_cut & (balancing.spread(n_) > V(1));
      balancing.read_scales(n_, scales.data);
      for (int i = 0; i < n_; ++i) exponents_[i] = exponents_[i] + exponent_of(scales[i]);
      measure(a, work);
    }
    if (const Mask<V> overshoots = (shrunk < largest * V(0.25)) & !is_harmless(largest); any(overshoots))
      relax(a, overshoots), measure(a, work);
    shrinks = shrinks & (shrunk < largest * V(0.25)) & (spread_ < V(2 * Limits<V>::bias - 1));
  }

  // Whether the errors that it can amplify stay about those of the matrix as it was.
  Mask<V> is_harmless(const V& largest) const { return amplified(shrunk) <= largest * V(64); }

  // The most that undoing it can make of an error.
  V amplified(const V& error) const { return WidePower<V>(spread_).times(error); }

  void apply(Jet<S>& a, const Mask<V>& chosen) const {
    for (int p = 0; p < a.parts() && any(chosen); ++p) rescale(a.part(p), a.part(p), select(chosen, V(1), V(0)));
  }

  void undo(Matrix<S>& x, const Mask<V>& chosen) const {
    if (any(chosen)) rescale(x, x, select(chosen, V(-1), V(0)));
  }

 private:
  // Each evens out about half of the type's normal range.
  static constexpr int most_rounds = 6;

  // No similarity changes a(i, j) a(j, i), which tells at once that most matrices cannot shrink.
  static Mask<V> may_shrink(const Matrix<S>& a, const V& largest) {
    const V unit = unit_scale(max(largest, V(Limits<V>::tiny))), goal = largest * unit * V(0.25);
    Mask<V> may = largest > V(0);
    for (int j = 0; j < a.n && any(may); ++j)
      for (int i = 0; i <= j; ++i)
        may = may & (largest_part(a(i, j)) * unit * (largest_part(a(j, i)) * unit) < goal * goal);
    return may;
  }

  // Scales x to about 1, and raises the entries whose squares would underflow. Returns the lanes that have any.
  static Mask<V> fit_squares(Matrix<S>& x, const V& largest) {
    const V unit = unit_scale(max(largest, V(Limits<V>::tiny))), least(2 * Limits<V>::sqrt_tiny);
    Mask<V> found(false);
    for_each_entry<Part::whole>(x, [&](S& entry) {
      const Mask<V> is_faint = (largest_part(entry) > V(0)) & (largest_part(entry) * unit < least);
      entry = select(is_faint, S(least), entry * unit), found = found | is_faint;
    });
    return found;
  }

  // Fills `balanced`, and finds its largest part and the spread of D.
  void measure(const Matrix<S>& a, Matrix<S>& balanced) {
    rescale(a, balanced, V(1));
    const Mask<V> is_in_range = screen<Part::whole>(balanced, shrunk);
    shrunk = select(is_in_range, shrunk, V(Limits<V>::huge));
    V lowest = exponents_[0], highest = lowest;
    for (int i = 1; i < n_; ++i) lowest = min(lowest, exponents_[i]), highest = max(highest, exponents_[i]);
    spread_ = highest - lowest;
  }

  // Takes the D of least spread that shrinks the matrix as much. The rest would only even out entries that are small.
  // Its exponents are the lengths of longest paths (Bellman and Ford).
  BATCHEIG_STAGE void relax(const Matrix<S>& a, const Mask<V>& chosen) {
    const V goal = exponent_of(shrunk);
    for (int i = 0; i < n_; ++i) exponents_[i] = select(chosen, V(0), exponents_[i]);
    Mask<V> has_risen = chosen;
    for (int pass = 0; pass < n_ && any(has_risen); ++pass) {
      has_risen = Mask<V>(false);
      for (int step = 0; step < n_; ++step) {
        const int j = pass % 2 ? n_ - 1 - step : step;  // so that a chain takes two passes, whichever way it runs
        for (int i = 0; i < n_; ++i) {
          const V entry = largest_part(a(i, j)), least = exponents_[j] + exponent_of(entry) - goal;
          const Mask<V> rises = chosen & (entry > V(0)) & (least > exponents_[i]);
          exponents_[i] = select(rises, least, exponents_[i]), has_risen = has_risen | rises;
        }
      }
    }
  }

  // to = D⁻¹ from D for a `direction` of 1, and the inverse for -1.
  BATCHEIG_STAGE void rescale(const Matrix<S>& from, Matrix<S>& to, const V& direction) const {
    for (int j = 0; j < n_; ++j)
      for (int i = 0; i < n_; ++i)
        to(i, j) = WidePower<V>(direction * (exponents_[j] - exponents_[i])).times(from(i, j));
  }

  const int n_;
  Vector<V> exponents_;  // of D
  V spread_ = V(0);      // the highest less the lowest
};

}  // namespace batcheig::BATCHEIG_TARGET
