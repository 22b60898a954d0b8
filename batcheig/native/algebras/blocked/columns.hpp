// A light pass over the columns of one matrix, shared by its threads.
#pragma once

#include "runtime/crew.hpp"
#include "simd/segments.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class Visit>
void for_columns(int count, const Crew& crew, Visit visit) {
  constexpr int columns_per_item = 64;
  crew.parallel_for(groups_of(columns_per_item, count), [&](int item) {
    for (int j = item * columns_per_item; j < smaller((item + 1) * columns_per_item, count); ++j) visit(j);
  });
}

}  // namespace batcheig::BATCHEIG_TARGET
