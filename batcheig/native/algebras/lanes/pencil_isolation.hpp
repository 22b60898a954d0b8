// Permutes a pencil's rows and columns to isolate the eigenvalues that can be read off (Ward, 1981), as LAPACK's xGGEV
// does. No later step mixes them with the rest.
#pragma once

#include "algebras/lanes/pencil_form.hpp"

namespace batcheig::BATCHEIG_TARGET {

// The rows and columns that are not isolated, both ends included.
template <class V>
struct Core {
  V low, high;

  BATCHEIG_INLINE Mask<V> holds(int k) const { return (low <= V(k)) & (V(k) <= high); }
};

// Whether a row or a column has entries in at most one place.
template <class S>
BATCHEIG_INLINE Mask<Real<S>> has_lone_entry(const PencilForm<S>& form) {
  using V = Real<S>;
  const int n = form.h.n;
  const auto size = [&](int i, int j) { return abs1(form.h(i, j)) + abs1(form.t(i, j)); };
  // The diagonal and a ring around it give each line two.
  V weakest = min(size(0, 0), size(0, n - 1));
  for (int i = 1; i < n; ++i) weakest = min(weakest, min(size(i, i), size(i, i - 1)));
  Mask<V> found(n == 1);
  if (!any(weakest == V(0))) return found;
  for (int i = 0; i < n; ++i) {
    V row(0), column(0);
    for (int k = 0; k < n; ++k) {
      row = row + select(size(i, k) > V(0), V(1), V(0));
      column = column + select(size(k, i) > V(0), V(1), V(0));
    }
    found = found | (min(row, column) < V(2));
  }
  return found;
}

// In lane l, pushes rows with a lone entry to the bottom, then such columns to the left.
template <class S>
BATCHEIG_STAGE void isolate_in_lane(PencilForm<S>& form, Core<Real<S>>& core, int l) {
  const int n = form.h.n;
  int low = 0, high = n - 1;
  // Where the line's one entry is: its own index if it has none, and -1 if it has more.
  const auto lone_entry = [&](int line, bool by_row) {
    int found = -1;
    for (int k = low; k <= high; ++k) {
      const int i = by_row ? line : k, j = by_row ? k : line;
      if (is_zero_in_lane(form.h(i, j), l) && is_zero_in_lane(form.t(i, j), l)) continue;
      if (found >= 0) return -1;
      found = k;
    }
    return found < 0 ? line : found;
  };
  const auto move = [&](int i, int j, int to) {
    Matrix<S>*const by_rows[] = {&form.h, &form.t, form.q_adjoint}, *const by_columns[] = {&form.h, &form.t, form.z};
    for (Matrix<S>* x : by_rows)
      for (int k = 0; x && i != to && k < n; ++k) swap_lane((*x)(i, k), (*x)(to, k), l);
    for (Matrix<S>* x : by_columns)
      for (int k = 0; x && j != to && k < n; ++k) swap_lane((*x)(k, j), (*x)(k, to), l);
  };
  for (int before = n; before != high;) {
    before = high;
    for (int i = high; i >= 0; --i)
      if (const int j = lone_entry(i, true); j >= 0) move(i, j, high--);
  }
  for (int before = -1; before != low;) {
    before = low;
    for (int j = low; j <= high; ++j)
      if (const int i = lone_entry(j, false); i >= 0) move(i, j, low++);
  }
  lane(core.low, l) = Element<Real<S>>(low);
  lane(core.high, l) = Element<Real<S>>(high);
}

template <class S>
BATCHEIG_INLINE Core<Real<S>> isolate_eigenvalues(PencilForm<S>& form) {
  using V = Real<S>;
  Core<V> core{V(0), V(form.h.n - 1)};
  if (any(has_lone_entry(form)))
    for (int l = 0; l < width<V>; ++l) isolate_in_lane(form, core, l);
  return core;
}

}  // namespace batcheig::BATCHEIG_TARGET
