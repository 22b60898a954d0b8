// The assignment problem, by shortest augmenting paths with dual prices (Jonker and Volgenant, 1987): O(n³) at worst,
// and O(n²) where most rows want different columns.
#pragma once

#include <algorithm>
#include <limits>
#include <vector>

namespace batcheig {

class Assignment {
 public:
  // For each row, its column in the matching with the largest sum of gain(row, column). The gains must be finite.
  template <class Gain, class Poll>
  const std::vector<int>& best(int n, Gain gain, Poll poll) {
    column_of_.assign(n, -1), row_of_.assign(n, -1), reached_from_.resize(n);
    row_price_.assign(n, 0), column_price_.assign(n, 0);
    for (int row = 0; row < n; ++row, poll()) {
      for (int column = nearest_free_column(n, row, gain); column >= 0;) {
        row_of_[column] = reached_from_[column];
        std::swap(column, column_of_[reached_from_[column]]);
      }
    }
    return column_of_;
  }

 private:
  // Dijkstra's search from `start`, after which the prices make its path free of cost.
  template <class Gain>
  int nearest_free_column(int n, int start, Gain gain) {
    distance_.assign(n, std::numeric_limits<double>::infinity()), visited_.assign(n, false);
    double reach = 0;
    int nearest = -1;
    for (int row = start; row >= 0; row = row_of_[nearest]) {
      nearest = -1;
      for (int j = 0; j < n; ++j) {
        if (visited_[j]) continue;
        const double through_row = reach - gain(row, j) - row_price_[row] - column_price_[j];
        if (through_row < distance_[j]) distance_[j] = through_row, reached_from_[j] = row;
        const bool ends_a_tie = nearest >= 0 && distance_[j] == distance_[nearest] && row_of_[nearest] >= 0;
        if (nearest < 0 || distance_[j] < distance_[nearest] || ends_a_tie) nearest = j;
      }
      reach = distance_[nearest];
      visited_[nearest] = true;
    }
    row_price_[start] += reach;
    for (int j = 0; j < n; ++j) {
      if (!visited_[j] || j == nearest) continue;
      row_price_[row_of_[j]] += reach - distance_[j];
      column_price_[j] -= reach - distance_[j];
    }
    return nearest;
  }

  std::vector<int> column_of_, row_of_, reached_from_;
  std::vector<double> row_price_, column_price_, distance_;
  std::vector<char> visited_;
};

}  // namespace batcheig
