// The separate blocks of a matrix that is alone: the connected components of the graph of its entries that are not
// zero.
#pragma once

#include "simd/storage.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Blocks are in the order of their first rows, and keep the order of their own.
class Partition {
 public:
  // Row i is joined to row j < i if `joins(i, j)`. A full matrix is known by its first column.
  template <class Joins>
  Partition(int n, Joins joins, Arena& arena)
      : count_(n), rows_(take<int>(arena, n)), starts_(take<int>(arena, n + 1)) {
    int* const first = take<int>(arena, n);               // row of each row's block
    for (int i = 0; i < n; ++i) first[i] = rows_[i] = i;  // until `arrange`, the latter has each block's last row
    for (int j = 0; j < n && count_ > 1; ++j) {
      int crossings = 0;
      for (int i = j + 1, own = first[j]; i < n; ++i) crossings += (first[i] != own) & joins(i, j);
      for (int i = j + 1; crossings && i < n; ++i)
        if (first[i] != first[j] && joins(i, j)) merge(first, first[i], first[j]);
    }
    arrange(n, first);
  }

  int count() const { return count_; }
  int size(int block) const { return starts_[block + 1] - starts_[block]; }
  // The rows of one block, which those of the next follow.
  const int* rows(int block) const { return rows_ + starts_[block]; }

 private:
  void merge(int* first, int a, int b) {
    const int kept = a < b ? a : b, gone = a + b - kept;
    --count_;
    for (int i = gone, last = rows_[gone]; i <= last; ++i) first[i] = first[i] == gone ? kept : first[i];
    if (rows_[gone] > rows_[kept]) rows_[kept] = rows_[gone];
  }

  // A counting sort.
  void arrange(int n, int* first) {
    for (int block = 0; block <= count_; ++block) starts_[block] = 0;
    for (int i = 0, blocks = 0; i < n; ++i) ++starts_[first[i] = first[i] == i ? blocks++ : first[first[i]]];
    for (int block = 1; block <= count_; ++block) starts_[block] += starts_[block - 1];
    for (int i = n - 1; i >= 0; --i) rows_[--starts_[first[i]]] = i;
  }

  int count_;
  int *const rows_, *const starts_;
};

}  // namespace batcheig::BATCHEIG_TARGET
