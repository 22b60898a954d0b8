// The walk along the paths. It is compiled once, with the kernels at width 1, and works in double precision.
#include "tracking/paths.hpp"

#include <atomic>
#include <cmath>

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
        n_(paths.n),
        k_(paths.k),
        is_dual_(paths.value_parts == 2),
        has_metric_(paths.b && !(is_dual_ && k_ == n_)),  // the dual of a whole basis is the same in any metric
        last_(n_, k_, has_metric_, arena_),
        next_(n_, k_, has_metric_, arena_),
        metric_(n_, has_metric_ ? n_ : 0, arena_),
        matcher_(k_, is_dual_, Format<T>::eps, arena_),
        mark_(arena_.mark()),
        space_(k_),
        values_(k_ * paths.value_parts) {}

  void advance(Index path, Index step) {
    const Index origin = path / paths_.inner * paths_.steps * paths_.inner + path % paths_.inner;
    const Index here = origin + step * paths_.inner, last_good = paths_.last_good[path];
    if (!load(here)) return;
    paths_.last_good[path] = step;
    if (last_good < 0) return;

    const Index before = origin + last_good * paths_.inner;
    for_each_number(vectors_at(before), last_.vectors, k_, [](T from, double& to) { to = from; });
    for (Frame<S>* frame : {&last_, &next_}) {
      if (has_metric_) frame->apply_metric(metric_);
      frame->measure(!is_dual_);
    }
    find_spaces(values_at(before));
    int* const source = paths_.source + path * k_;
    arena_.rewind(mark_);
    matcher_.match(last_, next_, space_.data(), source);
    store(here, source);
  }

 private:
  static constexpr int parts = is_complex<S> ? 2 : 1;

  T* vectors_at(Index index) const { return static_cast<T*>(paths_.v) + index * n_ * k_ * parts; }
  double* values_at(Index index) const { return paths_.w + index * Index(values_.size()); }

  template <class Stored, class Visit>
  void for_each_number(Stored* stored, Matrix<S>& x, int columns, Visit visit) const {
    for (int i = 0; i < n_; ++i)
      for (int j = 0; j < columns; ++j)
        for (int p = 0; p < parts; ++p) visit(*stored++, number(x(i, j), p));
  }

  // False if the step is to be passed over. An infinite eigenvalue, as of a pencil, is no failure.
  bool load(Index index) {
    bool good = true;
    const auto copy = [&](T from, double& to) { to = from, good &= is_finite(from); };
    std::copy_n(values_at(index), values_.size(), values_.begin());
    for (double x : values_) good &= !std::isnan(x);
    for_each_number(vectors_at(index), next_.vectors, k_, copy);
    if (!has_metric_) return good;
    for_each_number(static_cast<const T*>(paths_.b) + paths_.b_index[index] * n_ * n_ * parts, metric_, n_, copy);
    transpose(metric_);
    for_each_entry<Part::whole>(metric_, [](S& x) { x = conj(x); });
    return good;
  }

  void store(Index index, const int* source) {
    const int value_parts = paths_.value_parts;
    for (int j = 0; j < k_; ++j)
      for (int p = 0; p < value_parts; ++p)
        values_at(index)[j * value_parts + p] = values_[source[j] * value_parts + p];
    T* stored = vectors_at(index);
    for (int i = 0; i < n_; ++i)
      for (int j = 0; j < k_; ++j)
        for (int p = 0; p < parts; ++p) *stored++ = T(number(next_.vectors(i, source[j]), p));
  }

  // Eigenvalues are equal if they differ by rounding. The last step shows its size where all of them pass through zero.
  void find_spaces(const double* last_values) {
    double largest = 0;
    for (size_t m = 0; m < values_.size(); ++m)
      for (double x : {values_[m], last_values[m]}) largest = is_finite(x) ? max(largest, abs(x)) : largest;
    const double rounding = 16 * sqrt(double(n_)) * paths_.value_eps * largest;
    const int value_parts = paths_.value_parts;
    const auto are_equal = [&](int i, int j) {
      const double *const x = &values_[i * value_parts], *const y = &values_[j * value_parts];
      return abs(x[0] - y[0]) <= rounding && (!is_dual_ || abs(x[1] - y[1]) <= rounding);
    };
    for (int j = 0; j < k_; ++j) {
      int first = 0;
      while (first < j && !(are_equal(first, j) && space_[first] == first)) ++first;
      space_[j] = first;
    }
  }

  const Paths& paths_;
  const int n_, k_;
  const bool is_dual_, has_metric_;
  Arena arena_;
  Frame<S> last_, next_;
  Matrix<S> metric_;  // its adjoint
  Matcher<S> matcher_;
  const int mark_;
  std::vector<int> space_;
  std::vector<double> values_;
};

template <class S, class T>
void walk(const Paths& all, Span paths, Span steps, int threads) {
  // Paths that are neighbours in memory go step by step together.
  const Index bundle = std::clamp<Index>((paths.end - paths.begin) / (4 * threads), 1, std::min<Index>(all.inner, 32));
  std::atomic<Index> next{paths.begin};
  run_on_pool(threads, [&](int) {
    const DefaultFloatMode float_mode;
    Walker<S, T> walker(all);
    for (Index first; (first = next.fetch_add(bundle)) < paths.end;)
      for (Index step = steps.begin; step < steps.end; ++step)
        for (Index path = first; path < std::min(first + bundle, paths.end); ++path) walker.advance(path, step);
  });
}

}  // namespace
}  // namespace batcheig::BATCHEIG_TARGET

void batcheig::follow(const Paths& all, Span paths, Span steps, int threads) {
  using namespace BATCHEIG_TARGET;
  using Wide = Complex<double>;
  if (all.is_complex) return (all.is_single ? walk<Wide, float> : walk<Wide, double>)(all, paths, steps, threads);
  (all.is_single ? walk<double, float> : walk<double, double>)(all, paths, steps, threads);
}
