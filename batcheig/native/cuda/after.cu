// What comes after cuSOLVER: check its answer, select and order, apply the phase rule, transpose, and scale back.
// The build also defines BATCHEIG_HERMITIAN. Each row of v is a vector, and `norms` and `codes` come from before.cu.
#include "cuda/block.cuh"
#include "cuda/order.cuh"
#include "pipelines/steps/eigensystem.hpp"
#include "pipelines/steps/phase.hpp"
#include "pipelines/steps/repeated_eigenvalues.hpp"
#include "pipelines/steps/status.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class Value>
BATCHEIG_INLINE bool all_finite(int n, const Value* w) {
  bool finite = true;
  block::for_each(0, n, [&](int j) { finite &= is_finite(real(w[j])) & is_finite(imag(w[j])); });
  return block::all(finite);
}

// Whether the outputs can hold the eigenvalues in [begin, end), once they are scaled back.
template <class Value>
BATCHEIG_INLINE bool all_fit(const Task& task, int begin, int end, const Value* w, int exponent) {
  bool fits = true;
  block::for_each(begin, end,
                  [&](int j) { fits &= fits_output(task, largest_part(scaled_to<double>(w[j], exponent))); });
  return block::all(fits);
}

// Whether the phase rule can be applied to a vector of this 1-norm, which it would otherwise fill with NaN.
BATCHEIG_INLINE bool has_direction(double length) { return is_finite(length) && length > 0; }

// A bound of `gate` n eps.
BATCHEIG_INLINE double tolerance(const Task& task, int gate) {
  return double(gate) * (task.n > 4 ? task.n : 4) * (task.is_single ? Format<float>::eps : Format<double>::eps);
}

#if BATCHEIG_HERMITIAN

// The reduction can make entries whose squares underflow, out of our sight. Values alone then lose the matrix's norm.
BATCHEIG_INLINE bool keeps_norm(const Task& task, const T* w, double squares) {
  double sum = 0;
  block::for_each(0, task.n, [&](int j) { sum += double(w[j]) * w[j]; });
  return abs(block::sum(sum) - squares) <= squares * tolerance(task, 8);
}

// Those that the task wants. A pencil's have any length, and may have overflowed.
BATCHEIG_INLINE bool has_vectors(const Task& task, const S* v) {
  bool good = true;
  block::for_each(task.first, task.first + task.count, [&](int j) {
    double length = 0;
    for (int i = 0; i < task.n; ++i) length += abs1(scaled_to<double>(v[1LL * j * task.n + i]));
    good &= has_direction(length) && (task.pencil || (length > 0.5 && length < 2 * task.n));
  });
  return block::all(good);
}

// cuSOLVER reads a row-major matrix as its conjugate, so v holds the conjugates of the vectors. They are multiplied by
// 2^vector_exponent if there is a pencil.
extern "C" __global__ void __launch_bounds__(BATCHEIG_WIDEST_BLOCK)
    after(Task task, const T* w, const int* info, const int* exponents, const double* norms,
          const int* vector_exponents, S* v, Given* values, Number<Given>* vectors, signed char* codes) {
  const int n = task.n, k = blockIdx.x, end = task.first + task.count;
  w = block::item(w, n);
  if (codes[k] != BATCHEIG_OK) return;
  if (!all_finite(n, w) || info[k] != 0 ||
      !(task.right_vectors ? has_vectors(task, block::item(v, 1LL * n * n)) : keeps_norm(task, w, norms[k]))) {
    if (threadIdx.x == 0) codes[k] = BATCHEIG_NOT_CONVERGED;
    return;
  }
  if (!all_fit(task, task.first, end, w, exponents[k])) {
    if (threadIdx.x == 0) codes[k] = BATCHEIG_OUT_OF_DOMAIN;
    return;
  }
  block::for_each(task.first, end, [&](int j) {
    const int place = task.order <= BATCHEIG_ASCENDING
                          ? j - task.first
                          : place_in_order(task.order, true, j, task.first, end, [&](int i) { return w[i]; });
    block::item(values, task.count)[place] = scaled_to<Given>(w[j], exponents[k]);
    if (!task.right_vectors) return;
    S* const x = block::item(v, 1LL * n * n) + 1LL * j * n;
    const int exponent = task.pencil ? vector_exponents[k] - int(exponent_of(scale_to_unit(n, x))) : 0;
    fix_phase(n, x);
    Number<Given>* const column = block::item(vectors, 1LL * n * task.count) + place;
    for (int i = 0; i < n; ++i) column[1LL * i * task.count] = scaled_to<Given>(conj(x[i]), exponent);
  });
}

#else

using C = Complex<double>;

// Entry i of the vector of w[j]. In a real matrix, rows j and j + 1 are the parts of a vector whose conjugate follows.
BATCHEIG_INLINE C entry_of(const S* rows, int n, const C* w, int j, int i) {
  const S* const x = rows + 1LL * j * n + i;
  if constexpr (!is_complex<S>) {
    if (w[j].im > 0 && j + 1 < n) return {real(x[0]), real(x[n])};
    if (w[j].im < 0 && j > 0) return {real(x[-n]), -real(x[0])};
  }
  return C(x[0]);
}

// Balancing can ruin the vectors and cannot be switched off.
BATCHEIG_INLINE bool has_small_residual(const Task& task, const C* w, const S* v, const S* images, double norm) {
  double worst = 0, longest = 0;
  bool finite = true;
  block::for_each(0, task.n, [&](int j) {
    double residual = 0, length = 0;
    for (int i = 0; i < task.n; ++i) {
      const C x = entry_of(v, task.n, w, j, i);
      residual += modulus(mul_sub(w[j], x, entry_of(images, task.n, w, j, i))), length += modulus(x);
    }
    finite &= is_finite(residual) && has_direction(length);
    if (finite) worst = max(worst, residual), longest = max(longest, length);
  });
  worst = block::largest(worst), longest = block::largest(longest);
  return block::all(finite) && worst <= tolerance(task, 10) * norm * longest;
}

// The inner product of the vectors of w[k] and w[j], from those of the rows.
BATCHEIG_INLINE C overlap_of(const S* gram, int n, const C* w, int j, int k) {
  const auto with_row = [&](int i) { return entry_of(gram, n, w, j, i); };
  if constexpr (!is_complex<S>) {
    if (w[k].im > 0 && k + 1 < n) return with_row(k) - C(0, 1) * with_row(k + 1);
    if (w[k].im < 0 && k > 0) return with_row(k - 1) + C(0, 1) * with_row(k);
  }
  return with_row(k);
}

// Whether the unit vectors of a repeated eigenvalue may be nearly dependent, by Gershgorin's bound on their overlaps.
// Only the CPU can find better ones.
BATCHEIG_INLINE bool has_crowded_vectors(int n, const C* w, const S* gram, double norm) {
  const double width = tie_width(n, norm * Limits<double>::eps);
  double worst = 0;
  block::for_each(0, n, [&](int j) {
    double overlaps = 0;
    for (int k = 0; k < n; ++k)
      if (k != j && abs1(w[k] - w[j]) <= width) overlaps += modulus(overlap_of(gram, n, w, j, k));
    worst = max(worst, overlaps);
  });
  return block::largest(worst) > 0.95;
}

// `images` are the matrix times the rows of v, and `gram` is v vᴴ. `unpacked` is workspace, and may be v itself if that
// is complex.
extern "C" __global__ void __launch_bounds__(BATCHEIG_WIDEST_BLOCK)
    after(Task task, const C* w, const int* info, const int* exponents, const double* norms, const S* images,
          const S* gram, const S* v, C* unpacked, Complex<Given>* values, Complex<Given>* vectors, signed char* codes) {
  const int n = task.n, k = blockIdx.x;
  const long long square = task.right_vectors ? 1LL * n * n : 0;
  w = block::item(w, n), v = block::item(v, square), values = block::item(values, task.homogeneous ? 2 * n : n);
  if (codes[k] != BATCHEIG_OK) return;
  if (!all_finite(n, w) || info[k] != 0 ||
      (task.right_vectors && (!has_small_residual(task, w, v, block::item(images, square), norms[k]) ||
                              has_crowded_vectors(n, w, block::item(gram, square), norms[k])))) {
    if (threadIdx.x == 0) codes[k] = BATCHEIG_NOT_CONVERGED;
    return;
  }
  if (!all_fit(task, 0, n, w, exponents[k])) {
    if (threadIdx.x == 0) codes[k] = BATCHEIG_OUT_OF_DOMAIN;
    return;
  }
  block::for_each(0, n, [&](int j) {
    const int place = task.order == BATCHEIG_UNORDERED
                          ? j
                          : place_in_order(task.order, !is_complex<S>, j, 0, n, [&](int i) { return w[i]; });
    const C value = scaled_to<double>(w[j], exponents[k]);
    values[place] = scaled_to<Given>(is_complex<S> ? value : keep_pair(task, value, w[j]));
    if (task.homogeneous) values[n + place] = one<Complex<Given> >();
    if (!task.right_vectors) return;
    C* const x = block::item(unpacked, square) + 1LL * j * n;
    for (int i = 0; i < n; ++i) x[i] = entry_of(v, n, w, j, i);
    fix_phase(n, x);
    for (int i = 0; i < n; ++i) block::item(vectors, square)[1LL * i * n + place] = scaled_to<Given>(x[i]);
  });
}

#endif

}  // namespace batcheig::BATCHEIG_TARGET
