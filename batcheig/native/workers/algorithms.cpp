#include "workers/factories.hpp"

namespace batcheig::BATCHEIG_TARGET {

extern const Algorithm algorithms[] = {
    {"lanes", {hermitian_lanes, general_lanes, schur_lanes, singular_lanes}, vectors_in_flight * BATCHEIG_VECTOR_BYTES, false},
    {"lapack", {hermitian_lapack, general_lapack, schur_lapack, singular_lapack}, 0, true},
    {"blocked", {hermitian_blocked, general_blocked}, 0, true, 160},
    {},
};

}  // namespace batcheig::BATCHEIG_TARGET
