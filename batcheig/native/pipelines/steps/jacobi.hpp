// Hermitian eigenpairs by the cyclic Jacobi method, rotating while |a(q, p)| > eps·√|a(p, p) a(q, q)|. That keeps every
// eigenvalue of a graded definite matrix to relative accuracy, in any order of the rows (Demmel and Veselić, 1992), and
// never mixes separate blocks. Entries may span the whole range: each rotation scales its own squares.
//
// A lane that does not rotate gets the identity, so a finished one stays exactly as it is.
#pragma once

#include "pipelines/steps/selection.hpp"
#include "simd/scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

constexpr int jacobi_sweep_limit = 60;  // 4 to 8 are usual
constexpr int noisy_sweeps = 10;        // the noise that a head start leaves alone can feed the other entries for ever

// The rotation that diagonalises [[upper, conj(off_diagonal)], [off_diagonal, lower]], as three shears.
template <class S>
struct JacobiShears {
  using V = Real<S>;
  S half_tangent, sine;
  V transfer;  // from `upper` to `lower`

  // `scale` brings the largest of the three to about 1.
  BATCHEIG_INLINE JacobiShears(const V& upper, const V& lower, const S& off_diagonal, const V& scale,
                               const Mask<V>& wanted) {
    const V half_gap = select(wanted, (lower - upper) * (scale * V(0.5)), V(1));
    const S used = select(wanted, off_diagonal, zero<S>()), rotated = used * signed_like(scale, half_gap);
    const V radius = sqrt(mul_add(half_gap, half_gap, abs2(rotated))), sum = abs(half_gap) + radius;
    const V length = sqrt((radius + radius) * sum);
    sine = rotated * (V(1) / length);
    half_tangent = rotated * (V(1) / (length + sum));
    transfer = real(conj(used) * rotated) / sum;
  }

  // A row's entries in the two columns.
  BATCHEIG_INLINE void rotate(S& left, S& right) const {
    const S y = in_register(right), sheared = mul_sub(half_tangent, y, left), rotated = conj_mul_add(sine, sheared, y);
    left = mul_sub(half_tangent, rotated, sheared);
    right = rotated;
  }
};

// Whether `entry` > `ratio`·√|upper lower|. Sets the `scale` for their rotation.
template <class V>
BATCHEIG_INLINE Mask<V> exceeds_diagonal(const V& upper, const V& lower, const V& entry, Element<V> ratio, V& scale) {
  const V large = max(abs(upper), abs(lower)), small = min(abs(upper), abs(lower));
  scale = unit_scale(max(large, entry));
  return (entry * scale) * entry > (large * scale) * V(ratio * ratio) * small;
}

// In an indefinite matrix a small diagonal entry may hide a large row, which a rotation would mix into a small one. So
// a sweep passes over the entries that are far below one that dominates its diagonal. A definite matrix has none, and
// gets zero. `before` is the last sweep's threshold, or 1.
template <class S, class Size>
BATCHEIG_STAGE Real<S> jacobi_threshold(const Matrix<S, Size>& a, int sweep, const Real<S>& before) {
  using V = Real<S>;
  V dominant(0), scale;
  if (sweep >= jacobi_sweep_limit / 2 || !any(before > V(0))) return dominant;
  for (int p = 0; p < a.n; ++p) {
    for (int q = p + 1; q < a.n; ++q) {
      const V entry = abs1(a(q, p));
      dominant = max(dominant, select(exceeds_diagonal(real(a(p, p)), real(a(q, q)), entry, 2, scale), entry, V(0)));
    }
  }
  return select(before > V(0), dominant * V(0x1p-6), V(0));
}

// Removes a(q, p), for p < q, in the lanes where it matters, and returns those. Multiplies v too, unless it is null.
template <class S, class Size>
BATCHEIG_INLINE Mask<Real<S>> jacobi_step(Matrix<S, Size>& a, Matrix<S, Size>* v, int p, int q,
                                          const Real<S>& threshold) {
  using V = Real<S>;
  const Size n = a.n;
  const V upper = real(a(p, p)), lower = real(a(q, q)), entry = abs1(a(q, p));
  V scale;
  const Mask<V> matters = exceeds_diagonal(upper, lower, entry, Limits<V>::eps, scale) & (entry > threshold);
  if (!any(matters)) return matters;

  const JacobiShears<S> shears(upper, lower, a(q, p), scale, matters);
  a(p, p) = S(upper - shears.transfer);
  a(q, q) = S(lower + shears.transfer);
  a(q, p) = select(matters, zero<S>(), a(q, p));
  for (int k = 0; k < p; ++k) {
    S left = conj(a(p, k)), right = conj(a(q, k));
    shears.rotate(left, right);
    a(p, k) = conj(left), a(q, k) = conj(right);
  }
  for (int k = p + 1; k < q; ++k) {
    S right = conj(a(q, k));
    shears.rotate(a(k, p), right);
    a(q, k) = conj(right);
  }
  const auto rotate_columns = [&](S* left, S* right, int first) BATCHEIG_INLINE_LAMBDA {
    for (int k = first; k < n; ++k) shears.rotate(left[k], right[k]);
  };
  rotate_columns(&a(0, p), &a(0, q), q + 1);
  if (v) rotate_columns(&(*v)(0, p), &(*v)(0, q), 0);
  return matters;
}

// The `started` lanes are already in the basis v, in which an entry (p, q) below noise[p]·noise[q] is a rounding error.
// The others have the identity and no noise.
template <class S, class Size>
struct HeadStart {
  Mask<Real<S>> started;
  Matrix<S, Size> v;
  Real<S>* noise;
};

// From a's lower triangle, which is destroyed: the task's selection in w and, if it wants vectors, z. Returns the lanes
// that converged.
template <class S, class Size>
BATCHEIG_STAGE Mask<Real<S>> jacobi_eigenpairs(const Task& task, Matrix<S, Size>& a, Vector<Real<S>, Size>& w,
                                               Matrix<S, Size>& z, Arena& arena,
                                               const HeadStart<S, Size>* head = nullptr) {
  using V = Real<S>;
  const Size n = a.n;
  if constexpr (is_fixed<Size>) head = nullptr;
  Matrix<S, Size> v = head ? head->v : Matrix<S, Size>(n, task.right_vectors ? int(n) : 0, arena);
  if (task.right_vectors && !head) set_identity(v);
  Mask<V> active(true);
  V threshold = head ? select(head->started, V(0), V(1)) : V(1);
  for (int sweep = 0; sweep < jacobi_sweep_limit && any(active); ++sweep) {
    threshold = jacobi_threshold(a, sweep, threshold);
    for (int p = 0; head && sweep == noisy_sweeps && p < n; ++p) head->noise[p] = select(active, V(0), head->noise[p]);
    active = Mask<V>(false);
    for (int p = 0; p < n; ++p) {
      for (int q = p + 1; q < n; ++q) {
        const V least = head ? mul_add(head->noise[p], head->noise[q], threshold) : threshold;
        active = active | jacobi_step(a, task.right_vectors ? &v : nullptr, p, q, least);
      }
    }
  }

  Vector<V, Size> position(n, arena);
  for (int i = 0; i < n; ++i) w[i] = real(a(i, i));
  sort_ascending(n, w.data, position.data);
  select_and_order(task.first, task.count, task.order, w.data, position.data);
  if (task.right_vectors) pick_columns(v, position.data, task.count, z);
  return !active;
}

}  // namespace batcheig::BATCHEIG_TARGET
