// The Algebra of pipelines/general.hpp on LAPACK's xGEEVX, which unlike xGEEV tells how it balanced.
#pragma once

#include "algebras/lanes/general.hpp"
#include "algebras/lapack/reorder.hpp"
#include "algebras/lapack/vectors.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
struct Widened {
  using Type = double;
};
template <class T>
struct Widened<Complex<T>> {
  using Type = Complex<double>;
};

template <class S>
class GeneralLapack : public LapackReordering<S> {
 public:
  using T = Real<S>;
  static constexpr bool repairs = true, persists = true;

  Outcome<T> eigenpairs(const Task& task, Matrix<S>& a, bool may_scale, Eigensystem<T, int>& system,
                        Arena& arena) const {
    const int n = a.n;
    const bool vectors = task.left_vectors || task.right_vectors;
    if (!vectors && sizeof(T) == 8) return by_driver(task, a, may_scale, system, arena);
    Matrix<S> copy(n, n, arena);
    __builtin_memcpy(copy.data, a.data, a.stride * n * sizeof(S));
    const Driven driven = by_driver(task, a, may_scale, system, arena);
    Outcome<T> outcome = driven;
    // xGEBAL stops when a factor reaches 2^102, or an entry beside an isolated eigenvalue, which starts at about 2^36.
    if constexpr (sizeof(T) == 4)
      if (outcome.spread >= T(driven.has_isolated ? 0x1p64 : 0x1p100)) return in_double(task, copy, system, arena);
    if (!outcome.converged || !vectors) return outcome;

    T largest;
    screen<Part::whole>(copy, largest);
    if (has_faint_entry(copy, largest * Limits<T>::eps)) outcome.spread = Limits<T>::huge;  // so that it is checked
    Vector<T> row_size(n, arena);
    find_row_sizes(copy, n, row_size.data);
    bool crowded = false;
    for (int left = !task.right_vectors; left <= int(task.left_vectors); ++left) {
      Matrix<Complex<T>>& x = left ? system.left : system.right;
      if (restart_broken_vectors(x)) outcome.spread = Limits<T>::huge;
      crowded = crowded || has_crowded_vectors(system.w.data, x, row_size.data);
    }
    if (!crowded) return outcome;

    // The driver keeps its Schur vectors to itself, so our back-substitution needs a solve of its own.
    Eigensystem<T, int> again(task, n, arena);
    const auto triangularize = [&](Matrix<S>* z) {
      const bool converged = schur(copy, *z, arena);
      for (int k = 0; k + 1 < n; ++k)
        if (abs1(copy(k + 1, k)) <= Limits<T>::sqrt_tiny) copy(k + 1, k) = zero<S>();
      return converged;
    };
    if (!GeneralLanes<S, int>::eigenpairs_by(task, copy, may_scale, again, arena, triangularize).converged)
      return outcome;
    system = again;
    return {true, Limits<T>::huge};
  }

  bool schur(Matrix<S>& a, Matrix<S>& z, Arena& arena) const {
    Vector<S> w(2 * a.n, arena);
    Vector<T> reals(a.n, arena);
    Int unused = 0;
    const bool converged = with_workspace<S>(arena, [&](S* work, Int size) {
      const auto gees = [&](auto... rest) {
        return gees_.succeeds('V', 'N', &unused, a.n, a.data, a.stride, &unused, w.data, rest..., &unused);
      };
      if constexpr (is_complex<S>)
        return gees(z.data, z.stride, work, size, reals.data);
      else
        return gees(w.data + a.n, z.data, z.stride, work, size);
    });
    return converged && has_finite_columns(z, z.n) && (!is_complex<S> || restore_unit_columns(a, z));
  }

  template <class Visit>
  void for_each_product(const Matrix<S>& a, const Matrix<Complex<T>>& x, Arena& arena, Visit visit) const {
    // A real matrix multiplies the real and the imaginary parts as columns of their own.
    constexpr int panel = 128, parts = is_complex<S> ? 1 : 2;
    const int n = a.n, columns = parts * (n < panel ? n : panel);
    Matrix<S> factors(n, columns, arena), products(n, columns, arena);
    Vector<Complex<T>> product(n, arena);
    for (int first = 0; first < n; first += panel) {
      const int count = n - first < panel ? n - first : panel;
      for (int j = 0; j < count; ++j) {
        for (int i = 0; i < n; ++i) {
          if constexpr (is_complex<S>)
            factors(i, j) = x(i, first + j);
          else
            factors(i, j) = x(i, first + j).re, factors(i, count + j) = x(i, first + j).im;
        }
      }
      gemm_('N', 'N', n, parts * count, n, one<S>(), a.data, a.stride, factors.data, factors.stride, zero<S>(),
            products.data, products.stride);
      for (int j = 0; j < count; ++j) {
        for (int i = 0; i < n; ++i)
          product[i] = {real(products(i, j)), is_complex<S> ? imag(products(i, j)) : real(products(i, count + j))};
        visit(first + j, product.data);
      }
    }
  }

  void hessenberg(Matrix<S>& a, Matrix<S>& q, Arena& arena) const {
    const int n = a.n;
    Vector<S> tau(n, arena);
    const auto run = [&](const Routine<S>& routine, Matrix<S>& x) {
      with_workspace<S>(
          arena, [&](S* work, Int size) { return routine.succeeds(n, 1, n, x.data, x.stride, tau.data, work, size); });
    };
    run(gehrd_, a);
    for (int j = 0; j < n; ++j) {
      for (int i = 0; i < n; ++i) q(i, j) = a(i, j);
      for (int i = j + 2; i < n; ++i) a(i, j) = zero<S>();
    }
    run(orghr_, q);
  }

 private:
  struct Driven : Outcome<T> {
    bool has_isolated;
  };

  Driven by_driver(const Task& task, Matrix<S>& a, bool may_scale, Eigensystem<T, int>& system, Arena& arena) const {
    const int n = a.n;
    LapackVectors<S> left(task.left_vectors, system.left, arena), right(task.right_vectors, system.right, arena);
    Vector<T> scale(n, arena), unused(n, arena), reals(2 * n, arena);
    Int low = 0, high = 0, unused_integer = 0;
    T norm;
    const auto geevx = [&](auto* last_workspace, auto*... values) {
      return with_workspace<S>(arena, [&](S* work, Int size) {
        return geevx_.succeeds(may_scale ? 'B' : 'P', left.job, right.job, 'N', n, a.data, a.stride, values...,
                               left.matrix.data, left.matrix.stride, right.matrix.data, right.matrix.stride, &low,
                               &high, scale.data, &norm, unused.data, unused.data, work, size, last_workspace);
      });
    };
    if constexpr (is_complex<S>) {
      if (!geevx(reals.data, system.w.data)) return {{false, 1}, false};
    } else {
      if (!geevx(&unused_integer, reals.data, reals.data + n)) return {{false, 1}, false};
      for (int j = 0; j < n; ++j) system.w[j] = {reals[j], reals[n + j]};
    }
    left.unpack(system.w.data);
    right.unpack(system.w.data);

    T largest = 1, smallest = 1;
    for (int i = int(low) - 1; i < high; ++i) {
      largest = max(largest, scale[i]);
      smallest = min(smallest, scale[i]);
    }
    return {{true, may_scale ? largest / smallest : 1}, low > 1 || high < n};
  }

  // For a matrix that balancing cannot even out within the range of single precision.
  static Outcome<T> in_double(const Task& task, const Matrix<S>& a, Eigensystem<T, int>& system, Arena& arena) {
    using Wide = typename Widened<S>::Type;
    const int n = a.n;
    Matrix<Wide> wide(n, n, arena);
    for (int j = 0; j < n; ++j)
      for (int i = 0; i < n; ++i)
        for (int part = 0; part <= is_complex<S>; ++part)
          number(wide(i, j), part) = part ? imag(a(i, j)) : real(a(i, j));
    Eigensystem<double, int> solved(task, n, arena);
    if (!GeneralLapack<Wide>().eigenpairs(task, wide, true, solved, arena).converged) return {false, 1};
    const auto narrow = [](const Complex<double>& x) { return Complex<T>(T(x.re), T(x.im)); };
    Task in_single{};
    in_single.single_output = true;
    for (int j = 0; j < n; ++j) {
      system.w[j] = narrow(is_complex<S> ? solved.w[j] : keep_pair(in_single, solved.w[j], solved.w[j]));
      for (int left = !task.right_vectors; left <= int(task.left_vectors); ++left) {
        Complex<double>* const x = &(left ? solved.left : solved.right)(0, j);
        scale_to_unit(n, x);
        for (int i = 0; i < n; ++i) (left ? system.left : system.right)(i, j) = narrow(x[i]);
      }
    }
    return {true, Limits<T>::huge};
  }

  // Whether the unit vectors of a repeated eigenvalue may be nearly dependent, by Gershgorin's bound on their overlaps.
  static bool has_crowded_vectors(const Complex<T>* w, const Matrix<Complex<T>>& x, const T* row_size) {
    for (int j = 0; j < x.n; ++j) {
      const T width = tie_width(x.n, rounding_of(w[j], x, j, x.n, row_size));
      T overlaps = 0;
      for (int k = 0; k < x.n; ++k)
        if (k != j && abs1(w[k] - w[j]) <= width &&
            (overlaps += sqrt(abs2(inner_product(x.n, &x(0, k), &x(0, j))))) > T(0.95))
          return true;
    }
    return false;
  }

  // The complex xLAHQR takes the phase of a subnormal subdiagonal entry as x / |x|, whose modulus is not 1, and
  // multiplies a column of z and the row and column of t by it. Undoes that, and returns whether z is then unitary.
  static bool restore_unit_columns(Matrix<S>& t, Matrix<S>& z) {
    const int n = t.n;
    const T tolerance = 4 * T(n + 2) * Limits<T>::eps;
    const auto overlap = [&](int j, int k) { return inner_product(n, &z(0, j), &z(0, k)); };
    for (int j = 0; j < n; ++j) {
      const T shrink = 1 / sqrt(real(overlap(j, j)));
      if (abs(shrink - 1) <= tolerance) continue;
      for (int i = 0; i < n; ++i) {
        z(i, j) = z(i, j) * shrink;
        if (i < j) t(i, j) = t(i, j) * shrink;
        if (i > j) t(j, i) = t(j, i) * shrink;
      }
      for (int k = 0; k < n; ++k)
        if (k != j && !(abs2(overlap(j, k)) <= tolerance * tolerance)) return false;
    }
    return true;
  }

  Routine<S> geevx_{"geevx"}, gees_{"gees"}, gehrd_{"gehrd"}, orghr_{"orghr", "unghr"}, gemm_{"gemm"};
};

}  // namespace batcheig::BATCHEIG_TARGET
