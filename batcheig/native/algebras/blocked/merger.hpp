// The merges of divide and conquer. Two solved blocks and the entry that couples them are a diagonal matrix plus one of
// rank one. Its eigenpairs that are known to within the tolerance are deflated, and the secular equation gives the
// rest. Nothing is moved to sort it: `order` lists each block's columns by eigenvalue.
//
// Singular values are merged in the same way. What differs comes from a `Problem`:
//
//   basis;                 the vectors, as in bases.hpp
//   T least_pole();        see `SecularEquation`
//   Joint join(merge);     with the `tolerance`, each column's `weight`, the `rho` and `norm` that go with those, the
//                          `pole` of a value and the `value` of a root; and a `leader`, whose pole is zero, or -1
#pragma once

#include "algebras/blocked/bases.hpp"

namespace batcheig::BATCHEIG_TARGET {

BATCHEIG_INLINE int middle_of(int begin, int end) { return begin + groups_of(leaf_size, end - begin) / 2 * leaf_size; }

// What a merge may drop: 2 eps times the `least` size, which for an ordinary matrix is its largest entry. With the
// `size` of each row, it is 2 eps times the eigenvalues that are concerned, if that is more.
template <class T>
struct Tolerance {
  const T* size;
  T least;

  // T is torn above this row by the vector (tilt, ±1 / tilt), so that each side loses something of its own size.
  T tilt(int row) const { return size ? sqrt(sqrt(size[row - 1] / size[row])) : 1; }

  bool drops_weight(T pole, T rho, T z) const {
    return size ? rho * z * z <= allowed * allowed * max(abs(pole), least) : rho * abs(z) <= allowed * least;
  }
  T between(T low, T high) const {
    return allowed * (size ? sqrt(max(abs(low), least) * max(abs(high), least)) : least);
  }

  static constexpr T allowed = 2 * Limits<T>::eps;
};

template <class T, class Problem>
class Merger {
 public:
  // For blocks of up to `capacity` rows. Mergers of different blocks may work at once.
  Merger(int capacity, T* d, int* order, Problem& problem, const Crew& crew, Arena& arena)
      : d_(d),
        order_(order),
        problem_(problem),
        crew_(crew),
        arena_(arena),
        equation_(capacity, problem.least_pole(), arena),
        merged_(take<int>(arena, capacity)),
        deflated_(take<int>(arena, capacity)),
        solved_(take<int>(arena, capacity)),
        columns_(take<PoleColumn>(arena, capacity)) {}

  // Solves a block whose parts of up to `solved_size` rows are solved: all its eigenvalues, and the vectors of `count`
  // of them, from the `first` lowest. True if it converged.
  bool conquer(int begin, int end, int solved_size, int first, int count) {
    if (end - begin <= solved_size) return true;
    const int middle = middle_of(begin, end);
    if (!conquer(begin, middle, solved_size, 0, middle - begin) || !conquer(middle, end, solved_size, 0, end - middle))
      return false;

    const Merge merge{begin, middle, end};
    merge_sorted(order_ + begin, middle - begin, order_ + middle, end - middle, merged_);
    const Joint joint = problem_.join(merge);
    const int deflated = deflate(merge, joint), roots = equation_.size();
    if (!equation_.solve(joint.rho, crew_)) return false;
    for (int j = 0; j < roots; ++j) {
      solved_[j] = columns_[j].index;
      d_[solved_[j]] = joint.value(equation_.root(j));
    }
    merge_sorted(solved_, roots, deflated_, deflated, order_ + begin);

    const auto roots_among_lowest = [&](int ranks) {
      int j = 0;
      for (int i = 0; i < ranks && j < roots; ++i) j += order_[begin + i] == solved_[j];
      return j;
    };
    const int first_root = roots_among_lowest(first), last_root = roots_among_lowest(first + count);
    if (first_root < last_root) {
      equation_.fit_z_to_roots(crew_);
      const int mark = arena_.mark();
      problem_.basis.multiply(merge, equation_, columns_, first_root, last_root, crew_, arena_);
      arena_.rewind(mark);
    }
    return equation_.stayed_in_range(crew_);
  }

 private:
  using Joint = typename Problem::Joint;

  // Sorts the columns of `merged_` into the secular equation and `deflated_`, and returns the length of the latter.
  int deflate(const Merge& merge, const Joint& joint) {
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
      equation_.add(joint.pole(d_[held.index]), held_z);
    };

    equation_.clear();
    if (joint.leader >= 0) columns_[0] = {joint.leader, both_halves}, equation_.add(0, joint.weight(joint.leader));
    for (int i = 0; i < merge.end - merge.begin; ++i) {
      const int column = merged_[i];
      if (column == joint.leader) continue;
      Halves halves = column < merge.middle ? upper_half : lower_half;
      T z = joint.weight(column);
      if (joint.tolerance.drops_weight(d_[column], joint.norm, z)) {
        set_aside(column);
        continue;
      }
      if (held.index >= 0) {
        // A rotation can move the held pole's z into this one's. It leaves gap·c·s between the two.
        const T low = d_[held.index], high = d_[column], gap = high - low, square = held_z * held_z + z * z;
        if (gap * (abs(held_z * z) / square) <= joint.tolerance.between(low, high)) {
          const T length = sqrt(square), c = z / length, s = held_z / length;
          problem_.basis.rotate(merge, held.index, column, c, s);
          const T shift = gap * min(s * s, c * c);  // each stays near one of the two, and so keeps its digits
          d_[held.index] = abs(s) < abs(c) ? low + shift : high - shift;
          d_[column] = abs(s) < abs(c) ? max(low, high - shift) : low + shift;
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

  T* const d_;
  int* const order_;
  Problem& problem_;
  const Crew crew_;
  Arena& arena_;
  SecularEquation<T> equation_;
  int *merged_, *deflated_, *solved_;
  PoleColumn* columns_;
};

}  // namespace batcheig::BATCHEIG_TARGET
