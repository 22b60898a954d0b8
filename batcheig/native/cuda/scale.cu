// to = from × 2^k, exactly unless the result is subnormal or narrower, with one k for each run of `length` numbers.
// The build defines the types BATCHEIG_FROM and BATCHEIG_TO.

extern "C" __global__ void scale(const BATCHEIG_FROM* from, BATCHEIG_TO* to, const int* exponents, long long size,
                                 long long length) {
  const long long i = static_cast<long long>(blockIdx.x) * BATCHEIG_BLOCK + threadIdx.x;
  if (i < size) to[i] = static_cast<BATCHEIG_TO>(ldexp(static_cast<double>(from[i]), exponents[i / length]));
}
