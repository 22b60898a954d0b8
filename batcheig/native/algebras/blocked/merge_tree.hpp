// The course of divide and conquer. Leaves are solved side by side, one per lane. They are merged into branches, one to
// a thread, and then all threads share each of the merges above. Beside what `Merger` asks, the problem has:
//
//   bool solve_leaves(first, order, arena);     a vector of leaves from that row on; true if they converged
#pragma once

#include "algebras/blocked/merger.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class T>
using LeafLanes = Lanes<T, 2>;

// Appends the first row of each, and returns the end of the list.
inline int* list_branches(int begin, int end, int branch_size, int* starts) {
  *starts = begin;
  if (end - begin <= branch_size) return starts + 1;
  const int middle = middle_of(begin, end);
  return list_branches(middle, end, branch_size, list_branches(begin, middle, branch_size, starts));
}

// Leaves the values in d, and their columns in ascending `order`. Vectors are found for `count` of them, from the
// `first` lowest. True if it converged.
template <class T, class Problem>
bool solve_and_merge(Problem& problem, int n, T* d, int* order, int first, int count, const Crew& crew, Arena& arena) {
  constexpr int rows_in_lanes = leaf_size * width<LeafLanes<T>>;
  int* const starts = take<int>(arena, groups_of(leaf_size, n) + 1);
  Merger top(n, d, order, problem, crew, arena);
  Verdict converged;
  crew.parallel_for(groups_of(rows_in_lanes, n), arena, [&](int item, Arena& scratch) {
    converged.require(problem.solve_leaves(item * rows_in_lanes, order, scratch));
  });
  if (!converged.holds(crew)) return false;

  const int branch_size = crew.tuning.branch_size;
  const int branches = n > branch_size ? int(list_branches(0, n, branch_size, starts) - starts) : 0;
  starts[branches] = n;
  crew.parallel_for(branches, arena, [&](int branch, Arena& scratch) {
    const int begin = starts[branch], end = starts[branch + 1];
    Merger merger(branch_size, d, order, problem, Crew{nullptr, crew.tuning}, scratch);
    converged.require(merger.conquer(begin, end, leaf_size, 0, end - begin));
  });
  return converged.holds(crew) && top.conquer(0, n, branches ? branch_size : leaf_size, first, count);
}

}  // namespace batcheig::BATCHEIG_TARGET
