// A block of whole warps that shares one matrix in global memory, with a thread for each column, or for several.
//
// The build defines BATCHEIG_COMPLEX, and the real types BATCHEIG_GIVEN of the caller's arrays and BATCHEIG_REAL of
// cuSOLVER's. Scaling and every test are in double precision, where no float is subnormal.
#pragma once

#include "cuda/shared.cuh"
#include "include/batcheig.h"
#include "simd/scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

#if BATCHEIG_COMPLEX
template <class T>
using Number = Complex<T>;
#else
template <class T>
using Number = T;
#endif
using Given = BATCHEIG_GIVEN;
using T = BATCHEIG_REAL;
using S = Number<T>;
using Wide = Number<double>;

// x 2^exponent in another precision: exact, unless the result is subnormal or narrower.
template <class To, class From>
BATCHEIG_INLINE auto scaled_to(const From& x, int exponent = 0) {
  if constexpr (is_complex<From>)
    return Complex<To>(scaled_to<To>(x.re, exponent), scaled_to<To>(x.im, exponent));
  else
    return To(exponent ? ::ldexp(double(x), exponent) : double(x));
}

template <class X>
BATCHEIG_INLINE double modulus(const X& x) {
  return sqrt(double(abs2(x)));
}

namespace block {

// This block's part of a stack whose items have `length` numbers.
template <class X>
BATCHEIG_INLINE X* item(X* stack, long long length) {
  return stack + blockIdx.x * length;
}

template <class Body>
BATCHEIG_INLINE void for_each(int begin, int end, Body body) {
  for (int j = begin + threadIdx.x; j < end; j += blockDim.x) body(j);
}

// Every thread must call it, and gets the same result. It is a barrier too. Shared memory has a double for each warp.
template <class Combine>
BATCHEIG_INLINE double reduce(double x, Combine combine) {
  for (int distance = 16; distance > 0; distance /= 2) x = combine(x, __shfl_xor_sync(~0u, x, distance, 32));
  double* const parts = reinterpret_cast<double*>(shared_memory);
  __syncthreads();
  if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = x;
  __syncthreads();
  x = parts[0];
  for (unsigned warp = 1; warp < blockDim.x / 32; ++warp) x = combine(x, parts[warp]);
  return x;
}

BATCHEIG_INLINE double sum(double x) {
  return reduce(x, [](double a, double b) { return a + b; });
}

// Of numbers that are not NaN.
BATCHEIG_INLINE double largest(double x) {
  return reduce(x, [](double a, double b) { return max(a, b); });
}

BATCHEIG_INLINE bool all(bool holds) { return sum(!holds) == 0; }

}  // namespace block
}  // namespace batcheig::BATCHEIG_TARGET
