// Each lane's Status, held in the lane type. The first failure is the one reported.
#pragma once

#include "include/batcheig.h"
#include "simd/lanes.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class V>
struct LaneStatus {
  V code = V(0);

  BATCHEIG_INLINE void require(const Mask<V>& holds, Status otherwise) {
    code = select(holds | (code != V(0)), code, V(int(otherwise)));
  }
  BATCHEIG_INLINE Mask<V> ok() const { return code == V(0); }
  BATCHEIG_INLINE Status operator[](int index) const { return Status(int(lane(code, index))); }
};

// Whether the task's outputs can hold x.
template <class V>
BATCHEIG_INLINE Mask<V> fits_output(const Task& task, const V& x) {
  return abs(x) <= V(task.single_output ? Element<V>(Format<float>::huge) : Limits<V>::huge);
}

}  // namespace batcheig::BATCHEIG_TARGET
