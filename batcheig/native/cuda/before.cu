// What comes before cuSOLVER: screen, scale, fill in or transpose, and find the matrices that it cannot be trusted
// with.
#include "cuda/block.cuh"
#include "pipelines/steps/grading.hpp"

namespace batcheig::BATCHEIG_TARGET {

// As `Role` in backends/cuda/around.py.
enum Role { hermitian, pencil_a, pencil_b, general };

// The `Size` of the caller's matrix.
struct Stored {
  int n;
  BATCHEIG_INLINE operator int() const { return n; }
};

struct ColumnNotes {
  double largest, last_row;  // of the entries that are not zero
};

template <>
struct Matrix<Wide, Stored> {
  Stored n;
  const Number<Given>* rows;
  bool is_hermitian, lower;
  ColumnNotes* notes;

  BATCHEIG_INLINE Wide operator()(int i, int j) const {
    const bool is_from_other_triangle = is_hermitian && (lower ? i < j : i > j);
    const Wide x = scaled_to<double>(is_from_other_triangle ? rows[1LL * j * n + i] : rows[1LL * i * n + j]);
    return is_from_other_triangle ? conj(x) : is_hermitian && i == j ? Wide(real(x)) : x;
  }
};
using Input = Matrix<Wide, Stored>;

// Whether the matrix has a diagonal block of its own whose entries are all `small`.
BATCHEIG_INLINE bool has_small_block(const Input& a, double small) {
  double last_row = 0, size = 0;
  for (int j = 0; j < a.n; ++j) {
    last_row = max(last_row, a.notes[j].last_row), size = max(size, a.notes[j].largest);
    if (last_row <= j && size > 0 && size < small) return true;
    if (last_row <= j) size = 0;
  }
  return false;
}

// Whether the diagonal spans a wide range and, from one end, falls much further than it ever rises.
BATCHEIG_INLINE bool has_sloping_diagonal(const Input& a, double largest) {
  double low = largest, high = 0, rise = 0, fall = 0;  // the last two in binades
  for (int i = 0; i < a.n; ++i) {
    const double size = abs(real(a(i, i)));
    if (size == 0) continue;
    low = min(low, size), high = max(high, size);
    rise = max(rise, exponent_of(size) - exponent_of(low)), fall = max(fall, exponent_of(high) - exponent_of(size));
  }
  return max(rise, fall) >= 12 && abs(rise - fall) >= 6;
}

// The CPU gets a large graded matrix only if SciPy would keep its small eigenvalues, since it is far slower.
BATCHEIG_INLINE bool needs_the_cpu(const Input& a, double largest) {
  if (a.n <= largest_jacobi_size) return is_graded(a, largest);
  return has_small_block(a, largest / 64) || (has_sloping_diagonal(a, largest) && is_graded(a, largest));
}

// Fills the notes, and returns whether the matrix is finite.
BATCHEIG_INLINE bool survey(const Input& a, double& largest) {
  bool finite = true;
  largest = 0;
  block::for_each(0, a.n, [&](int j) {
    ColumnNotes notes{0, 0};
    for (int i = 0; i < a.n; ++i) {
      const Wide x = a(i, j);
      finite &= is_finite(real(x)) & is_finite(imag(x));
      if (largest_part(x) > 0) notes = {max(notes.largest, largest_part(x)), double(i)};
    }
    a.notes[j] = notes, largest = max(largest, notes.largest);
  });
  largest = block::largest(largest);
  return block::all(finite);
}

// Whether the rows of a pencil's a or b are near enough in size that none underflows in its reduction.
BATCHEIG_INLINE bool survives_reduction(const Input& a, double largest) {
  const double small = largest * power_of_two(double((1 - Limits<T>::bias) / 3));
  bool survives = true;
  block::for_each(0, a.n, [&](int j) { survives &= a.notes[j].largest == 0 || a.notes[j].largest > small; });
  return block::all(survives);
}

// Whether dividing a general matrix by 2^exponent keeps the entries that can carry an eigenvalue. Those off the
// diagonal can only beside a huge one. Elsewhere they are let go, as the tail of a Gaussian kernel is.
BATCHEIG_INLINE bool survives_scaling(const Input& a, int exponent) {
  if (exponent <= 0) return true;
  const double small = ::ldexp(Limits<double>::tiny, exponent);
  bool survives = true;
  block::for_each(0, a.n, [&](int j) {
    const int first = exponent > 64 ? 0 : j, end = exponent > 64 ? int(a.n) : j + 1;
    for (int i = first; i < end; ++i) survives &= largest_part(a(i, j)) == 0 || largest_part(a(i, j)) >= small;
  });
  return block::all(survives);
}

// An even exponent at the centre of the diagonal's range: scaling by the largest entry would lose the smallest.
BATCHEIG_INLINE int central_exponent(const Input& b, double largest) {
  double smallest = largest;
  block::for_each(0, b.n, [&](int j) { smallest = min(smallest, abs(real(b(j, j)))); });
  int half;
  ::frexp(sqrt(sqrt(largest) * sqrt(-block::largest(-smallest))), &half);
  return 2 * half;
}

// `ready` gets a / 2^exponent, by columns for b and for a general matrix, and zeros for a matrix that fails. Its norm
// is the 1-norm if it is general, and otherwise the sum of squares.
extern "C" __global__ void __launch_bounds__(BATCHEIG_WIDEST_BLOCK)
    before(int n, int role, const Number<Given>* stack, bool lower, ColumnNotes* notes, S* ready, int* exponents,
           double* norms, signed char* codes) {
  const Input a{{n}, block::item(stack, 1LL * n * n), role != general, lower, block::item(notes, n)};
  ready = block::item(ready, 1LL * n * n);
  double largest;
  Status status = survey(a, largest) ? BATCHEIG_OK : BATCHEIG_NOT_FINITE;
  int exponent = 0;
  if (status == BATCHEIG_OK) {
    ::frexp(largest, &exponent);
    exponent = role == pencil_b ? central_exponent(a, largest) : exponent - 1;
    if (role == hermitian && !block::all(threadIdx.x > 0 || !needs_the_cpu(a, largest)))
      status = BATCHEIG_NOT_CONVERGED;
    if ((role == pencil_a || role == pencil_b) && !survives_reduction(a, largest)) status = BATCHEIG_NOT_CONVERGED;
    if (role == general && !survives_scaling(a, exponent)) status = BATCHEIG_NOT_CONVERGED;
    if (!is_finite(scaled_to<T>(largest, -exponent))) status = BATCHEIG_NOT_DEFINITE;
  }

  // The QL iteration without square roots goes wrong where squares underflow, and such entries mean nothing.
  const double negligible = role == hermitian ? double(Limits<T>::eps) * Limits<T>::eps : 0;
  const bool by_columns = role == pencil_b || role == general;
  double squares = 0, longest = 0;
  block::for_each(0, n, [&](int j) {
    double length = 0;
    for (int i = 0; i < n; ++i) {
      Wide x = status == BATCHEIG_OK ? scaled_to<double>(a(i, j), -exponent) : zero<Wide>();
      if (largest_part(x) < negligible) x = zero<Wide>();
      ready[by_columns ? 1LL * j * n + i : 1LL * i * n + j] = scaled_to<T>(x);
      squares += abs2(x), length += role == general ? modulus(x) : 0;
    }
    longest = max(longest, length);
  });
  const double norm = role == general ? block::largest(longest) : block::sum(squares);
  if (threadIdx.x == 0) exponents[blockIdx.x] = exponent, norms[blockIdx.x] = norm, codes[blockIdx.x] = status;
}

}  // namespace batcheig::BATCHEIG_TARGET
