// What a root or logarithm makes of the eigenvalues that rounding has moved across zero or off the negative axis.
#pragma once

#include "pipelines/functions/square_root.hpp"
#include "pipelines/steps/repeated_eigenvalues.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Only small eigenvalues can reach the limits on entries, and an exact form has none.
template <class V, class Form>
RootTolerances<V> find_root_tolerances(const Form& form, int n, Arena& arena) {
  RootTolerances<V> tolerances{take<V>(arena, n), take<V>(arena, n), form.noise, sqrt(form.noise), sqrt(form.norm)};
  for (int j = 0; j < n; ++j)
    tolerances.of_eigenvalue[j] = min(form.rounding[j] * V(1024 * n), form.noise), tolerances.of_line[j] = V(0);
  if (!any(form.may_be_singular())) return tolerances;
  tolerances.largest_entry = select(form.is_exact, V(Limits<V>::huge), tolerances.largest_entry);
  form.visit_local_noise(arena, [&](int j, const V& local, const Mask<V>& is_noise) {
    // A quarter is the usual, and not the most.
    tolerances.of_line[j] = select(form.is_exact, V(0), select(is_noise, form.noise, local) * V(0.25));
  });
  return tolerances;
}

template <class V, class Form>
Mask<V> has_noisy_eigenvalue(const Form& form, Arena& arena) {
  Mask<V> found(false);
  if (any(form.may_be_singular()))
    form.visit_local_noise(arena, [&](int, const V&, const Mask<V>& is_noise) { found = found | is_noise; });
  return found;
}

// Puts back on the negative axis the eigenvalues that rounding has moved off it, at a slope of up to `steepest`. One
// that was read off stays, unless it is tied with one that rounding may have moved: roots on both sides would cancel.
template <class V, class Form>
void settle_on_axis(const Form& form, Matrix<Complex<V>>& u, const V& steepest) {
  const int n = u.n;
  for (int j = 0; j < n; ++j) {
    Complex<V>& w = u(j, j);
    const Mask<V> is_beside = (w.im != V(0)) & (abs(w.im) <= min(tie_width(n, form.rounding[j]), -w.re * steepest));
    if (!any(is_beside)) continue;
    Mask<V> is_computed = !form.is_read_off(j);
    for (int k = 0; k < n && any(is_beside & !is_computed); ++k) {
      const Mask<V> is_tied = abs(u(k, k).re - w.re) + abs(u(k, k).im) <= tie_width(n, form.rounding[k]) * V(2);
      const Mask<V> is_across = form.only_looks_exact & (u(k, k).im >= V(0));
      if (any(is_tied)) is_computed = is_computed | (is_tied & (is_across | !form.is_read_off(k)));
    }
    w.im = select(is_beside & is_computed, V(0), w.im);
  }
}

// Whether an entry above `coupling` joins two eigenvalues of up to `noise`.
template <class V>
Mask<V> has_coupled_zeros(const Matrix<Complex<V>>& u, const V& noise, const V& coupling) {
  Mask<V> found(false);
  for (int j = 0; j < u.n; ++j) {
    const Mask<V> is_small = abs1(u(j, j)) <= noise;
    for (int i = 0; i < j && any(is_small); ++i)
      found = found | (is_small & (abs1(u(i, i)) <= noise) & (abs1(u(i, j)) > coupling));
  }
  return found;
}

// So that a real singular matrix has a real root, a negative eigenvalue within its tolerance becomes zero. Zero has no
// derivative, nor a root if more than noise ties any small eigenvalues together. There it changes its sign instead.
// Returns the lanes that had one.
template <class V>
Mask<V> settle_at_zero(Jet<Complex<V>>& t, const RootTolerances<V>& tolerances) {
  Matrix<Complex<V>>& u = t.value;
  const auto is_zero = [&](int j) {
    const V limit = min(tolerances.of_zero(j), tolerances.of_matrix) * V(0.5);
    return (u(j, j).re < V(0)) & (u(j, j).im == V(0)) & (-u(j, j).re <= limit);
  };
  Mask<V> has_zero(false);
  for (int j = 0; j < u.n; ++j) has_zero = has_zero | is_zero(j);
  if (!any(has_zero)) return has_zero;
  const Mask<V> stays_apart =
      t.has_change ? Mask<V>(true) : has_coupled_zeros(u, tolerances.of_matrix, tolerances.of_matrix);
  for (int j = 0; j < u.n; ++j) u(j, j).re = select(is_zero(j), select(stays_apart, -u(j, j).re, V(0)), u(j, j).re);
  return has_zero;
}

// Settling should move a root by about the root of the noise. A large entry between small eigenvalues depends on them.
template <class V>
Mask<V> depends_on_zeros(const Matrix<Complex<V>>& root, const RootTolerances<V>& tolerances) {
  return has_coupled_zeros(root, tolerances.root_of_matrix * V(1.5), tolerances.root_of_matrix * V(4));
}

template <class V>
Mask<V> has_negative_eigenvalue(const Matrix<Complex<V>>& u) {
  Mask<V> found(false);
  for (int j = 0; j < u.n; ++j) found = found | ((u(j, j).re < V(0)) & (u(j, j).im == V(0)));
  return found;
}

}  // namespace batcheig::BATCHEIG_TARGET
