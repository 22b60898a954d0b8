// A = Q T Qᴴ with T real and tridiagonal, by the least work that A's shape allows: none for a tridiagonal matrix, the
// second stage alone for a band, two stages for a matrix that is past the cache, and else one.
#pragma once

#include "algebras/blocked/band.hpp"
#include "algebras/blocked/reduction.hpp"
#include "algebras/blocked/structure.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
struct TridiagonalForm {
  using T = Real<S>;
  T *d, *e;     // e[i] is between rows i and i+1
  Matrix<T> y;  // A's memory, which is free for T's vectors
  // Q is one of these.
  const S* phases = nullptr;
  Reflectors<S>* one_stage = nullptr;
  const TwoStages<S>* two_stages = nullptr;

  // Column j of z becomes Q times column position[j] of y, for j < count. False if interrupted.
  BATCHEIG_STAGE bool restore(const T* position, int count, Matrix<S>& z, const Crew& crew, Arena& arena) {
    if (one_stage) one_stage->find_overlaps(crew), transform_back(*one_stage, y, position, count, z, crew, arena);
    if (two_stages) transform_back(*two_stages, y, position, count, z, crew, arena);
    for_columns(phases ? count : 0, crew, [&](int j) {
      const T* const column = &y(0, int(position[j]));
      for (int i = 0, n = y.n; i < n; ++i) z(i, j) = phases[i] * column[i];
    });
    return !crew.interrupted();
  }
};

// A diagonal matrix of phases makes a tridiagonal one real.
template <class S>
const S* read_tridiagonal(const Matrix<S>& a, Real<S>* d, Real<S>* e, Arena& arena) {
  using T = Real<S>;
  S* const phases = take<S>(arena, a.n);
  phases[0] = one<S>();
  for (int i = 0; i < a.n; ++i) d[i] = real(a(i, i));
  for (int i = 0; i + 1 < a.n; ++i) {
    const T scale = unit_scale(max(largest_part(a(i + 1, i)), Limits<T>::tiny));
    const S next = phases[i] * (a(i + 1, i) * scale);
    const T length = sqrt(abs2(next));
    phases[i + 1] = length > 0 ? divide(next, S(length)) : one<S>();
    e[i] = length * inverse_binade(scale);
  }
  return phases;
}

// Two stages do not wait on memory, but transform each vector twice. The factors were measured.
template <class S>
bool wants_two_stages(int n, int vectors, const Tuning& tuning) {
  const double share = double(vectors) / n, bytes = 0.5 * n * n * sizeof(S);
  return bytes > tuning.cached_triangle_bytes * (1 + share * (is_complex<S> ? 20 : 6));
}

// Returns finish(form), or false if interrupted. Q will be applied to so many `vectors`. Only one stage keeps the small
// eigenvalues of a matrix that `is_graded`.
template <class S, class Finish>
bool with_tridiagonal_form(Matrix<S>& a, int vectors, bool is_graded, const Crew& crew, Arena& arena, Finish finish) {
  using T = Real<S>;
  const int n = a.n, widest = is_graded ? 0 : n / crew.tuning.rows_per_band;
  constexpr int narrow = Chase<S>::width, wide = Chase<S, 2>::width;
  const int most = widest >= wide && !vectors ? wide : widest >= narrow ? narrow : 1, width = bandwidth(a, most);
  TridiagonalForm<S> form{take<T>(arena, n), take<T>(arena, n), Matrix<T>(n, a.data)};
  if (width <= 1) {
    form.phases = read_tridiagonal(a, form.d, form.e, arena);
    return finish(form);
  }
  const bool is_band = width < n;
  if (is_band && width > narrow) {
    Chase<S, 2> band(n, false, arena);
    band.copy(a);
    band.reduce(form.d, form.e, crew);
    return !crew.interrupted() && finish(form);
  }
  if (is_band || (!is_graded && wants_two_stages<S>(n, vectors, crew.tuning))) {
    TwoStages<S> q(a, is_band, vectors, crew, arena);
    form.two_stages = &q;
    return q.reduce(form.d, form.e, crew, arena) && finish(form);
  }
  Reflectors<S> q(n, 1, n - 1, arena);
  form.one_stage = &q;
  return reduce_to_tridiagonal(a, form.d, form.e, q, crew, arena) && finish(form);
}

}  // namespace batcheig::BATCHEIG_TARGET
