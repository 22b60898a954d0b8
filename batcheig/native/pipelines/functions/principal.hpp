// The principal root and logarithm from start to finish: scale, balance, make triangular, settle the eigenvalues that
// rounding has moved, apply the function, and go back.
#pragma once

#include "pipelines/functions/diagonal_similarity.hpp"
#include "pipelines/functions/logarithm.hpp"
#include "pipelines/functions/plain_root.hpp"
#include "pipelines/functions/settling.hpp"
#include "pipelines/functions/triangular_form.hpp"
#include "pipelines/functions/zero_block.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Spoils a, whose `largest` part is given. Returns its function, or that function's change if it has one. A logarithm
// gets `shift` on its diagonal. Unless `size` is null, it gets a norm of the function, or zero if there was none.
template <class S, class Algebra>
BATCHEIG_STAGE Matrix<S> by_triangular_form(const Task& task, Algebra& algebra, Jet<S>& a, const Real<S>& largest,
                                            const Real<S>& shift, LaneStatus<Real<S>>& status, Real<S>* size,
                                            Arena& arena) {
  using V = Real<S>;
  using C = Complex<V>;
  const int n = a.value.n;
  const bool is_root = task.function == BATCHEIG_SQRT;
  TriangularForm<S, Algebra> form(algebra, a, largest, arena);
  status.code = select(status.ok(), form.status.code, status.code);
  if (!any(status.ok())) return a.value;

  RootTolerances<V> tolerances = is_root ? find_root_tolerances<V>(form, n, arena) : RootTolerances<V>{};
  const Mask<V> is_doubtful = is_root ? Mask<V>(false) : has_noisy_eigenvalue<V>(form, arena);
  Jet<C> u(n, a.has_change, arena);
  form.enter(u, arena);
  // Moving many eigenvalues by their own size can make a root grow exponentially with n, so the plain one is spared.
  if (is_root) settle_on_axis(form, u.value, V(0.0625));
  PlainRoot<V> plain(u, form.norm, is_root ? form.may_be_singular() : Mask<V>(false), arena);
  settle_on_axis(form, u.value, V(Limits<V>::huge));
  ZeroBlock<V, Algebra> zeros(algebra, n, form.noise);
  if (is_root) zeros.gather(u, tolerances, arena);
  const Mask<V> is_kept_real = is_root && !task.is_complex ? settle_at_zero(u, tolerances) : Mask<V>(false);
  const Mask<V> has_negative = has_negative_eigenvalue(u.value);
  if constexpr (!is_complex<S>) status.require(!has_negative, BATCHEIG_OUT_OF_DOMAIN);
  for (int j = 0; !is_root && j < n; ++j)
    status.require(abs1(u.value(j, j)) > form.rounding[j] * V(2), BATCHEIG_OUT_OF_DOMAIN);
  if (!any(status.ok())) return a.value;

  if (is_root) {
    take_root(algebra, u, arena, &tolerances);
    if (any(is_kept_real))
      status.require(!(is_kept_real & depends_on_zeros(u.value, tolerances)), BATCHEIG_OUT_OF_DOMAIN);
    for (int p = 0; p < u.parts(); ++p) zeros.scatter(u.part(p));
    status.require(!plain.replace_worse(algebra, form, u, tolerances, !task.is_complex, arena), BATCHEIG_OUT_OF_DOMAIN);
  } else {
    const ArenaScope scope(arena);
    status.require(Logarithm<V, Algebra>(algebra, u, arena).run(status.ok()), BATCHEIG_OUT_OF_DOMAIN);
    for (int j = 0; j < n; ++j) u.value(j, j).re = u.value(j, j).re + shift;
  }
  if (size || any(is_doubtful)) {
    const V norm = select(status.ok(), row_norm(u.value, take<V>(arena, n)), V(0));
    if (size) *size = norm;
    // A graded matrix may have kept an eigenvalue below its noise. One that has lost it gets a huge logarithm.
    status.require(!(is_doubtful & (norm > V(1e5))), BATCHEIG_OUT_OF_DOMAIN);
  }

  Matrix<S>& result = form.leave(u.part(u.parts() - 1), u.has_change || zeros.has_moved());
  if constexpr (is_complex<S>) {
    if (const Mask<V> stays_real = form.is_real & !has_negative; !a.has_change && any(stays_real))
      for_each_entry<Part::whole>(result, [&](S& x) { x.im = select(stays_real, V(0), x.im); });
  }
  return result;
}

// Likewise, after balancing. A matrix that is not balanced at first starts again if its function is so large that
// balancing pays after all.
template <class S, class Algebra>
BATCHEIG_STAGE Matrix<S> by_balancing(const Task& task, Algebra& algebra, Jet<S>& a, const Real<S>& largest,
                                      const Real<S>& shift, LaneStatus<Real<S>>& status, Arena& arena) {
  using V = Real<S>;
  const DiagonalSimilarity<S> similarity(a.value, largest, arena);
  const auto solve = [&](Jet<S>& x, const Mask<V>& balanced, V* size) {
    similarity.apply(x, balanced);
    Matrix<S> result =
        by_triangular_form(task, algebra, x, select(balanced, similarity.shrunk, largest), shift, status, size, arena);
    similarity.undo(result, balanced);
    return result;
  };
  const Mask<V> at_once = similarity.shrinks & similarity.is_harmless(largest);
  if (!any(similarity.shrinks & !at_once)) return solve(a, at_once, nullptr);

  Jet<S> copy(a.value.n, a.has_change, arena);
  copy_where(Mask<V>(true), a, copy);
  const LaneStatus<V> before = status;
  V size(0);
  const Matrix<S> result = solve(a, at_once, &size);
  // Without balancing, a root's errors are relative to its square.
  const Mask<V> pays = task.function == BATCHEIG_SQRT
                           ? (similarity.amplified(similarity.shrunk / size) < size) &
                                 (similarity.amplified(sqrt(similarity.shrunk)) < size * V(4096))
                           : similarity.amplified(V(0.25)) < size;
  const Mask<V> later = similarity.shrinks & pays;
  if (!any(later & !at_once)) return result;
  status = before;
  return solve(copy, at_once | later, nullptr);
}

// Spoils a, whose `largest` part is given. Returns its function, or that function's change if it has one.
template <class S, class Algebra>
BATCHEIG_STAGE Matrix<S> principal_function(const Task& task, Algebra& algebra, Jet<S>& a, const Real<S>& largest,
                                            LaneStatus<Real<S>>& status, Arena& arena) {
  using V = Real<S>;
  using T = Element<V>;
  // Only a matrix at either end of the range is scaled, by a power of four, so that small eigenvalues survive.
  constexpr T half_range = Limits<V>::bias / 2, log_of_four = 1.3862943611198906;
  const V own = select(largest > V(0), exponent_of(largest), V(0));
  const V half_exponent =
      select(own < V(-half_range), V(-half_range), select(own > V(2 * half_range - 16), V(8), V(0)));
  const WidePower<V> scale(V(-2) * half_exponent);
  const bool is_scaled = any(half_exponent != V(0));
  if (is_scaled) for_each_entry<Part::whole>(a.value, [&](S& x) { x = scale.times(x); });

  Matrix<S> result =
      by_balancing(task, algebra, a, scale.times(largest), half_exponent * V(log_of_four), status, arena);
  if (is_scaled) {
    const T power = task.function == BATCHEIG_SQRT ? (a.has_change ? -1 : 1) : (a.has_change ? -2 : 0);
    const WidePower<V> unscale(half_exponent * V(power));
    for_each_entry<Part::whole>(result, [&](S& x) { x = unscale.times(x); });
  }
  return result;
}

}  // namespace batcheig::BATCHEIG_TARGET
