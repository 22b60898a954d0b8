#include "runtime/tuning.hpp"

#include <algorithm>

#include "runtime/system.hpp"

namespace batcheig {

Tuning usual_tuning() {
  static const int share_of_cache = near_cache_bytes() / 3;  // as measured: other cores use it too
  Tuning t;
  t.cached_triangle_bytes = std::max(t.cached_triangle_bytes, share_of_cache);
  return t;
}

Tuning shrunk_tuning() {
  Tuning t;
  t.teams_from = 8, t.rows_per_member = 4;
  t.cached_triangle_bytes = 512, t.least_share_bytes = 128, t.largest_for_ql = 4, t.few_pairs_ratio = 8,
  t.branch_size = 32;
  t.rows_per_band = 1, t.largest_for_jacobi = 4;
  t.medium_panels_from = 16, t.wide_panels_from = 40, t.pass_rows_per_item = 16;
  t.product_depth = 12, t.packed_bytes = 1024;
  t.early_deflation_from = t.least_deflated_block = 12, t.long_chains_from = 40;
  t.largest_direct_sweep = 12, t.largest_near_sweep = 20, t.medium_batches_from = 24, t.large_batches_from = 48;
  return t;
}

}  // namespace batcheig
