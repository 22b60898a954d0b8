// All the eigenvectors, as the basis of divide and conquer.
#pragma once

#include "algebras/blocked/bases.hpp"
#include "algebras/blocked/register_tile.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class T>
class FullBasis {
 public:
  // How many entries `spare` needs, if `count` vectors are wanted in the end.
  static long long spare_entries(int n, int count, const Tuning& tuning) {
    const long long half = n / 2 + leaf_size, whole = 1LL * n * count;
    return n <= tuning.branch_size ? 0 : half * half > whole ? half * half : whole;
  }

  FullBasis(const Matrix<T>& q, T* spare, const Crew& crew) : q_(q), spare_(spare) {
    for_columns(q_.n, crew, [&](int j) { __builtin_memset(&q_(0, j), 0, q_.stride * sizeof(T)); });
  }

  template <class Entry>
  void set_leaf(int begin, int size, Entry leaf) {
    for (int j = 0; j < size; ++j)
      for (int i = 0; i < size; ++i) q_(begin + i, begin + j) = leaf(i, j);
  }

  // A column's entry next to the middle. Called once for each column of a merge, before the rest.
  T take_edge(const Merge& merge, int column) const { return q_(merge.middle - (column < merge.middle), column); }

  void rotate(const Merge& merge, int a, int b, T c, T s) {
    rotate_segments(&q_(0, a), &q_(0, b), merge.begin / length, groups_of(length, merge.end), c, s);
  }

  // Multiplies the poles' columns by the eigenvectors of roots [first, last). The other poles' columns are spoilt.
  void multiply(const Merge& merge, const SecularEquation<T>& equation, const PoleColumn* columns, int first, int last,
                const Crew& crew, Arena& arena) {
    // The factor's rows go in the order upper, both, lower, so that each half of the product skips its zeros.
    const int size = equation.size(), count = last - first;
    BATCHEIG_ASSERT(merge.begin % length == 0 && merge.middle % length == 0 && 0 <= first && last <= size);
    int *const slots = take<int>(arena, size), *const sources = take<int>(arena, size);
    int next = 0;
    const auto place = [&](Halves halves) {
      for (int i = 0; i < size; ++i)
        if (columns[i].halves == halves) sources[slots[i] = next++] = columns[i].index;
      return next;
    };
    const int lower_begin = place(upper_half), upper_end = place(both_halves);
    place(lower_half);

    const bool is_branch = merge.end - merge.begin <= crew.tuning.branch_size;
    const Factor factor{size,
                        count,
                        columns + first,
                        take<V>(arena, groups_of(lanes, count)),
                        take<Strip>(arena, size),
                        reinterpret_cast<Strip*>(is_branch ? take<T>(arena, size * count) : spare_)};
    equation.for_groups(0, count, crew, [&](int j) {
      Strip* strips[lanes / strip_width];
      for (int s = 0; s < lanes / strip_width; ++s) strips[s] = factor.strip(j + s * strip_width);
      factor.scales[j / lanes] = equation.eigenvectors(first + j, [&](int i, const V& row) {
        // Backwards, since the strips past the end share the place of the last.
        BATCHEIG_UNROLL for (int s = lanes / strip_width - 1; s >= 0; --s) {
          __builtin_memcpy(strips[s] + slots[i], &lane(row, s * strip_width), sizeof(Strip));
        }
      });
    });

    const int upper_items = groups_of(rows_per_item, merge.middle - merge.begin);
    const int items = upper_items + groups_of(rows_per_item, merge.end - merge.middle);
    crew.parallel_for(items, arena, [&](int item, Arena& scratch) {
      const bool is_upper = item < upper_items;
      const int top =
          is_upper ? merge.begin + item * rows_per_item : merge.middle + (item - upper_items) * rows_per_item;
      const int bottom = smaller(top + rows_per_item, is_upper ? merge.middle : merge.end);
      const int slot = is_upper ? 0 : lower_begin, depth = is_upper ? upper_end : size - lower_begin;
      multiply_rows(top / length, groups_of(length, bottom), sources, slot, depth, factor, scratch);
    });
  }

 private:
  using X = Segment<T>;
  using V = typename SecularEquation<T>::V;
  static constexpr int length = segment_length<T>, lanes = width<V>;
  // A tile of the product takes three quarters of the registers. An item's rows stay in the second-level cache,
  // `most_terms` at a time.
  static constexpr int panel_segments = 3, strip_width = smaller(vector_registers / 4, lanes), rows_per_item = 48;
  static constexpr int most_terms = (strip_width > 4 ? 2048 : 3072) / sizeof(T);
  static_assert(leaf_size % length == 0 && rows_per_item % length == 0 && lanes % strip_width == 0);

  struct Strip {
    T column[strip_width];
  };

  // The secular equation's eigenvectors. A last strip that is not full lies apart, where there is room for it.
  struct Factor {
    int size, count;
    const PoleColumn* targets;
    V* scales;
    Strip *last_strip, *strips;

    Strip* strip(int j) const {
      return j + strip_width <= count ? strips + 1LL * (j / strip_width) * size : last_strip;
    }
  };

  X* segments(int column) { return reinterpret_cast<X*>(&q_(0, column)); }

  // The panels are a copy of the rows that are written, so the product can be formed in place.
  BATCHEIG_STAGE void multiply_rows(int top, int bottom, const int* sources, int slot, int depth, const Factor& factor,
                                    Arena& scratch) {
    X* const panels = take<X>(scratch, rows_per_item / length * depth);
    for (int i = 0; i < depth; ++i) {
      const X* const source = segments(sources[slot + i]);
      for_tiles<panel_segments>(top, bottom, [&](auto rows, int row) {
        for (int r = 0; r < rows; ++r) panels[(row - top) * depth + i * rows + r] = source[row + r];
      });
    }
    const int passes = depth ? groups_of(most_terms, depth) : 1;
    for (int pass = 0; pass < passes; ++pass) {
      const int done = depth * pass / passes, terms = depth * (pass + 1) / passes - done;
      for (int j = 0; j < factor.count; j += strip_width) {
        for_tiles<panel_segments>(top, bottom, [&](auto rows, int row) BATCHEIG_INLINE_LAMBDA {
          multiply_tile<decltype(rows)::value>(row, panels + (row - top) * depth + done * rows, factor, slot + done,
                                               terms, j, pass == 0);
        });
      }
    }
  }

  template <int Rows>
  BATCHEIG_INLINE void multiply_tile(int row, const X* panel, const Factor& factor, int slot, int terms, int j,
                                     bool is_first) {
    const Strip *const strip = factor.strip(j) + slot, *const ahead = factor.strip(j + strip_width) + slot;
    const auto target = [&](int c) BATCHEIG_INLINE_LAMBDA { return segments(factor.targets[j + c].index) + row; };
    BATCHEIG_UNROLL for (int c = 0; c < strip_width; ++c) {
      if (j + c < factor.count) __builtin_prefetch(target(c)), __builtin_prefetch(target(c) + Rows - 1);
    }
    RegisterTile<X, Rows, strip_width> tile;
    const auto right = [&](long long i, int c) BATCHEIG_INLINE_LAMBDA {
      if (c == 0) __builtin_prefetch(ahead + i);
      return X(strip[i].column[c]);
    };
    if (terms)
      tile.add_product(terms, [&](int r, long long i) BATCHEIG_INLINE_LAMBDA { return panel[i * Rows + r]; }, right);
    BATCHEIG_UNROLL for (int c = 0; c < strip_width; ++c) {
      if (j + c >= factor.count) break;
      X* const to = target(c);
      const X scale(entry(factor.scales, j + c));
      BATCHEIG_UNROLL for (int r = 0; r < Rows; ++r) to[r] = mul_add(tile.sum[c][r], scale, is_first ? X(0) : to[r]);
    }
  }

  Matrix<T> q_;
  T* spare_;
};

}  // namespace batcheig::BATCHEIG_TARGET
