#include "workers/derivative_factories.hpp"
#include "workers/factories.hpp"

namespace batcheig::BATCHEIG_TARGET {

extern const Algorithm algorithms[] = {
    {"lanes", {hermitian_lanes, general_lanes, schur_lanes, singular_lanes}, vectors_in_flight * BATCHEIG_VECTOR_BYTES, false},
    {"lapack", {hermitian_lapack, general_lapack, schur_lapack, singular_lapack}, 0, true},
    {"blocked", {hermitian_blocked, general_blocked, schur_blocked}, 0, true, 160},
    {"function lanes", {function_lanes}, vectors_in_flight * BATCHEIG_VECTOR_BYTES, false},
    {"function lapack", {function_lapack}, 0, true},
    {"pullback lanes", {pullback_lanes, pullback_lanes}, vectors_in_flight * BATCHEIG_VECTOR_BYTES, false},
    {"pullback lapack", {pullback_lapack, pullback_lapack}, 0, true},
    {},
};

}  // namespace batcheig::BATCHEIG_TARGET
