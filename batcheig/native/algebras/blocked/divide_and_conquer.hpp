// Eigenpairs of a real symmetric tridiagonal matrix by Cuppen's divide and conquer (Golub and Van Loan, 8.4).
//
// T is torn into leaves, which the QL kernel solves. Deflation drops what is below 2 eps max|T|.
//
// A graded T comes with the `size` of each row, and every error is then of the size of the rows that it falls on. It
// must be scaled as `GradedRange` says.
#pragma once

#include "algebras/blocked/merge_tree.hpp"
#include "algebras/lanes/rotations.hpp"
#include "pipelines/steps/selection.hpp"
#include "simd/scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class T, class Basis>
class DivideAndConquer {
 public:
  // d and e are destroyed. `size` is null unless T is graded, and is raised to what the leaves can keep apart.
  DivideAndConquer(int n, T* d, T* e, T* size, Basis& vectors) : basis(vectors), n_(n), d_(d), e_(e), size_(size) {}

  // Leaves the task's selection at the front of w, and in `position` its columns of the basis. True if it converged.
  BATCHEIG_STAGE bool solve(const Task& task, T* w, T* position, const Crew& crew, Arena& arena) {
    T largest = abs(d_[n_ - 1]);
    for (int i = 0; i < n_ - 1; ++i) largest = max(largest, max(abs(d_[i]), abs(e_[i])));
    const T scale = size_ ? 1 : unit_scale(largest);
    tolerance_ = {size_, size_ ? level_leaves() : largest * scale};
    for (int i = 0; i < n_; ++i) d_[i] *= scale;
    for (int i = 0; i < n_ - 1; ++i) e_[i] *= scale;
    for (int i = leaf_size; i < n_; i += leaf_size) {
      const T tilt = tolerance_.tilt(i) * tolerance_.tilt(i);
      d_[i - 1] -= abs(e_[i - 1]) * tilt;
      d_[i] -= abs(e_[i - 1]) / tilt;
    }

    int* const order = take<int>(arena, n_);
    if (!solve_and_merge(*this, n_, d_, order, task.first, task.right_vectors ? task.count : 0, crew, arena))
      return false;

    for (int j = 0; j < n_; ++j) {
      w[j] = d_[order[j]] / scale;
      position[j] = T(order[j]);
    }
    select_and_order(task.first, task.count, task.order, w, position);
    return true;
  }

  // The rest is for `solve_and_merge`.
  Basis& basis;
  T least_pole() const { return tolerance_.least; }

  struct Joint {
    static constexpr int leader = -1;
    Basis& basis;
    Merge merge;
    Tolerance<T> tolerance;
    T rho, norm, upper_factor, lower_factor;

    T weight(int column) const {
      return basis.take_edge(merge, column) * (column < merge.middle ? upper_factor : lower_factor);
    }
    static T pole(T value) { return value; }
    static T value(T root) { return root; }
  };
  Joint join(const Merge& merge) const {
    const T subdiagonal = e_[merge.middle - 1], rho = abs(subdiagonal), tilt = tolerance_.tilt(merge.middle);
    return {basis, merge, tolerance_, rho, rho, tilt, (subdiagonal < 0 ? -1 : 1) / tilt};
  }

  bool solve_leaves(int first, int* order, Arena& arena) {
    using V = LeafLanes<T>;
    Vector<V> d(leaf_size, arena), e(leaf_size, arena), position(leaf_size, arena), tolerances(leaf_size, arena);
    Matrix<V> z(leaf_size, leaf_size, arena);
    // Rows past the end of T are zero, and stay apart from the others.
    for (int i = 0; i < leaf_size; ++i) d[i] = e[i] = tolerances[i] = V(0);
    for (int l = 0; l < width<V>; ++l) {
      const Leaf leaf = leaf_at(first + l * leaf_size);
      for (int i = 0; i < leaf.rows; ++i) lane(d[i], l) = d_[leaf.row(i)];
      for (int i = 0; i + 1 < leaf.rows; ++i) {
        const int upper = leaf.row(i) - leaf.is_reversed;
        lane(e[i], l) = e_[upper];
        if (size_) lane(tolerances[i], l) = Limits<T>::eps * sqrt(size_[upper] * size_[upper + 1]);
      }
    }
    Rotations<V, int> rotations(leaf_size, arena);
    Prefetcher none;
    if (any(!tridiagonal_ql(leaf_size, d.data, e.data, rotations, none, arena, size_ ? tolerances.data : nullptr)))
      return false;
    const V rows_left = V(T(n_ - first)) - lane_numbers<V>() * V(leaf_size);
    for (int i = 0; i < leaf_size; ++i) d[i] = select(V(T(i)) < rows_left, d[i], V(1 / Limits<T>::tiny));
    sort_ascending(leaf_size, d.data, position.data);
    rotations.columns(position.data, smaller(leaf_size, n_ - first), z);

    for (int l = 0, begin = first; l < width<V> && begin < n_; ++l, begin += leaf_size) {
      const Leaf leaf = leaf_at(begin);
      basis.set_leaf(begin, leaf.rows, [&](int i, int j) { return lane(z(leaf.place(i), j), l); });
      for (int j = 0; j < leaf.rows; ++j) {
        d_[begin + j] = lane(d[j], l);
        order[begin + j] = begin + j;
      }
    }
    return true;
  }

 private:
  // QL keeps small eigenvalues if the rows grow from one end, so the sizes in each leaf are raised until they do.
  // Returns the least.
  T level_leaves() {
    T least = Limits<T>::huge;
    for (int begin = 0; begin < n_; begin += leaf_size) {
      const Leaf leaf = leaf_at(begin);
      least = min(least, size_[leaf.row(0)]);
      for (int i = 1; i < leaf.rows; ++i) size_[leaf.row(i)] = max(size_[leaf.row(i)], size_[leaf.row(i - 1)]);
    }
    return least;
  }

  // A leaf's rows in the order in which QL gets them.
  struct Leaf {
    int begin, rows;
    bool is_reversed;
    int place(int i) const { return is_reversed ? rows - 1 - i : i; }
    int row(int i) const { return begin + place(i); }
  };
  Leaf leaf_at(int begin) const {
    const int rows = smaller(leaf_size, n_ - begin);
    return {begin, rows, size_ && rows > 1 && size_[begin] > size_[begin + rows - 1]};
  }

  const int n_;
  T *const d_, *const e_, *const size_;
  Tolerance<T> tolerance_ = {};
};

}  // namespace batcheig::BATCHEIG_TARGET
