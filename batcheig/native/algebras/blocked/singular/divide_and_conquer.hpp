// Singular triplets of a real upper bidiagonal matrix by divide and conquer (Gu and Eisenstat, 1995).
//
// Every block but the last lacks its last row, which joins it to the next. So its last columns of U and V belong to a
// singular value of zero. With that row put back, two solved blocks are e₀ zᵀ + D, where D₀ is the upper block's zero.
// Its singular values are the roots of the eigenvalues of D² + z zᵀ. Rounding D² moves each entry of D by less than an
// ulp, and the secular solver keeps every difference from a pole, so nothing is lost by the squares.
#pragma once

#include "algebras/blocked/full_basis.hpp"
#include "algebras/blocked/merge_tree.hpp"
#include "algebras/lanes/bidiagonal_ql.hpp"
#include "algebras/lanes/rotations.hpp"
#include "simd/scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

// U and V, as the basis of divide and conquer. For values alone there is no U, and V is its edges.
template <class T, class Right>
struct SingularBases {
  FullBasis<T>* left;
  Right& right;

  void rotate(const Merge& merge, int a, int b, T c, T s) {
    right.rotate(merge, a, b, c, s);
    if (left) left->rotate(merge, a, b, c, s);
  }

  void multiply(const Merge& merge, SecularEquation<T>& equation, const PoleColumn* columns, int first, int last,
                const Crew& crew, Arena& arena) {
    right.multiply(merge, equation, columns, first, last, crew, arena);
    if (!left) return;
    equation.turn_to_left_vectors();
    left->multiply(merge, equation, columns, first, last, crew, arena);
  }
};

template <class T, class Right>
class BidiagonalDivideAndConquer {
  // A merge's largest entry is raised to this, so that its vectors' squares stay in range in single precision.
  static constexpr T lift = 0x1p16;

 public:
  // The diagonal d, and e[k] beside d[k].
  BidiagonalDivideAndConquer(int n, const T* d, const T* e, FullBasis<T>* left, Right& right)
      : basis{left, right}, n_(n), d_(d), e_(e) {}

  // Leaves the descending values in s, and in `position` their columns of the bases, of which so many leading `vectors`
  // are found. True if it converged.
  BATCHEIG_STAGE bool solve(int vectors, T* s, T* position, const Crew& crew, Arena& arena) {
    values_ = take<T>(arena, n_);
    int* const order = take<int>(arena, n_);
    if (!solve_and_merge(*this, n_, values_, order, n_ - vectors, vectors, crew, arena)) return false;
    for (int j = 0; j < n_; ++j) s[j] = values_[order[n_ - 1 - j]], position[j] = T(order[n_ - 1 - j]);
    return true;
  }

  // The rest is for `solve_and_merge`.
  SingularBases<T, Right> basis;
  static T least_pole() { return (lift * Limits<T>::eps) * (lift * Limits<T>::eps); }

  // Each merge has its own scale, so that small blocks keep their digits.
  struct Joint {
    static constexpr T rho = lift * lift;
    Right& right;
    Merge merge;
    Tolerance<T> tolerance;
    T norm, upper_factor, lower_factor;
    int leader, null;  // the upper block's zero, and the lower one's or -1
    T leading_weight;

    T weight(int column) const {
      if (column == leader || column == null) return column == leader ? leading_weight : 0;
      return right.take_edge(merge, column) * (column < merge.middle ? upper_factor : lower_factor);
    }
    // Kept apart from the leader's.
    T pole(T value) const {
      const T lifted = max(value, Limits<T>::eps * tolerance.least) * inverse_binade(norm) * lift;
      return lifted * lifted;
    }
    T value(T root) const { return sqrt(root) / lift * norm; }
  };

  Joint join(const Merge& merge) const {
    const int leader = merge.middle - 1, null = merge.end < n_ ? merge.end - 1 : -1;
    T largest = max(max(abs(d_[leader]), abs(e_[leader])), Limits<T>::tiny / Limits<T>::eps);
    for (int j = merge.begin; j < merge.end; ++j) largest = max(largest, values_[j]);
    const T unit = unit_scale(largest), upper_factor = d_[leader] * unit, lower_factor = e_[leader] * unit;
    T z = basis.right.take_edge(merge, leader) * upper_factor;
    if (null >= 0) {  // a rotation leaves one of the two zeros to the merged block
      const RealGivens<T> rotation(z, basis.right.take_edge(merge, null) * lower_factor);
      basis.right.rotate(merge, null, leader, rotation.c, rotation.s);
      z = rotation.r;
    }
    z = signed_like(max(abs(z), Limits<T>::eps), z);
    return {basis.right, merge, {nullptr, largest}, inverse_binade(unit), upper_factor, lower_factor, leader, null, z};
  }

  // QL takes each leaf in reverse order. Its first sweep leaves the zero in the place of the missing row.
  bool solve_leaves(int first, int* order, Arena& arena) {
    using V = LeafLanes<T>;
    constexpr int last = leaf_size - 1;
    Vector<V> d(leaf_size, arena), e(leaf_size, arena), position(leaf_size, arena);
    for (int i = 0; i < leaf_size; ++i) d[i] = e[i] = V(0), position[i] = V(T(last - i));
    for (int l = 0, begin = first; l < width<V> && begin < n_; ++l, begin += leaf_size) {
      for (int i = 0; i < smaller(last, n_ - 1 - begin); ++i)
        lane(d[last - i], l) = d_[begin + i], lane(e[last - 1 - i], l) = e_[begin + i];
      if (n_ - begin <= leaf_size) lane(d[begin + leaf_size - n_], l) = d_[n_ - 1];
    }
    Rotations<V, int> left(leaf_size, arena), right(leaf_size, arena);
    Prefetcher none;
    if (any(!bidiagonal_ql(leaf_size, d.data, e.data, left, right, none, arena))) return false;
    Matrix<V> u(leaf_size, leaf_size, arena), v(leaf_size, leaf_size, arena);
    right.columns(position.data, leaf_size, v);
    if (basis.left) left.columns(position.data, leaf_size, u);

    for (int l = 0, begin = first; l < width<V> && begin < n_; ++l, begin += leaf_size) {
      const int rows = smaller(leaf_size, n_ - begin);
      const auto value = [&](int j) { return lane(d[last - j], l); };
      basis.right.set_leaf(begin, rows,
                           [&](int i, int j) { return signed_like(T(1), value(j)) * lane(v(last - i, j), l); });
      if (basis.left) basis.left->set_leaf(begin, rows, [&](int i, int j) { return lane(u(last - i, j), l); });
      for (int j = begin; j < begin + rows; ++j) {
        values_[j] = abs(value(j - begin));
        int i = j;
        for (; i > begin && values_[order[i - 1]] > values_[j]; --i) order[i] = order[i - 1];
        order[i] = j;
      }
    }
    return true;
  }

 private:
  const int n_;
  const T *const d_, *const e_;
  T* values_ = nullptr;
};

}  // namespace batcheig::BATCHEIG_TARGET
