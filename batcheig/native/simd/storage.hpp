// Vectors and column-major matrices. Their size is an int, with memory from the arena, or `Fixed<N>`, with memory in
// the object, which lets the compiler unroll loops and keep entries in registers. Neither is initialised.
#pragma once

#include "runtime/arena.hpp"
#include "simd/complex.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <int N>
struct Fixed {
  static constexpr int value = N;
  BATCHEIG_INLINE constexpr operator int() const { return N; }
};

template <class Size>
constexpr int fixed_value = 0;
template <int N>
constexpr int fixed_value<Fixed<N>> = N;
template <class Size>
constexpr bool is_fixed = fixed_value<Size> > 0;

// A matrix of any size that is solved alone. It has no lanes to fill, so its loops must vectorise along its columns.
template <class S, class Size>
constexpr bool is_alone = width<Real<S>> == 1 && !is_fixed<Size>;

// Calls body(i) for i < n, unrolled if n is fixed, however long the body.
template <class Size, class Body>
BATCHEIG_INLINE void for_each_index(Size n, Body body) {
  if constexpr (is_fixed<Size>) {
    BATCHEIG_UNROLL for (int i = 0, count = n; i < count; ++i) body(i);
  } else {
    for (int i = 0; i < n; ++i) body(i);
  }
}

// Calls body(Fixed<B>, i) to cover [begin, end) with blocks of B = `Block`, then 1.
template <int Block, class Body>
BATCHEIG_INLINE void for_blocks(int begin, int end, Body body) {
  int i = begin;
  if constexpr (Block > 1)
    for (; i + Block <= end; i += Block) body(Fixed<Block>{}, i);
  for (; i < end; ++i) body(Fixed<1>{}, i);
}

template <class S>
S* take(Arena& arena, long long count) {
  return static_cast<S*>(arena.take(count * sizeof(S)));
}

// Gives back, when it goes out of scope, what was taken from the arena since.
class ArenaScope {
 public:
  explicit ArenaScope(Arena& arena) : arena_(arena), mark_(arena.mark()) {}
  ArenaScope(const ArenaScope&) = delete;
  ~ArenaScope() { arena_.rewind(mark_); }

 private:
  Arena& arena_;
  int mark_;
};

template <class S, class Size = int>
struct Vector {
  S* data;

  Vector(int n, Arena& arena) : data(take<S>(arena, n)) {}
  explicit Vector(void* entries) : data(static_cast<S*>(entries)) {}
  BATCHEIG_INLINE S& operator[](int i) { return data[i]; }
  BATCHEIG_INLINE const S& operator[](int i) const { return data[i]; }
};

template <class S, int N>
struct Vector<S, Fixed<N>> {
  S data[N];

  BATCHEIG_INLINE Vector(Fixed<N>, Arena&) {}
  BATCHEIG_INLINE S& operator[](int i) { return data[i]; }
  BATCHEIG_INLINE const S& operator[](int i) const { return data[i]; }
};

// n rows, and at most n columns.
template <class S, class Size = int>
struct Matrix {
  int n;
  long long stride;
  S* data;

  Matrix(int rows, int columns, Arena& arena) : n(rows), stride(padded(rows)), data(take<S>(arena, stride * columns)) {}
  Matrix(int rows, void* entries) : n(rows), stride(padded(rows)), data(static_cast<S*>(entries)) {}
  BATCHEIG_INLINE S& operator()(int i, int j) { return data[i + j * stride]; }
  BATCHEIG_INLINE const S& operator()(int i, int j) const { return data[i + j * stride]; }

  // An odd number of cache lines a column, or a row would fall into a few cache sets.
  static constexpr long long padded(int rows) {
    constexpr int per_line = sizeof(S) < 64 ? 64 / sizeof(S) : 1;
    return (((rows + per_line - 1) / per_line) | 1) * per_line;
  }
};

template <class S, int N>
struct Matrix<S, Fixed<N>> {
  static constexpr int stride = N;
  Fixed<N> n;
  S data[N * N];

  BATCHEIG_INLINE Matrix(Fixed<N>, int, Arena&) {}
  BATCHEIG_INLINE S& operator()(int i, int j) { return data[i + j * N]; }
  BATCHEIG_INLINE const S& operator()(int i, int j) const { return data[i + j * N]; }
};

template <class S, class Size>
BATCHEIG_INLINE void set_identity(Matrix<S, Size>& a) {
  for (int j = 0; j < a.n; ++j)
    for (int i = 0; i < a.n; ++i) a(i, j) = i == j ? one<S>() : zero<S>();
}

// A matrix in the memory of a `spent` one, if that has room.
template <class To, class S, class Size>
BATCHEIG_INLINE Matrix<To, Size> in_place_of(Matrix<S, Size>& spent, int spent_columns, Size rows, int columns,
                                             Arena& arena) {
  if constexpr (!is_fixed<Size>)
    if (Matrix<To>::padded(rows) * columns * sizeof(To) <= spent.stride * spent_columns * sizeof(S))
      return {rows, spent.data};
  return {rows, columns, arena};
}

template <class S>
BATCHEIG_INLINE void reverse(int count, S* x) {
  for (int i = 0; i < count / 2; ++i) exchange(x[i], x[count - 1 - i]);
}

template <class S>
BATCHEIG_INLINE void swap_conjugated(S& x, S& y) {
  const S first = conj(x), second = conj(y);
  x = second, y = first;
}

template <class S, class Size>
BATCHEIG_INLINE void take_adjoint(Matrix<S, Size>& a) {
  for (int j = 0; j < a.n; ++j)
    for (int i = j; i < a.n; ++i) swap_conjugated(a(i, j), a(j, i));
}

}  // namespace batcheig::BATCHEIG_TARGET
