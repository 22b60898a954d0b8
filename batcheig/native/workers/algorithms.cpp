#include "workers/factories.hpp"

namespace batcheig::BATCHEIG_TARGET {

constexpr int group_bytes = vectors_in_flight * BATCHEIG_VECTOR_BYTES;

static Worker* hermitian_pool(const Task& task) { return baseline::hermitian_lapack(task, blocked_eigenpairs); }

extern const Algorithm algorithms[] = {
    {"lanes",
     {hermitian_lanes, general_lanes, schur_lanes, singular_lanes},
     group_bytes,
     false,
     nullptr,
     hermitian_lone},
    {"lapack", {hermitian_pool, baseline::general_lapack, baseline::schur_lapack, baseline::singular_lapack}, 0, true},
    {"blocked", {hermitian_blocked, general_blocked, schur_blocked}, 0, true, usual_tuning},
    {"shrunk blocked", {hermitian_blocked, general_blocked, schur_blocked}, 0, true, shrunk_tuning},
    // Only a `Plan` runs these, since their batch must be `Operands`.
    {"function lanes", {function_lanes}, group_bytes, false},
    {"function lapack", {baseline::function_lapack}, 0, true},
    {"pullback lanes", {pullback_lanes, pullback_lanes}, group_bytes, false},
    {"pullback lapack", {baseline::pullback_lapack, baseline::pullback_lapack}, 0, true},
    {},
};

}  // namespace batcheig::BATCHEIG_TARGET
