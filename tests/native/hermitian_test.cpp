// Each stage of the blocked Hermitian solver, alone. The build defines NUMBER, the type of the matrices.
#include <algorithm>
#include <numeric>

#include "algebras/blocked/divide_and_conquer.hpp"
#include "algebras/blocked/full_basis.hpp"
#include "algebras/blocked/refinement.hpp"
#include "algebras/blocked/sensitivity.hpp"
#include "algebras/blocked/tridiagonal_form.hpp"
#include "pipelines/steps/jacobi.hpp"
#include "stage_fixture.hpp"

namespace batcheig::BATCHEIG_TARGET::dense {

using S = NUMBER;

class Stages : Fixture<S> {
 public:
  void run() {
    Tuning one_stage = shrunk_tuning(), two_stages = one_stage;
    one_stage.cached_triangle_bytes = 1 << 30, one_stage.rows_per_band = 1000, two_stages.cached_triangle_bytes = 0;
    for (int n : {1, 2, 3, 16, 17, 25, 49, 70, 101}) {
      arena_.rewind(0);
      for (const int width : {1, 2, n}) reduction(n, width, one_stage), reduction(n, width, two_stages);
      wide_band(n);
      secular_equation(n);
      divide_and_conquer(n);
      if (n >= 16) graded_divide_and_conquer(n), sensitivity(n), refinement(n);
    }
  }

 private:
  using Values = std::vector<T>;

  Values random_values(int n) {
    Values x(n);
    for (T& each : x) each = real(random());
    return x;
  }

  Matrix<S> random_band(int n, int width) {
    Matrix<S> a = random_matrix(n);
    for (int j = 0; j < n; ++j) {
      a(j, j) = S(real(a(j, j)));
      for (int i = j + 1; i < n; ++i) a(i, j) = i - j > width ? zero<S>() : a(i, j), a(j, i) = conj(a(i, j));
    }
    return a;
  }

  static Plain tridiagonal(int n, const T* d, const T* e) {
    return Plain::of(n, [&](int i, int j) {
      return double(i == j ? d[i] : std::abs(i - j) == 1 ? e[std::min(i, j)] : 0);
    });
  }
  static Plain diagonal(const Values& w) { return tridiagonal(int(w.size()), w.data(), Values(w.size()).data()); }

  // A = Q T Qᴴ, with Q from the product with the identity. The work items go last first.
  void reduction(int n, int width, const Tuning& tuning) {
    Team team{1 << 30};
    const Crew crew{&team, tuning};
    Matrix<S> a = random_band(n, width), q(n, n, arena_);
    const Plain before = Plain::of(n, a);
    Values position(n);
    std::iota(position.begin(), position.end(), 0);
    CHECK(with_tridiagonal_form(a, n, false, crew, arena_, [&](TridiagonalForm<S>& form) {
      const bool needs_none = width == 1 || n <= 2;
      CHECK(needs_none ? form.phases != nullptr : bool(form.one_stage) == bool(tuning.cached_triangle_bytes));
      set_identity(form.y);
      CHECK(form.restore(position.data(), n, q, crew, arena_));
      check_similar(before, tridiagonal(n, form.d, form.e), Plain::of(n, q));
      return true;
    }));
  }

  // It keeps no Q, so the traces of the powers stand in for the spectrum.
  void wide_band(int n) {
    const Matrix<S> a = random_band(n, Chase<S, 2>::width);
    Chase<S, 2> band(n, false, arena_);
    Values d(n), e(n);
    band.copy(a);
    band.reduce(d.data(), e.data(), crew_);
    const Plain before = Plain::of(n, a), after = tridiagonal(n, d.data(), e.data());
    Plain x = before, y = after;
    for (int power = 1; power <= 4; ++power, x = x * before, y = y * after) {
      Wide difference = 0;
      for (int i = 0; i < n; ++i) difference += x(i, i) - y(i, i);
      CHECK(std::abs(difference) <= 8 * power * n * eps * x.norm());
    }
  }

  // Half of the poles are in a cluster, as tight as deflation allows.
  void secular_equation(int n) {
    Values poles(n), z = random_values(n), roots(n);
    SecularEquation<T> equation(n, 1, arena_);
    for (int i = 0; i < n; ++i) {
      poles[i] = T(2 * i < n ? -1 + 8 * eps * i : double(i) / n);
      equation.add(poles[i], z[i] = signed_like(abs(z[i]) + T(0.01), z[i]) / sqrt(T(n)));
    }
    CHECK(equation.solve(1, crew_));
    equation.fit_z_to_roots(crew_);
    Plain vectors{n};
    for (int j = 0; j < n; ++j) {
      roots[j] = equation.root(j);
      CHECK(poles[j] <= roots[j] && (j + 1 == n || roots[j] <= poles[j + 1]));
      const auto scale = equation.eigenvectors(j, [&](int i, const auto& row) { vectors(i, j) = lane(row, 0); });
      for (int i = 0; i < n; ++i) vectors(i, j) *= lane(scale, 0);
    }
    CHECK(equation.stayed_in_range(crew_));
    check_similar(Plain::of(n, [&](int i, int j) { return double(z[i]) * z[j] + (i == j) * poles[i]; }),
                  diagonal(roots), vectors);
  }

  // The ascending eigenvalues. `vectors` is null for those alone.
  Values divide(Values d, Values e, T* size, Plain* vectors) {
    const int n = int(d.size());
    const Crew crew{nullptr, shrunk_tuning()};
    Task task{};
    task.n = task.count = n, task.right_vectors = vectors != nullptr;
    Values w(n), position(n);
    Matrix<T> y(n, n, arena_);
    const auto solve = [&](auto basis) {
      return DivideAndConquer(n, d.data(), e.data(), size, basis).solve(task, w.data(), position.data(), crew, arena_);
    };
    T* const spare = take<T>(arena_, FullBasis<T>::spare_entries(n, n, crew.tuning));
    CHECK(vectors ? solve(FullBasis<T>(y, spare, crew)) : solve(EdgeBasis<T>(n, arena_)));
    CHECK(std::is_sorted(w.begin(), w.end()));
    if (vectors) *vectors = Plain::of(n, [&](int i, int j) { return double(y(i, int(position[j]))); });
    return w;
  }

  // Equal leaves make nearly all poles deflate in pairs.
  void divide_and_conquer(int n) {
    for (const bool has_equal_leaves : {false, true}) {
      Values d = random_values(n), e = random_values(n);
      for (int i = leaf_size; has_equal_leaves && i < n; ++i) d[i] = d[i - leaf_size], e[i] = e[i - leaf_size];
      const Plain t = tridiagonal(n, d.data(), e.data());
      Plain vectors{n};
      const Values w = divide(d, e, nullptr, &vectors);
      check_similar(t, diagonal(w), vectors);
      CHECK(diagonal(w).distance(diagonal(divide(d, e, nullptr, nullptr))) <= 4 * n * eps * t.norm());
    }
  }

  // A definite matrix whose rows fall by 2^50. The product of its pivots is that of its eigenvalues.
  void graded_divide_and_conquer(int n) {
    Values d(n), e(n);
    for (int i = 0; i < n; ++i) d[i] = T(std::exp2(36 - 50.0 * i / n));
    double pivot = d[0], logarithm = std::log(pivot);
    for (int i = 1; i < n; ++i) {
      e[i - 1] = T(0.4) * sqrt(d[i - 1] * d[i]);
      logarithm += std::log(pivot = d[i] - double(e[i - 1]) * e[i - 1] / pivot);
    }
    Values size = d;
    for (const T w : divide(d, e, size.data(), nullptr)) logarithm -= std::log(double(w));
    CHECK(std::abs(logarithm) <= 100 * n * eps);
  }

  // Of a diagonal matrix, in which one small entry has the errors of a large row.
  void sensitivity(int n) {
    Values d(n), e(n);
    std::vector<Suspect<T>> suspects;
    for (int i = 0; i < n; ++i)
      d[i] = T(std::exp2(-i / 4.0)), suspects.push_back({n - 1 - i, d[i] * T(1 + 4096 * eps)});
    Values size = d;
    CHECK(first_sensitive(n, d.data(), e.data(), size.data(), suspects.data(), n) == n);
    size[n - 3] *= 256;
    CHECK(first_sensitive(n, d.data(), e.data(), size.data(), suspects.data(), n) == n - 3);
  }

  Values jacobi(Matrix<S>& a, Matrix<S>& z) {
    Task task{};
    task.n = task.count = a.n, task.right_vectors = true, task.order = BATCHEIG_LARGEST_FIRST;
    Vector<T> w(a.n, arena_);
    CHECK(jacobi_eigenpairs(task, a, w, z, arena_));
    return {w.data, w.data + a.n};
  }

  // From the pairs of a matrix that is off by a rounding error of its large rows, which erases the small ones.
  void refinement(int n) {
    const int known = n / 2;
    Values size(n);
    for (int i = 0; i < n; ++i) size[i] = T(i < known ? 1 : i < n - 3 ? eps : eps * eps * eps);
    Matrix<S> a = random_band(n, n), copy(n, n, arena_), off = random_band(n, n), z(n, n, arena_);
    for (int j = 0; j < n; ++j) {
      for (int i = 0; i < n; ++i) {
        copy(i, j) = a(i, j) = (i == j ? one<S>() : a(i, j) * T(0.1 / std::sqrt(n))) * sqrt(size[i]) * sqrt(size[j]);
        off(i, j) = a(i, j) + off(i, j) * T(eps / std::sqrt(n));
      }
    }
    const Values exact = jacobi(copy, z);
    Values w = jacobi(off, z);
    CHECK(!(abs(w[n - 1] / exact[n - 1] - 1) < 1));
    const Panel<S> vectors = Panel<S>::zeros(n, n, arena_);
    fill(vectors, n, z, crew_);
    CHECK(Refinement<S>(a, size.data(), 128, w.data(), vectors, crew_, arena_)
              .run(known, [&](auto& b, auto& values, auto& y) {
                const Values found = jacobi(b, y);
                std::copy(found.begin(), found.end(), values.data);
                return true;
              }));
    for (int j = 0; j < n; ++j) CHECK(abs(w[j] / exact[j] - 1) <= 512 * eps);
    check_similar(Plain::of(n, a), diagonal(w), Plain::of(n, vectors));
  }
};

}  // namespace batcheig::BATCHEIG_TARGET::dense

int main() { batcheig::BATCHEIG_TARGET::dense::Stages().run(); }
