// What to compute for each matrix. Plain data, shared by every target; the codes match batcheig.core.
#pragma once

namespace batcheig {

enum class Status : signed char { ok, not_finite, not_definite, not_converged, out_of_domain, skipped };
enum class Order : int { none, ascending, descending, magnitude, dominant };
enum class Function : int { none, sqrt, invsqrt, log, exp, power };

struct Task {
  int n;
  bool hermitian;
  int pencil;  // 0 without b; else 1: a v = w b v, 2: a b v = w v, 3: b a v = w v
  bool left_vectors, right_vectors, homogeneous;
  int first, count;  // the eigenpairs wanted, counted in ascending order
  Order order;
  Function function;
  double exponent;  // of Function::power
  double floor;     // eigenvalues are raised to this before the function is applied
  double rounding;  // a negative eigenvalue this small beside the largest has the root zero
  double least;     // the smallest positive number that the outputs can hold
};

}  // namespace batcheig
