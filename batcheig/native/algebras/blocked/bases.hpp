// What divide and conquer keeps of the eigenvectors: all of them, or for values alone the first and last row of each
// block. A column stays where it is for good, and a merge writes root j's eigenvector over that of pole j.
#pragma once

#include "algebras/blocked/secular.hpp"
#include "runtime/crew.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Blocks start at multiples of this, and so on a segment at every vector width.
constexpr int leaf_size = 16;

// The halves of a merged block in which a column is not zero.
enum Halves : int { upper_half = 1, lower_half = 2, both_halves = 3 };

struct Merge {
  int begin, middle, end;
};

// The column that goes with a pole of the secular equation.
struct PoleColumn {
  int index;
  Halves halves;
};

template <class T>
class FullBasis {
 public:
  FullBasis(int n, const Crew& crew, Arena& arena)
      : crew_(crew),
        q_(n, n, arena),
        panel_(take<X>(arena, n * panel_segments)),
        factor_(take<Strip>(arena, 1LL * groups_of(lanes, n) * (lanes / strip_width) * n)),
        scales_(take<V>(arena, groups_of(lanes, n))),
        slots_(take<int>(arena, n)),
        sources_(take<int>(arena, n)) {
    __builtin_memset(q_.data, 0, q_.stride * n * sizeof(T));
  }

  Matrix<T>& matrix() { return q_; }

  template <class Entry>
  void set_leaf(int begin, int size, Entry leaf) {
    for (int j = 0; j < size; ++j)
      for (int i = 0; i < size; ++i) q_(begin + i, begin + j) = leaf(i, j);
  }

  // A column's entry next to the middle. Called once for each column of a merge, before the rest.
  T take_link(const Merge& merge, int column) const { return q_(merge.middle - (column < merge.middle), column); }

  // (a, b) ← (c a - s b, s a + c b)
  void rotate(const Merge& merge, int a, int b, T c, T s) {
    X *const x = segments(a), *const y = segments(b);
    for (int i = merge.begin / length; i < groups_of(length, merge.end); ++i) {
      const X left = x[i], right = y[i];
      x[i] = mul_sub(X(s), right, X(c) * left);
      y[i] = mul_add(X(s), left, X(c) * right);
    }
  }

  // Multiplies the poles' columns by the eigenvectors of roots [first, last). The other poles' columns are spoilt.
  void multiply(const Merge& merge, const SecularEquation<T>& equation, const PoleColumn* columns, int first,
                int last) {
    // The factor's rows go in the order upper, both, lower, so that each half of the product skips its zeros.
    const int size = equation.size();
    int next = 0;
    const auto place = [&](Halves halves) {
      for (int i = 0; i < size; ++i)
        if (columns[i].halves == halves) sources_[slots_[i] = next++] = columns[i].index;
      return next;
    };
    const int lower_begin = place(upper_half), upper_end = place(both_halves);
    place(lower_half);

    for (int j = first - first % lanes; j < last; j += lanes) {
      Strip* const strips = factor_ + 1LL * (j / strip_width) * size;
      scales_[j / lanes] = equation.eigenvectors(j, [&](int i, const V& row) {
        Strip* const to = strips + slots_[i];
        BATCHEIG_UNROLL for (int s = 0; s < lanes / strip_width; ++s) {
          __builtin_memcpy(to + s * size, &lane(row, s * strip_width), sizeof(Strip));
        }
      });
    }

    const auto multiply_rows = [&](int top, int bottom, int slot, int depth) {
      for_tiles<panel_segments>(top / length, groups_of(length, bottom), [&](auto height, int row) {
        constexpr int rows = decltype(height)::value;
        if (crew_.interrupted()) return;
        for (int i = 0; i < depth; ++i) {
          const X* const source = segments(sources_[slot + i]) + row;
          BATCHEIG_UNROLL for (int r = 0; r < rows; ++r) panel_[i * rows + r] = source[r];
        }
        for (int j = first - first % strip_width; j < last; j += strip_width)
          multiply_tile<rows>(row, depth, factor_ + 1LL * (j / strip_width) * size + slot, j, last, columns);
      });
    };
    multiply_rows(merge.begin, merge.middle, 0, upper_end);
    multiply_rows(merge.middle, merge.end, lower_begin, size - lower_begin);
  }

 private:
  using X = Segment<T>;
  using V = typename SecularEquation<T>::V;
  static constexpr int length = segment_length<T>, lanes = width<V>;
  // A tile of the product is 3 × 4 registers.
  static constexpr int panel_segments = 3, strip_width = 4;
  static_assert(leaf_size % length == 0 && lanes % strip_width == 0);

  struct Strip {
    T column[strip_width];
  };

  X* segments(int column) { return reinterpret_cast<X*>(&q_(0, column)); }

  // The panel is a copy of the rows that are written, so the product can be formed in place.
  template <int Rows>
  BATCHEIG_INLINE void multiply_tile(int row, int depth, const Strip* strip, int j, int last,
                                     const PoleColumn* columns) {
    X sums[strip_width][Rows];
    BATCHEIG_UNROLL for (int c = 0; c < strip_width; ++c) {
      BATCHEIG_UNROLL for (int r = 0; r < Rows; ++r) sums[c][r] = X(0);
    }
    const X* panel = panel_;
    for (int i = 0; i < depth; ++i, panel += Rows) {
      BATCHEIG_UNROLL for (int c = 0; c < strip_width; ++c) {
        const X factor(strip[i].column[c]);
        BATCHEIG_UNROLL for (int r = 0; r < Rows; ++r) sums[c][r] = mul_add(panel[r], factor, sums[c][r]);
      }
    }
    BATCHEIG_UNROLL for (int c = 0; c < strip_width; ++c) {
      if (j + c >= last) break;
      X* const target = segments(columns[j + c].index) + row;
      const X scale(entry(scales_, j + c));
      BATCHEIG_UNROLL for (int r = 0; r < Rows; ++r) target[r] = sums[c][r] * scale;
    }
  }

  const Crew& crew_;
  Matrix<T> q_;
  X* panel_;
  Strip* factor_;
  V* scales_;
  int *slots_, *sources_;  // each pole's row in the factor, and each row's column of q_
};

// The same operations on two rows.
template <class T>
class EdgeBasis {
 public:
  EdgeBasis(int n, Arena& arena) : edges_(take<Edges>(arena, n)), gathered_(take<Edges>(arena, n)) {}

  template <class Entry>
  void set_leaf(int begin, int size, Entry leaf) {
    for (int j = 0; j < size; ++j) edges_[begin + j] = {leaf(0, j), leaf(size - 1, j)};
  }

  T take_link(const Merge& merge, int column) {
    T& inner = column < merge.middle ? edges_[column].bottom : edges_[column].top;
    const T link = inner;
    inner = 0;
    return link;
  }

  void rotate(const Merge&, int a, int b, T c, T s) {
    const Edges x = edges_[a], y = edges_[b];
    edges_[a] = {c * x.top - s * y.top, c * x.bottom - s * y.bottom};
    edges_[b] = {s * x.top + c * y.top, s * x.bottom + c * y.bottom};
  }

  void multiply(const Merge&, const SecularEquation<T>& equation, const PoleColumn* columns, int first, int last) {
    using V = typename SecularEquation<T>::V;
    for (int i = 0; i < equation.size(); ++i) gathered_[i] = edges_[columns[i].index];
    for (int j = first - first % width<V>; j < last; j += width<V>) {
      V top(0), bottom(0);
      const V scale = equation.eigenvectors(j, [&](int i, const V& row) {
        top = mul_add(V(gathered_[i].top), row, top);
        bottom = mul_add(V(gathered_[i].bottom), row, bottom);
      });
      const V tops = top * scale, bottoms = bottom * scale;
      for (int l = 0; l < smaller(width<V>, last - j); ++l)
        edges_[columns[j + l].index] = {lane(tops, l), lane(bottoms, l)};
    }
  }

 private:
  struct Edges {
    T top, bottom;
  };
  Edges *edges_, *gathered_;
};

}  // namespace batcheig::BATCHEIG_TARGET
