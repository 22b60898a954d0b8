// The overlaps of one step's vectors with those of the step before. S is double or Complex<double>.
#pragma once

#include "runtime/interruption.hpp"
#include "simd/products.hpp"
#include "simd/scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

// One step may take seconds, so each O(n³) loop calls this once a column.
struct Poll {
  const volatile char* stop;
  void operator()() const {
    if (*stop) throw Interrupted{};
  }
};

using Value = Complex<double>;

// The k eigenpairs of one step, with the vectors as columns, and their images under the metric.
template <class S>
struct Frame {
  const int n, k;
  Matrix<S> vectors, images;
  Vector<double> squares;  // of the lengths
  Vector<Value> values;

  Frame(int rows, int columns, bool has_metric, Arena& arena)
      : n(rows),
        k(columns),
        vectors(n, k, arena),
        images(has_metric ? Matrix<S>(n, k, arena) : vectors),
        squares(k, arena),
        values(k, arena) {}

  // `adjoint` is that of the metric.
  void apply_metric(const Matrix<S>& adjoint, Poll poll) {
    for (int j = 0; j < k; ++j, poll())
      for (int i = 0; i < n; ++i) images(i, j) = inner_product(n, &adjoint(0, i), &vectors(0, j));
  }

  void measure(bool in_the_metric) {
    for (int j = 0; j < k; ++j)
      squares[j] = abs(real(inner_product(n, &vectors(0, j), &(in_the_metric ? images : vectors)(0, j))));
  }

  S overlap(int i, const Frame& next, int j) const { return inner_product(n, &vectors(0, i), &next.images(0, j)); }
};

// x ← a⁻¹ x, by elimination with row exchanges. False if a pivot is below `rounding` times its column.
template <class S>
bool eliminate(Matrix<S>& a, Matrix<S>& x, double rounding, Poll poll) {
  const int n = a.n;
  for (int k = 0; k < n; ++k, poll()) {
    int pivot = k;
    double largest = 0;
    for (int i = 0; i < n; ++i) largest = max(largest, abs1(a(i, k)));
    for (int i = k + 1; i < n; ++i) pivot = abs1(a(i, k)) > abs1(a(pivot, k)) ? i : pivot;
    if (!(abs1(a(pivot, k)) > rounding * largest)) return false;
    exchange(a(k, k), a(pivot, k));
    const S inverse = divide(one<S>(), a(k, k));
    const auto clear = [&](S* column) {
      exchange(column[k], column[pivot]);
      if (abs1(column[k]) == 0) return;
      const S factor = column[k] * inverse;
      for (int i = 0; i < n; ++i) column[i] = mul_sub(a(i, k), factor, column[i]);
      column[k] = factor;
    };
    for (int j = k + 1; j < n; ++j) clear(&a(0, j));
    for (int j = 0; j < n; ++j) clear(&x(0, j));
  }
  return true;
}

// out ← a⁻¹, spoiling `work` instead of a.
template <class S>
bool invert(const Matrix<S>& a, Matrix<S>& work, Matrix<S>& out, Poll poll) {
  for (int j = 0; j < a.n; ++j)
    for (int i = 0; i < a.n; ++i) work(i, j) = a(i, j);
  set_identity(out);
  return eliminate(work, out, 0, poll);
}

// The coordinates of `next` in the vectors of `last`, after projecting on them if they are not a whole basis. False if
// those vectors are dependent, as at a defective eigenvalue.
template <class S>
bool dual_overlaps(const Frame<S>& last, const Frame<S>& next, double rounding, Matrix<S>& overlaps, Arena& arena,
                   Poll poll) {
  const int n = last.n, k = last.k;
  Matrix<S> own(k, k, arena), basis(n, k < n ? k : 0, arena);
  if (k == n) {
    for (int j = 0; j < k; ++j)
      for (int i = 0; i < k; ++i) own(i, j) = last.vectors(i, j), overlaps(i, j) = next.vectors(i, j);
    return eliminate(own, overlaps, rounding, poll);
  }
  // Against the vectors themselves their condition would be squared.
  for (int p = 0; p < k; ++p, poll()) {
    S* const q = &basis(0, p);
    for (int i = 0; i < n; ++i) q[i] = last.vectors(i, p);
    for (int j = 0; j < p; ++j) {
      const S share = inner_product(n, &basis(0, j), q);
      for (int i = 0; i < n; ++i) q[i] = mul_sub(basis(i, j), share, q[i]);
    }
    const double square = real(inner_product(n, q, q));
    if (!(square > rounding * rounding * last.squares[p])) return false;
    for (int i = 0; i < n; ++i) q[i] = q[i] * (1 / sqrt(square));
    for (int j = 0; j < k; ++j) {
      own(p, j) = inner_product(n, q, &last.images(0, j));
      overlaps(p, j) = inner_product(n, q, &next.images(0, j));
    }
  }
  return eliminate(own, overlaps, rounding, poll);
}

}  // namespace batcheig::BATCHEIG_TARGET
