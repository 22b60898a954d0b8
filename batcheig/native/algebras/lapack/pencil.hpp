// The Algebra of pipelines/pencil.hpp on LAPACK's xGGEV.
//
// Where products of entries underflow, xGGEV can stall, or return vectors that do not fit. So the vectors of a pencil
// with faint entries are checked. A pencil that fails is solved again without those entries, and then in a basis in
// which it has no structure.
#pragma once

#include "algebras/lapack/general.hpp"
#include "pipelines/pencil.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
class PencilLapack {
 public:
  using T = Real<S>;
  using C = Complex<T>;

  bool eigenpairs(const Task& task, Matrix<S>& a, Matrix<S>& b, Eigensystem<T, int>& system, C* alpha, C* beta,
                  Arena& arena) const {
    const int n = a.n;
    const UnitCopy unit_a(a, arena), unit_b(b, arena);
    const auto fit = [&](bool left) {
      if (!unit_a.has_faint_entry && !unit_b.has_faint_entry)
        return !restart_broken_vectors(left ? system.left : system.right);
      return vectors_fit(unit_a, unit_b, left, system, alpha, beta, a, b, arena);
    };
    for (int attempt = 0; attempt < 3; ++attempt) {
      const ArenaScope scope(arena);
      if (attempt > 0) unit_a.copy_without_faint_entries(a), unit_b.copy_without_faint_entries(b);
      if (attempt == 2) mix_both_sides(a), mix_both_sides(b);
      if (!by_driver(task, a, b, system, alpha, beta, arena)) continue;
      for (int j = 0; attempt > 0 && j < n; ++j) {
        alpha[j] = alpha[j] * unit_a.unscale, beta[j] = beta[j] * unit_b.unscale;
        if (attempt == 2 && task.left_vectors) mix(n, &system.left(0, j), 1);
        if (attempt == 2 && task.right_vectors) mix(n, &system.right(0, j), 1);
      }
      if ((!task.right_vectors || fit(false)) && (!task.left_vectors || fit(true))) return true;
    }
    return false;
  }

 private:
  struct UnitCopy {
    Matrix<S> x;
    T unscale, norm = 0;
    bool has_faint_entry = false;

    UnitCopy(Matrix<S>& original, Arena& arena) : x(original.n, original.n, arena) {
      T largest;
      screen<Part::whole>(original, largest);
      const T scale = unit_scale(max(largest, Limits<T>::tiny));
      unscale = inverse_binade(scale);
      for (int j = 0; j < x.n; ++j) {
        T sum = 0;
        for (int i = 0; i < x.n; ++i) {
          sum += abs1(x(i, j) = original(i, j) * scale);
          has_faint_entry |= abs1(original(i, j)) > 0 && abs1(x(i, j)) < Limits<T>::eps;
        }
        norm = max(norm, sum);
      }
    }

    void copy_without_faint_entries(Matrix<S>& to) const {
      for (int j = 0; j < x.n; ++j)
        for (int i = 0; i < x.n; ++i) to(i, j) = abs1(x(i, j)) < Limits<T>::eps ? zero<S>() : x(i, j);
    }
  };

  // Multiplies a line by a fixed Householder reflector that has no zeros.
  template <class X>
  static void mix(int n, X* x, long long step) {
    const auto v = [&](int i) { return sqrt(T(n + i)); };
    X sum = zero<X>();
    for (int i = 0; i < n; ++i) sum = sum + x[i * step] * v(i);
    for (int i = 0; i < n; ++i) x[i * step] = x[i * step] - sum * (4 * v(i) / (T(n) * (3 * n - 1)));
  }

  static void mix_both_sides(Matrix<S>& x) {
    for (int k = 0; k < x.n; ++k) mix(x.n, &x(0, k), 1);
    for (int k = 0; k < x.n; ++k) mix(x.n, &x(k, 0), x.stride);
  }

  // Whether beta A v = alpha B v for each vector of one side, within half of the promised error.
  static bool vectors_fit(const UnitCopy& a, const UnitCopy& b, bool left, Eigensystem<T, int>& system, const C* alpha,
                          const C* beta, Matrix<S>& a_work, Matrix<S>& b_work, Arena& arena) {
    const Matrix<C>& v = left ? system.left : system.right;
    const int n = v.n;
    const ArenaScope scope(arena);
    Matrix<C> av(n, n, arena);
    Scaled<S, int>(a.x, 0, left).copy_to(a_work), Scaled<S, int>(b.x, 0, left).copy_to(b_work);
    const GeneralLapack<S> products;
    products.for_each_product(a_work, v, arena,
                              [&](int j, const C* x) { __builtin_memcpy(&av(0, j), x, n * sizeof(C)); });
    bool fits = true;
    products.for_each_product(b_work, v, arena, [&](int j, const C* bv) {
      // The pair for the unit copies, at a scale at which the larger is about 1.
      const T above = exponent_of(abs1(alpha[j])) - exponent_of(a.unscale);
      const T below = exponent_of(abs1(beta[j])) - exponent_of(b.unscale);
      const T top = abs1(alpha[j]) == 0 ? below : abs1(beta[j]) == 0 ? above : max(above, below);
      const auto relative = [&](const C& x, T exponent) {
        return x * unit_scale(abs1(x)) * power_of_two(clamp_exponent(min(exponent - top, T(0))));
      };
      const C p = relative(left ? conj(alpha[j]) : alpha[j], above), q = relative(beta[j], below);
      T residual = 0, length = 0;
      for (int i = 0; i < n; ++i) residual += abs1(q * av(i, j) - p * bv[i]), length += abs1(v(i, j));
      const T size = (abs1(q) * a.norm + abs1(p) * b.norm) * length;
      fits &= length > 0 && residual <= T(n > 4 ? n : 4) * 8 * Limits<T>::eps * size;
    });
    return fits;
  }

  bool by_driver(const Task& task, Matrix<S>& a, Matrix<S>& b, Eigensystem<T, int>& system, C* alpha, C* beta,
                 Arena& arena) const {
    const int n = a.n;
    LapackVectors<S> left(task.left_vectors, system.left, arena), right(task.right_vectors, system.right, arena);
    Vector<T> reals(8 * n, arena);
    const bool converged = with_workspace<S>(arena, [&](S* work, Int size) {
      const auto ggev = [&](auto... rest) {
        return ggev_.succeeds(left.job, right.job, n, a.data, a.stride, b.data, b.stride, rest...);
      };
      Matrix<S>&l = left.matrix, &r = right.matrix;
      if constexpr (is_complex<S>)
        return ggev(alpha, beta, l.data, l.stride, r.data, r.stride, work, size, reals.data);
      else
        return ggev(reals.data, reals.data + n, reals.data + 2 * n, l.data, l.stride, r.data, r.stride, work, size);
    });
    if (!converged) return false;
    if constexpr (!is_complex<S>) {
      for (int j = 0; j < n; ++j) {
        // The two ratios of a pair are conjugates only within rounding, so one serves for both.
        const bool second = j > 0 && alpha[j - 1].im > 0;
        alpha[j] = second ? conj(alpha[j - 1]) : C(reals[j], reals[n + j]);
        beta[j] = second ? beta[j - 1] : C(reals[2 * n + j]);
      }
    }
    left.unpack(alpha);
    right.unpack(alpha);
    return true;
  }

  Routine<S> ggev_{"ggev"};
};

}  // namespace batcheig::BATCHEIG_TARGET
