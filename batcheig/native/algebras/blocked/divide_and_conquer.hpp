// Eigenpairs of a real symmetric tridiagonal matrix by Cuppen's divide and conquer (Golub and Van Loan, 8.4).
//
// T is torn into leaves, which the QL kernel solves side by side. Two solved blocks and the link between them are a
// diagonal matrix plus one of rank one. Its eigenpairs that are known to within 2 eps max|T| are deflated, and the
// secular equation gives the rest. Nothing is moved to sort it: `order_` lists each block's columns by eigenvalue.
#pragma once

#include "algebras/blocked/bases.hpp"
#include "algebras/lanes/rotations.hpp"
#include "pipelines/steps/selection.hpp"
#include "simd/scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class T, class Basis>
class DivideAndConquer {
 public:
  // d and e are destroyed.
  DivideAndConquer(int n, T* d, T* e, Basis& basis, const Crew& crew, Arena& arena)
      : n_(n),
        d_(d),
        e_(e),
        basis_(basis),
        crew_(crew),
        arena_(arena),
        equation_(n, arena),
        order_(take<int>(arena, n)),
        merged_(take<int>(arena, n)),
        deflated_(take<int>(arena, n)),
        solved_(take<int>(arena, n)),
        columns_(take<PoleColumn>(arena, n)) {}

  // Leaves the task's selection at the front of w, and in `position` its columns of the basis. True if it converged.
  bool solve(const Task& task, T* w, T* position) {
    T largest = abs(d_[n_ - 1]);
    for (int i = 0; i < n_ - 1; ++i) largest = max(largest, max(abs(d_[i]), abs(e_[i])));
    const T scale = unit_scale(largest);
    for (int i = 0; i < n_; ++i) d_[i] *= scale;
    for (int i = 0; i < n_ - 1; ++i) e_[i] *= scale;
    tolerance_ = 2 * Limits<T>::eps * largest * scale;

    for (int i = leaf_size; i < n_; i += leaf_size) {
      d_[i - 1] -= abs(e_[i - 1]);
      d_[i] -= abs(e_[i - 1]);
    }
    if (!solve_leaves() || !conquer(0, n_, task.first, task.right_vectors ? task.count : 0)) return false;

    for (int j = 0; j < n_; ++j) {
      w[j] = d_[order_[j]] / scale;
      position[j] = T(order_[j]);
    }
    select_and_order(task.first, task.count, task.order, w, position);
    return true;
  }

 private:
  bool solve_leaves() {
    using V = Lanes<T, 2>;
    Vector<V> d(leaf_size, arena_), e(leaf_size, arena_), position(leaf_size, arena_);
    Matrix<V> z(leaf_size, leaf_size, arena_);
    const int mark = arena_.mark();
    for (int first = 0; first < n_; first += leaf_size * width<V>) {
      // Rows past the end of T are zero, and stay apart from the others.
      for (int l = 0, row = first; l < width<V>; ++l) {
        for (int i = 0; i < leaf_size; ++i, ++row) {
          lane(d[i], l) = row < n_ ? d_[row] : 0;
          lane(e[i], l) = row + 1 < n_ ? e_[row] : 0;
        }
      }
      arena_.rewind(mark);
      Rotations<V, int> rotations(leaf_size, arena_);
      Prefetcher none;
      if (any(!tridiagonal_ql(leaf_size, d.data, e.data, rotations, none, arena_))) return false;
      const V rows_left = V(T(n_ - first)) - lane_numbers<V>() * V(leaf_size);
      for (int i = 0; i < leaf_size; ++i) d[i] = select(V(T(i)) < rows_left, d[i], V(1 / Limits<T>::tiny));
      sort_ascending(leaf_size, d.data, position.data);
      rotations.columns(position.data, smaller(leaf_size, n_ - first), z);

      for (int l = 0, begin = first; l < width<V> && begin < n_; ++l, begin += leaf_size) {
        const int size = smaller(leaf_size, n_ - begin);
        basis_.set_leaf(begin, size, [&](int i, int j) { return lane(z(i, j), l); });
        for (int j = 0; j < size; ++j) {
          d_[begin + j] = lane(d[j], l);
          order_[begin + j] = begin + j;
        }
      }
    }
    return true;
  }

  // Solves a block from its leaves: all its eigenvalues, and the vectors of `count` of them, from the `first` lowest.
  bool conquer(int begin, int end, int first, int count) {
    if (end - begin <= leaf_size) return true;
    const int middle = begin + groups_of(leaf_size, end - begin) / 2 * leaf_size;
    if (!conquer(begin, middle, 0, middle - begin) || !conquer(middle, end, 0, end - middle)) return false;

    const Merge merge{begin, middle, end};
    merge_sorted(order_ + begin, middle - begin, order_ + middle, end - middle, merged_);
    const int deflated = deflate(merge), roots = equation_.size();
    if (!equation_.solve(abs(e_[middle - 1]))) return false;
    for (int j = 0; j < roots; ++j) {
      solved_[j] = columns_[j].index;
      d_[solved_[j]] = equation_.root(j);
    }
    merge_sorted(solved_, roots, deflated_, deflated, order_ + begin);

    const auto roots_among_lowest = [&](int ranks) {
      int j = 0;
      for (int i = 0; i < ranks && j < roots; ++i) j += order_[begin + i] == solved_[j];
      return j;
    };
    const int first_root = roots_among_lowest(first), last_root = roots_among_lowest(first + count);
    if (first_root < last_root) {
      equation_.fit_z_to_roots();
      basis_.multiply(merge, equation_, columns_, first_root, last_root);
    }
    return !crew_.interrupted();
  }

  // Sorts the columns of `merged_` into the secular equation and `deflated_`, and returns the length of the latter.
  int deflate(const Merge& merge) {
    const T link = e_[merge.middle - 1], rho = abs(link);
    int deflated = 0;
    const auto set_aside = [&](int column) {
      int i = deflated++;
      for (; i > 0 && d_[deflated_[i - 1]] > d_[column]; --i) deflated_[i] = deflated_[i - 1];
      deflated_[i] = column;
    };
    // A pole is held back until it is known to be apart from the next.
    PoleColumn held{-1, both_halves};
    T held_z = 0;
    const auto keep_held = [&] {
      columns_[equation_.size()] = held;
      equation_.add(d_[held.index], held_z);
    };

    equation_.clear();
    for (int i = 0; i < merge.end - merge.begin; ++i) {
      const int column = merged_[i];
      Halves halves = column < merge.middle ? upper_half : lower_half;
      T z = basis_.take_link(merge, column);
      if (halves == lower_half && link < 0) z = -z;
      if (rho * abs(z) <= tolerance_) {
        set_aside(column);
        continue;
      }
      if (held.index >= 0) {
        // A rotation can move the held pole's z into this one's. It leaves gap·c·s between the two.
        const T low = d_[held.index], high = d_[column], gap = high - low, square = held_z * held_z + z * z;
        if (gap * abs(held_z * z) <= tolerance_ * square) {
          const T length = sqrt(square), c = z / length, s = held_z / length;
          basis_.rotate(merge, held.index, column, c, s);
          d_[held.index] = low + gap * s * s;
          d_[column] = max(low, high - gap * s * s);
          set_aside(held.index);
          halves = Halves(halves | held.halves);
          z = length;
        } else {
          keep_held();
        }
      }
      held = {column, halves};
      held_z = z;
    }
    if (held.index >= 0) keep_held();
    return deflated;
  }

  // Merges two lists of columns, each in ascending order of eigenvalue.
  void merge_sorted(const int* a, int a_size, const int* b, int b_size, int* out) const {
    int i = 0, j = 0;
    while (i < a_size && j < b_size) {
      const bool from_b = d_[b[j]] < d_[a[i]];
      *out++ = from_b ? b[j] : a[i];
      i += !from_b;
      j += from_b;
    }
    while (i < a_size) *out++ = a[i++];
    while (j < b_size) *out++ = b[j++];
  }

  const int n_;
  T *const d_, *const e_;
  Basis& basis_;
  const Crew& crew_;
  Arena& arena_;
  T tolerance_ = 0;
  SecularEquation<T> equation_;
  int *order_, *merged_, *deflated_, *solved_;
  PoleColumn* columns_;
};

}  // namespace batcheig::BATCHEIG_TARGET
