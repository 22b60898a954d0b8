// Reordering a Schur form, by exchanging adjacent diagonal blocks (Bai and Demmel, 1993). If A X - X B = C, the columns
// of [-X; I] span the invariant subspace of B in [[A, C], [0, B]], and their QR factorisation brings B to the top.
#pragma once

#include "algebras/blocked/general/blocks.hpp"

namespace batcheig::BATCHEIG_TARGET::dense {

// Solves for the X of a real `block` by elimination with complete pivoting. x[i + Upper j] is entry (i, j). A pivot
// that vanishes becomes a rounding error, which bounds X.
template <int Upper, int Lower, class T>
BATCHEIG_STAGE void solve_sylvester(Panel<T> block, T largest, T* x) {
  constexpr int m = Upper * Lower;
  const T scale = unit_scale(max(largest, Limits<T>::tiny));
  T system[m][m + 1] = {}, least = Limits<T>::sqrt_tiny;
  for (int j = 0; j < Lower; ++j) {
    for (int i = 0; i < Upper; ++i) {
      T* const row = system[i + Upper * j];
      for (int k = 0; k < Upper; ++k) row[k + Upper * j] += block(i, k) * scale;
      for (int k = 0; k < Lower; ++k) row[i + Upper * k] -= block(Upper + k, Upper + j) * scale;
      row[m] = block(i, Upper + j) * scale;
      for (int k = 0; k < m; ++k) least = max(least, abs(row[k]) * Limits<T>::eps);
    }
  }
  int unknown[m];
  for (int k = 0; k < m; ++k) unknown[k] = k;
  BATCHEIG_UNROLL for (int k = 0; k < m; ++k) {
    int best = k * m + k;
    T size = 0;
    for (int i = k; i < m; ++i)
      for (int j = k; j < m; ++j)
        best = abs(system[i][j]) > size ? i * m + j : best, size = max(abs(system[i][j]), size);
    for (int j = k; j <= m; ++j) exchange(system[k][j], system[best / m][j]);
    for (int i = 0; i < m; ++i) exchange(system[i][k], system[i][best % m]);
    exchange(unknown[k], unknown[best % m]);
    system[k][k] = 1 / (size < least ? least : system[k][k]);
    for (int i = k + 1; i < m; ++i)
      for (int j = k + 1; j <= m; ++j) system[i][j] = mul_sub(system[i][k] * system[k][k], system[k][j], system[i][j]);
  }
  for (int k = m - 1; k >= 0; --k) {
    const T value = x[unknown[k]] = system[k][m] * system[k][k];
    for (int i = 0; i < k; ++i) system[i][m] = mul_sub(system[i][k], value, system[i][m]);
  }
}

// For real blocks of which one at least is a pair.
template <int Upper, int Lower, class T>
BATCHEIG_STAGE bool swap_with_pair(const Similarity<T>& form, int k) {
  constexpr int size = Upper + Lower;
  const Panel<T> block = form.h.from(k, k);
  T largest = 0, x[4], trial_data[5 * 5] = {}, basis[2][5] = {};
  const Panel<T> trial{trial_data, 5};
  for (int j = 0; j < size; ++j)
    for (int i = 0; i < size; ++i) trial.set(i, j, block(i, j)), largest = max(largest, abs(block(i, j)));
  solve_sylvester<Upper, Lower>(block, largest, x);

  SmallReflector<T> reflectors[Lower];
  for (int j = 0; j < Lower; ++j) {
    T* const column = basis[j];
    for (int i = 0; i < Upper; ++i) column[i] = -x[i + Upper * j];
    column[Upper + j] = 1;
    if (j) reflectors[0].reflect_row(column[0], column[1], column[2]);
    reflectors[j] = make_small_reflector(column[j], column[j + 1], column[j + 2]);
    reflect_from_left(trial, reflectors[j], j, {0, size});
    for (int i = 0; i < size; ++i)
      reflectors[j].reflect_row(*trial.address(i, j), *trial.address(i, j + 1), *trial.address(i, j + 2));
  }
  T error = 0;
  for (int j = 0; j < Lower; ++j)
    for (int i = Lower; i < size; ++i) error += abs(trial(i, j));
  if constexpr (Upper == 1) error += abs(trial(size - 1, size - 1) - block(0, 0));
  if constexpr (Lower == 1) error += abs(trial(0, 0) - block(size - 1, size - 1));
  if (!(error <= max(20 * Limits<T>::eps * largest, Limits<T>::tiny))) return false;

  const T top = block(0, 0), bottom = block(size - 1, size - 1);
  for (int j = 0; j < Lower; ++j) form.reflect(reflectors[j], k + j, {k, k + size});
  for (int j = 0; j < Lower; ++j)
    for (int i = Lower; i < size; ++i) block.set(i, j, 0);
  if constexpr (Lower == 1) block.set(0, 0, bottom);
  if constexpr (Upper == 1) block.set(size - 1, size - 1, top);
  if constexpr (Lower == 2) standardize_block(form, k);
  if constexpr (Upper == 2) standardize_block(form, k + Lower);
  return true;
}

// Exchanges the block of size `upper` at row k with the next, of size `lower`. Returns false, with nothing changed, if
// their eigenvalues are too close for that to be stable. A pair may split into two real eigenvalues.
template <class S>
BATCHEIG_STAGE bool swap_blocks(const Similarity<S>& form, int k, int upper, int lower) {
  if constexpr (!is_complex<S>) {
    if (upper == 2) return lower == 2 ? swap_with_pair<2, 2>(form, k) : swap_with_pair<2, 1>(form, k);
    if (lower == 2) return swap_with_pair<1, 2>(form, k);
  }
  const Panel<S> block = form.h.from(k, k);
  const S top = block(0, 0), bottom = block(1, 1);
  S off_diagonal = block(0, 1);
  form.reflect(make_small_reflector(off_diagonal, bottom - top, zero<S>()), k, {k, k + 2});
  block.set(0, 0, bottom), block.set(1, 0, zero<S>()), block.set(1, 1, top);
  return true;
}

// Moves the block that starts at row `from` up to row `to`, where another starts. The form must have a z. Returns false
// if an exchange was refused; the form is then still a Schur form, with the block part of the way.
template <class S>
bool move_block_up(const Similarity<S>& form, int from, int to) {
  const int size = starts_pair(form.h, from) ? 2 : 1;  // a pair that splits travels on as one block
  while (from > to) {
    const int above = size_of_block_before(form.h, from);
    if (!swap_blocks(form, from - above, above, size)) return false;
    from -= above;
  }
  return true;
}

}  // namespace batcheig::BATCHEIG_TARGET::dense
