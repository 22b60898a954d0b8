// A matrix in shared memory, spread over a group: thread j works on row j or column j, and keeps that line's own
// numbers in its registers. The pipelines run on every thread, and these overloads share out their loops.
//
// A step that writes shared memory starts and ends with a barrier, so between steps any thread may read anything.
#pragma once

#include "algebras/warp/group.hpp"
#include "pipelines/steps/columns.hpp"
#include "simd/scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

// The `Size` of such a matrix.
struct Spread {
  int n;
  BATCHEIG_INLINE operator int() const { return n; }
};

template <class S>
constexpr bool is_alone<S, Spread> = false;

template <class S>
struct Matrix<S, Spread> {
  Spread n;
  int step, stride;  // to the next row, and to the next column
  S* data;

  // An odd stride puts the entries of a row in different banks, like those of a column.
  BATCHEIG_INLINE Matrix(Spread rows, int columns, Arena& arena)
      : n(rows), step(1), stride(rows | 1), data(take<S>(arena, stride * columns)) {}
  BATCHEIG_INLINE Matrix(Spread rows, int step, int stride, S* data)
      : n(rows), step(step), stride(stride), data(data) {}

  // The alignment lets one instruction move a complex number.
  BATCHEIG_INLINE S& operator()(int i, int j) const {
    return *static_cast<S*>(__builtin_assume_aligned(data + (i * step + j * stride), sizeof(S)));
  }

  BATCHEIG_INLINE Matrix transposed() const { return {n, stride, step, data}; }
  BATCHEIG_INLINE Matrix column(int j) const { return {n, step, stride, data + j * stride}; }
};

template <class S>
using SpreadMatrix = Matrix<S, Spread>;
template <class S>
using SpreadVector = Vector<S, Spread>;

// A real matrix in the first half of each of x's columns; x itself if it is real.
template <class S>
BATCHEIG_INLINE SpreadMatrix<Real<S>> real_matrix_in(const SpreadMatrix<S>& x) {
  return {x.n, 1, x.stride * (is_complex<S> ? 2 : 1), reinterpret_cast<Real<S>*>(x.data)};
}

template <class Body>
BATCHEIG_INLINE void for_each_column(Spread, int count, Body body) {
  group::sync();
  if (group::rank() < count) body(group::rank());
  group::sync();
}

BATCHEIG_INLINE bool in_all_columns(Spread, bool holds) { return !group::vote(!holds); }

template <class V>
BATCHEIG_INLINE V largest_of_columns(Spread, const V& x) {
  return group::largest(x);
}

template <Part part, class S, class Visit>
BATCHEIG_INLINE void for_each_entry(SpreadMatrix<S>& a, Visit visit) {
  for_each_column(a.n, a.n, [&](int j) {
    for (int i = part == Part::lower ? j : 0; i < a.n; ++i) visit(a(i, j));
  });
}

// A matrix that is not finite stays as it is: it has no neighbours for whose sake it would go on.
template <Part part, class S>
BATCHEIG_INLINE bool screen(SpreadMatrix<S>& a, Real<S>& largest) {
  Real<S> top(0);
  bool finite = true;
  for_each_entry<part>(a, [&](const S& x) {
    top = max(top, largest_part(x));
    finite &= is_finite(real(x)) & is_finite(imag(x));
  });
  finite = in_all_columns(a.n, finite);
  largest = group::largest(finite ? top : Real<S>(0));
  return finite;
}

template <class S>
BATCHEIG_INLINE void set_identity(SpreadMatrix<S>& a) {
  for_each_column(a.n, a.n, [&](int j) {
    for (int i = 0; i < a.n; ++i) a(i, j) = i == j ? one<S>() : zero<S>();
  });
}

// Each thread moves its column of `from` to column `place` of `to`, or nowhere if that is negative. The two may share
// their memory, as those of `real_matrix_in` do: going up, a row overwrites only what has been read.
template <class From, class To>
BATCHEIG_INLINE void move_columns(const SpreadMatrix<From>& from, const SpreadMatrix<To>& to, int place) {
  group::sync();
  for (int i = from.n - 1; i >= 0; --i) {
    const From entry = place < 0 ? zero<From>() : from(i, group::rank());
    group::sync();
    if (place >= 0) to(i, place) = To(entry);
  }
  group::sync();
}

}  // namespace batcheig::BATCHEIG_TARGET
