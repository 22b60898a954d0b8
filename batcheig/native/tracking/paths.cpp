// The walk along the paths. It is compiled once, with the kernels at width 1, and works in double precision.
#include "tracking/paths.hpp"

#include <atomic>
#include <cmath>
#include <numeric>
#include <utility>

#include "pipelines/steps/ties.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/pool.hpp"
#include "tracking/matcher.hpp"

namespace batcheig::BATCHEIG_TARGET {
namespace {

// T is the type of the caller's real numbers.
template <class S, class T>
class Walker {
 public:
  explicit Walker(const Paths& paths)
      : paths_(paths),
        poll_{paths.stop},
        n_(paths.n),
        k_(paths.k),
        is_dual_(paths.value_parts == 2),
        has_metric_(paths.b && !(is_dual_ && k_ == n_)),  // the dual of a whole basis is the same in any metric
        last_(n_, k_, has_metric_, arena_),
        next_(n_, k_, has_metric_, arena_),
        metric_(n_, has_metric_ ? n_ : 0, arena_),
        matcher_(k_, is_dual_, Format<T>::eps, arena_, poll_),
        mark_(arena_.mark()),
        space_(k_) {}

  // Paths that are neighbours in memory go step by step together.
  void walk(Index first, Index count) {
    origins_.clear(), last_good_.assign(count, -1), sources_.resize(count * k_);
    for (Index path = first; path < first + count; ++path) {
      origins_.push_back(path / paths_.inner * paths_.steps * paths_.inner + path % paths_.inner);
      std::iota(&sources_[(path - first) * k_], &sources_[(path - first) * k_] + k_, 0);
    }
    for (Index step = 0; step < paths_.steps; ++step, poll_())
      for (Index p = 0; p < count; ++p) advance(origins_[p] + step * paths_.inner, last_good_[p], &sources_[p * k_]);
  }

 private:
  static constexpr int parts = is_complex<S> ? 2 : 1;

  T* vectors_at(Index index) const { return static_cast<T*>(paths_.v) + index * n_ * k_ * parts; }
  double* values_at(Index index) const { return paths_.w + index * k_ * paths_.value_parts; }

  // `source` has the column in which each band was last found.
  void advance(Index here, Index& last_good, int* source) {
    if (!load(here)) return;
    const Index before = std::exchange(last_good, here);
    if (before < 0) return;

    load_pairs(before, last_);
    find_spaces();
    arena_.rewind(mark_);
    matcher_.match(last_, next_, space_.data(), source);
    store(here, source);
  }

  void load_rows(const T* stored, Matrix<S>& x, int columns) const {
    for (int i = 0; i < n_; ++i)
      for (int j = 0; j < columns; ++j)
        for (int p = 0; p < parts; ++p) number(x(i, j), p) = *stored++;
  }

  void load_pairs(Index index, Frame<S>& frame) const {
    const double* const x = values_at(index);
    for (int j = 0; j < k_; ++j) frame.values[j] = is_dual_ ? Value(x[2 * j], x[2 * j + 1]) : Value(x[j]);
    load_rows(vectors_at(index), frame.vectors, k_);
    if (has_metric_) frame.apply_metric(metric_, poll_);
    frame.measure(!is_dual_);
  }

  // False if the step is to be passed over. An infinite eigenvalue, as of a pencil, is no failure.
  bool load(Index index) {
    if (has_metric_) {
      load_rows(static_cast<const T*>(paths_.b) + paths_.b_index[index] * n_ * n_ * parts, metric_, n_);
      if (!has_finite_columns(metric_, n_)) return false;
      take_adjoint(metric_);
    }
    load_pairs(index, next_);
    double squares = 0;
    for (int j = 0; j < k_; ++j) {
      if (std::isunordered(next_.values[j].re, next_.values[j].im)) return false;
      squares += next_.squares[j];
    }
    return is_finite(squares) || has_finite_columns(next_.vectors, k_);  // the squares may merely have overflowed
  }

  void store(Index index, const int* source) {
    double* value = values_at(index);
    for (int j = 0; j < k_; ++j) {
      *value++ = next_.values[source[j]].re;
      if (is_dual_) *value++ = next_.values[source[j]].im;
    }
    T* stored = vectors_at(index);
    for (int i = 0; i < n_; ++i)
      for (int j = 0; j < k_; ++j)
        for (int p = 0; p < parts; ++p) *stored++ = T(number(next_.vectors(i, source[j]), p));
  }

  // The last step shows the size of the rounding where all eigenvalues pass through zero. Rotating two vectors costs no
  // more than their gap, so twice the usual rounding is allowed.
  void find_spaces() {
    Ties<Value> ties(n_, k_, next_.values.data, 2 * paths_.value_eps);
    ties.raise_ceiling(last_.values.data), ties.raise_ceiling(next_.values.data);
    const double* widths = nullptr;
    const auto are_tied = [&](int i, int j) {
      if (!ties.is_near(i, j) || !is_finite(abs1(ties.w[i] - ties.w[j]))) return false;
      if (ties.gap(i, j) <= ties.floor_of(ties.w[j])) return true;
      if (!widths) widths = measure_widths(ties);
      return ties.gap(i, j) <= max(widths[i], widths[j]);
    };
    for (int j = 0; j < k_; ++j) {
      int first = 0;
      while (first < j && !(are_tied(first, j) && space_[first] == first)) ++first;
      space_[j] = first;
    }
  }

  const double* measure_widths(const Ties<Value>& ties) {
    arena_.rewind(mark_);
    const bool is_basis = is_dual_ && k_ == n_;
    Matrix<S> work(n_, is_basis ? n_ : 0, arena_), inverse(n_, is_basis ? n_ : 0, arena_);
    Matrix<double> shares(n_, k_, arena_);
    Vector<double> rows(n_, arena_), widths(k_, arena_);
    std::fill_n(rows.data, n_, 0);
    for (const Frame<S>* frame : {&last_, &next_}) {
      const Matrix<S>&v = frame->vectors, &images = is_dual_ ? v : frame->images;
      const bool has_inverse = is_basis && invert(v, work, inverse, poll_);
      for (int j = 0; j < k_; ++j) {
        const double scale = 1 / frame->squares[j];
        for (int i = 0; i < n_; ++i)
          shares(i, j) = has_inverse ? abs1(v(i, j) * inverse(j, i)) : abs1(conj(v(i, j)) * images(i, j)) * scale;
      }
      ties.add_row_sizes(frame->values.data, shares, rows.data);
    }
    for (int j = 0; j < k_; ++j) widths[j] = ties.width(j, shares, rows.data);
    return widths.data;
  }

  const Paths& paths_;
  const Poll poll_;
  const int n_, k_;
  const bool is_dual_, has_metric_;
  Arena arena_;
  Frame<S> last_, next_;
  Matrix<S> metric_;  // its adjoint
  Matcher<S> matcher_;
  const int mark_;
  std::vector<int> space_, sources_;
  std::vector<Index> origins_, last_good_;
};

template <class S, class T>
void walk(const Paths& paths, int threads) {
  const Index count = paths.outer * paths.inner;
  const Index bundle = std::clamp<Index>(count / (4 * threads), 1, std::min<Index>(paths.inner, 32));
  std::atomic<Index> next{0};
  run_on_pool(threads, [&](int) {
    const DefaultFloatMode float_mode;
    Walker<S, T> walker(paths);
    try {
      for (Index first; (first = next.fetch_add(bundle)) < count;) walker.walk(first, std::min(bundle, count - first));
    } catch (const Interrupted&) {  // whoever set `stop` knows
    }
  });
}

}  // namespace
}  // namespace batcheig::BATCHEIG_TARGET

void batcheig::follow(const Paths& paths, int threads) {
  using namespace BATCHEIG_TARGET;
  if (paths.is_complex) return (paths.is_single ? walk<Value, float> : walk<Value, double>)(paths, threads);
  (paths.is_single ? walk<double, float> : walk<double, double>)(paths, threads);
}
