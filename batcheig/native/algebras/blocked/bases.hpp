// What divide and conquer keeps of the eigenvectors: all of them, or for values alone the first and last row of each
// block. A column stays where it is for good, and a merge writes root j's eigenvector over that of pole j.
#pragma once

#include "algebras/blocked/secular.hpp"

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

// `FullBasis`'s operations on two rows.
template <class T>
class EdgeBasis {
 public:
  EdgeBasis(int n, Arena& arena) : edges_(take<Edges>(arena, n)) {}

  template <class Entry>
  void set_leaf(int begin, int size, Entry leaf) {
    for (int j = 0; j < size; ++j) edges_[begin + j] = {leaf(0, j), leaf(size - 1, j)};
  }

  T take_edge(const Merge& merge, int column) {
    T& inner = column < merge.middle ? edges_[column].bottom : edges_[column].top;
    const T subdiagonal = inner;
    inner = 0;
    return subdiagonal;
  }

  void rotate(const Merge&, int a, int b, T c, T s) {
    const Edges x = edges_[a], y = edges_[b];
    edges_[a] = {c * x.top - s * y.top, c * x.bottom - s * y.bottom};
    edges_[b] = {s * x.top + c * y.top, s * x.bottom + c * y.bottom};
  }

  void multiply(const Merge&, const SecularEquation<T>& equation, const PoleColumn* columns, int first, int last,
                const Crew& crew, Arena& arena) {
    using V = typename SecularEquation<T>::V;
    Edges* const gathered = take<Edges>(arena, equation.size());
    for (int i = 0; i < equation.size(); ++i) gathered[i] = edges_[columns[i].index];
    equation.for_groups(first, last, crew, [&](int j) {
      V top(0), bottom(0);
      const V scale = equation.eigenvectors(j, [&](int i, const V& row) {
        top = mul_add(V(gathered[i].top), row, top);
        bottom = mul_add(V(gathered[i].bottom), row, bottom);
      });
      const V tops = top * scale, bottoms = bottom * scale;
      for (int l = 0; l < smaller(width<V>, last - j); ++l)
        edges_[columns[j + l].index] = {lane(tops, l), lane(bottoms, l)};
    });
  }

 private:
  struct Edges {
    T top, bottom;
  };
  Edges* edges_;
};

}  // namespace batcheig::BATCHEIG_TARGET
