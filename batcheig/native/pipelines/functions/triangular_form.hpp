// A = (Z G) U (Z G)ᴴ with U complex and triangular. Z holds the Schur vectors, and the rotations G
// split the pairs of a real Schur form. A real matrix has a real Z, also in a complex array, so that its real
// eigenvalues are exactly real. Its `Algebra` has, for both S and its real twin, the whole of pipelines/schur.hpp:
//
//   LaneStatus<V> schur(a, t, z, arena);
#pragma once

#include "pipelines/functions/error_bounds.hpp"
#include "pipelines/functions/jet.hpp"
#include "pipelines/functions/split_pairs.hpp"
#include "pipelines/functions/topological_order.hpp"
#include "pipelines/steps/repeated_eigenvalues.hpp"
#include "pipelines/steps/status.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S, class Algebra>
class TriangularForm {
  using V = Real<S>;
  using C = Complex<V>;

 public:
  LaneStatus<V> status;
  Mask<V> is_real = Mask<V>(true);
  // Where every eigenvalue is read off, U has all the entries of a in another order, or the QR algorithm has dropped
  // some.
  Mask<V> is_exact = Mask<V>(false), only_looks_exact = Mask<V>(false);
  V norm, noise;       // of the matrix, and the most that rounding does to an entry of U
  Vector<V> rounding;  // of each eigenvalue

  // `largest` is a's largest part. Spoils a.
  TriangularForm(Algebra& algebra, Jet<S>& a, const V& largest, Arena& arena)
      : rounding(a.value.n, arena),
        algebra_(algebra),
        n_(a.value.n),
        a_(a),
        t_(n_, n_, arena),
        z_(n_, n_, arena),
        diagonal_(n_, arena),
        rotations_(n_, arena),
        pairs_(n_, arena) {
    const ArenaScope scope(arena);
    clear_padding(t_), clear_padding(z_);
    for (int i = 0; i < n_; ++i) diagonal_[i] = a.value(i, i);
    if (const TopologicalOrder<S> order(a.value, arena); any(order.is_new)) {
      Matrix<S> sorted(n_, n_, arena);
      order.apply(a.value, sorted, t_);
      decompose(sorted, arena);
      order.undo(z_, sorted);
    } else {
      decompose(a.value, arena);
    }
    compare_entries();

    const V unit = unit_scale(max(largest, V(Limits<V>::tiny)));
    Vector<V> row_size(n_, arena);
    norm = row_norm(a.value, row_size.data), noise = norm * noise_share();
    join_split_pairs(a.value, t_, z_, noise);
    find_row_sizes([&](int i, int j) { return a.value(i, j) * unit; }, n_, row_size.data);
    for (int i = 0; i < n_; ++i) row_size[i] = row_size[i] * inverse_binade(unit);
    for (int j = 0; j < n_; ++j) rounding[j] = rounding_of(C(t_(j, j)), z_, j, n_, row_size.data);
  }

  // Where Schur vector j is a coordinate vector, and its eigenvalue the diagonal entry there.
  Mask<V> is_read_off(int j) const {
    V count(0), apart(0);
    for (int i = 0; i < n_; ++i) {
      const Mask<V> lives_here = abs1(z_(i, j)) > V(0);
      count = count + select(lives_here, V(1), V(0)), apart = select(lives_here, abs1(t_(j, j) - diagonal_[i]), apart);
    }
    return (count == V(1)) & (apart == V(0));
  }

  // Calls visit(j, the noise of the rows and columns on which Schur vector j lives, whether eigenvalue j is no more
  // than that).
  template <class Visit>
  void visit_local_noise(Arena& arena, Visit visit) const {
    const ArenaScope scope(arena);
    Vector<V> line_size(n_, arena);
    row_norm(a_.value, line_size.data);
    for (int j = 0; j < n_; ++j)
      for (int i = 0; i < n_; ++i) line_size[j] = line_size[j] + abs1(a_.value(i, j));
    for (int j = 0; j < n_; ++j) {
      V size(0);
      for (int i = 0; i < n_; ++i) size = mul_add(abs2(z_(i, j)), line_size[i], size);
      const V local = min(size * noise_share(), noise);
      visit(j, local, (eigenvalue_size(j) < local) & !is_read_off(j));
    }
  }

  Mask<V> may_be_singular() const {
    Mask<V> found(false);
    for (int j = 0; j < n_; ++j) found = found | (abs1(t_(j, j)) <= noise);
    return found;
  }

  // Whether an eigenvalue below the noise stands well above the rounding of the diagonal entries that it is made of.
  Mask<V> may_have_kept_small_eigenvalue() const {
    Mask<V> found(false);
    for (int j = 0; j < n_; ++j) {
      if (!any(abs1(t_(j, j)) <= noise)) continue;
      V terms(0);
      for (int i = 0; i < n_; ++i) terms = mul_add(abs2(z_(i, j)), abs1(diagonal_[i]), terms);
      found = found | ((abs1(t_(j, j)) <= noise) & (eigenvalue_size(j) > terms * noise_share()));
    }
    return found;
  }

  // Of each entry of U. Call after `enter`.
  BATCHEIG_STAGE void bound_errors(Matrix<V>& bound, Arena& arena) const {
    bound_schur_errors(algebra_, a_.value, t_, z_, bound, arena);
    for (int side = 0; side < 2; ++side, take_adjoint(bound)) {
      for (int m = 0; m < pair_count_; ++m) {
        const int k = pairs_[m];
        const V p = abs(rotations_[k].re), q = abs(rotations_[k].im);
        for (int i = 0; i < n_; ++i) {
          const V first = bound(i, k), second = bound(i, k + 1);
          bound(i, k) = mul_add(q, second, p * first), bound(i, k + 1) = mul_add(q, first, p * second);
        }
      }
    }
  }

  // Fills u with U, and with a's change in the same basis.
  void enter(Jet<C>& u, Arena& arena) {
    if (u.has_change) {
      const ArenaScope scope(arena);
      Matrix<S> product(n_, n_, arena);
      clear_padding(product);
      multiply(algebra_, Update::assign, product, a_.change, z_);
      take_adjoint(z_);
      multiply(algebra_, Update::assign, a_.change, z_, product);
      take_adjoint(z_);
    }
    for (int p = 0; p < u.parts(); ++p)
      for (int j = 0; j < n_; ++j)
        for (int i = 0; i < n_; ++i) u.part(p)(i, j) = C(p ? a_.change(i, j) : t_(i, j));

    for (int k = 0; k + 1 < n_; ++k) {
      const Mask<V> is_pair = real(t_(k + 1, k)) != V(0);
      if (!any(is_pair)) continue;
      const V b = real(t_(k, k + 1)), c = real(t_(k + 1, k)), length = sqrt(abs(b) + abs(c));
      rotations_[k] = select(is_pair, C(sqrt(abs(b)) / length, signed_like(sqrt(abs(c)), b) / length), one<C>());
      pairs_[pair_count_++] = k;
    }
    rotate(u.value, V(1), false);
    if (u.has_change) rotate(u.change, V(1), true);
    for (int m = 0; m < pair_count_; ++m) {
      const int k = pairs_[m];
      const V b = real(t_(k, k + 1)), c = real(t_(k + 1, k));
      const C w(real(t_(k, k)), sqrt(abs(b)) * sqrt(abs(c)));
      const auto put = [&](C& entry, const C& exact) { entry = select(c != V(0), exact, entry); };
      put(u.value(k, k), w), put(u.value(k + 1, k + 1), conj(w)), put(u.value(k, k + 1), C(b + c));
      u.value(k + 1, k) = zero<C>();
      for (int i = k; i < k + 2; ++i) rounding[i] = select(c != V(0), max(rounding[k], rounding[k + 1]), rounding[i]);
    }
  }

  // Returns x, which is triangular unless it `is_full`, in the original basis. Of a real matrix's, only the real part.
  Matrix<S>& leave(Matrix<C>& x, bool is_full) {
    rotate(x, V(-1), is_full);
    for (int j = 0; j < n_; ++j) {
      for (int i = 0; i < n_; ++i) {
        if constexpr (is_complex<S>)
          t_(i, j) = x(i, j);
        else
          t_(i, j) = x(i, j).re;
      }
    }
    multiply(algebra_, Update::assign, a_.value, z_, t_, Form::full, is_full ? Form::filled : Form::hessenberg);
    take_adjoint(z_);
    multiply(algebra_, Update::assign, t_, a_.value, z_);
    return t_;
  }

 private:
  void compare_entries() {
    Mask<V> looks_exact(true);
    for (int j = 0; j < n_ && any(looks_exact); ++j) looks_exact = looks_exact & is_read_off(j);
    V dropped(0);
    for (int j = 0; j < n_ && any(looks_exact); ++j)
      for (int i = 0; i < n_; ++i)
        dropped = dropped + select(abs1(a_.value(i, j)) > V(0), V(1), V(0)) - select(abs1(t_(i, j)) > V(0), V(1), V(0));
    is_exact = looks_exact & (dropped == V(0)), only_looks_exact = looks_exact & !is_exact;
  }

  V eigenvalue_size(int j) const {
    V size = abs1(t_(j, j));
    for (int k = larger(j - 1, 0); k <= j && k + 1 < n_; ++k)  // a real pair's imaginary part
      size = size + sqrt(abs1(t_(k + 1, k))) * sqrt(abs1(t_(k, k + 1)));
    return size;
  }

  V noise_share() const { return V(12 * larger(n_, 4) * Limits<V>::eps); }

  BATCHEIG_STAGE void decompose(Matrix<S>& a, Arena& arena) {
    Mask<V> is_triangular(true);
    for (int j = 0; j < n_ && any(is_triangular); ++j)
      for (int i = j + 1; i < n_; ++i) is_triangular = is_triangular & (abs1(a(i, j)) == V(0));
    for (int j = 0; is_complex<S> && j < n_ && any(is_real); ++j)
      for (int i = 0; i < n_; ++i) is_real = is_real & (imag(a(i, j)) == V(0));
    const auto take = [&](const Mask<V>& chosen, const auto& t, const auto& z) {
      for (int j = 0; j < n_; ++j)
        for (int i = 0; i < n_; ++i)
          t_(i, j) = select(chosen, S(t(i, j)), t_(i, j)), z_(i, j) = select(chosen, S(z(i, j)), z_(i, j));
    };

    if (any((is_complex<S> ? !is_real : is_real) & !is_triangular)) status = algebra_.schur(a, t_, z_, arena);
    if constexpr (is_complex<S>) {
      if (any(is_real & !is_triangular)) {
        Matrix<V> real_a(n_, n_, arena), t(n_, n_, arena), z(n_, n_, arena);
        for (int j = 0; j < n_; ++j)
          for (int i = 0; i < n_; ++i) real_a(i, j) = a(i, j).re;
        status.code = select(is_real, algebra_.schur(real_a, t, z, arena).code, status.code);
        take(is_real, t, z);
      }
    }
    status.code = select(is_triangular, V(0), status.code);
    // A lane that failed goes on with its own entries, and no pairs.
    if (const Mask<V> stays = is_triangular | !status.ok(); any(stays))
      take(
          stays, [&](int i, int j) { return i <= j ? a(i, j) : zero<S>(); },
          [](int i, int j) { return i == j ? one<S>() : zero<S>(); });
  }

  // x ← Gᴴ x G for a `direction` of 1, and G x Gᴴ for -1. A pair's G is [[p, i q], [i q, p]].
  BATCHEIG_STAGE void rotate(Matrix<C>& x, const V& direction, bool is_full) const {
    const auto turn = [](const V& p, const V& q, C& first, C& second) BATCHEIG_INLINE_LAMBDA {
      const C u = first, v = second;
      first = {mul_sub(q, v.im, p * u.re), mul_add(q, v.re, p * u.im)};
      second = {mul_sub(q, u.im, p * v.re), mul_add(q, u.re, p * v.im)};
    };
    for (int j = 0; j < n_; ++j)
      for (int m = 0, k; m < pair_count_ && ((k = pairs_[m]) <= j || is_full); ++m)
        turn(rotations_[k].re, -direction * rotations_[k].im, x(k, j), x(k + 1, j));
    for (int m = 0; m < pair_count_; ++m) {
      const int k = pairs_[m], rows = is_full ? n_ : k + 2;
      const V p = rotations_[k].re, q = direction * rotations_[k].im;
      for (int i = 0; i < rows; ++i) turn(p, q, x(i, k), x(i, k + 1));
    }
  }

  Algebra& algebra_;
  const int n_;
  Jet<S>& a_;
  Matrix<S> t_, z_;
  Vector<S> diagonal_;   // of a
  Vector<C> rotations_;  // p + i q, by the pair's first row
  Vector<int> pairs_;    // the rows at which any lane's pair starts
  int pair_count_ = 0;
};

}  // namespace batcheig::BATCHEIG_TARGET
