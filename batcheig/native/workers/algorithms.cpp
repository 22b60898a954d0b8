#include "factories.hpp"

namespace batcheig::BATCHEIG_TARGET {

extern const Algorithm algorithms[] = {
    {"lanes", hermitian_lanes, nullptr, vectors_in_flight * BATCHEIG_VECTOR_BYTES, false},
    {"lapack", hermitian_lapack, nullptr, 0, true},
    {},
};

}  // namespace batcheig::BATCHEIG_TARGET
