// Each stage of the blocked singular value solver, alone. The build defines NUMBER, the type of the matrices.
#include <numeric>

#include "algebras/blocked/singular/divide_and_conquer.hpp"
#include "algebras/blocked/singular/qr.hpp"
#include "algebras/blocked/singular/reduction.hpp"
#include "stage_fixture.hpp"

namespace batcheig::BATCHEIG_TARGET::dense {

using S = NUMBER;

class Stages : Fixture<S> {
 public:
  void run() {
    for (int n : {1, 2, 3, 16, 17, 32, 49, 70, 101}) {
      arena_.rewind(0);
      for (const int rows : {n, n + 9}) {
        qr(rows, n);
        for (const T size : {T(0x1p20), Limits<T>::sqrt_tiny * Limits<T>::eps}) reduction(rows, n, size);
      }
      for (const Entries entries : {scattered, clustered, with_zeros}) divide_and_conquer(n, entries);
    }
  }

 private:
  using Values = std::vector<T>;
  enum Entries { scattered, clustered, with_zeros };

  // The work items go last first.
  Team team_{1 << 30};
  const Crew team_crew_{&team_, shrunk_tuning()};

  // Square, with zeros after the first n columns.
  Panel<S> random_panel(int rows, int n, T size) {
    const Panel<S> a = Panel<S>::square(rows, arena_);
    for (int j = 0; j < n; ++j)
      for (int i = 0; i < rows; ++i) a.set(i, j, random() * size);
    return a;
  }

  static Plain bidiagonal(int rows, const Values& d, const Values& e) {
    return Plain::of(rows, [&](int i, int j) {
      return j >= int(d.size()) ? 0.0 : i == j ? d[i] : i + 1 == j ? e[i] : 0;
    });
  }

  static void check_unitary(const Plain& q) {
    CHECK((q.adjoint() * q).distance(Plain::identity(q.n)) <= 8 * q.n * eps);
  }
  static void check_close(const Plain& x, const Plain& a, double size = 1) {
    const auto scaled = [&](const Plain& m) { return Plain::of(m.n, [&](int i, int j) { return m(i, j) / size; }); };
    CHECK(scaled(x).distance(scaled(a)) <= 4 * (a.n + 4) * eps * scaled(a).norm());
  }

  void qr(int rows, int n) {
    const Panel<S> a = random_panel(rows, n, 1);
    const Plain before = Plain::of(rows, a);
    const TallQr<S> factors(a, rows, n, team_crew_, arena_);
    Matrix<S> r(n, n, arena_), q(rows, rows, arena_);
    CHECK(factors.factor(r, true, arena_));
    set_identity(q);
    factors.multiply(q, rows, arena_);
    const Plain triangle = Plain::of(rows, [&](int i, int j) { return i < n && j < n ? r(i, j) : zero<S>(); });
    CHECK(triangle.is_zero_below(0));
    check_unitary(Plain::of(rows, q)), check_close(Plain::of(rows, q) * triangle, before);
  }

  // Padded with the identity to so many rows.
  Plain product_of(Reflectors<S>& reflectors, int n, int rows) {
    Matrix<T> identity(n, n, arena_);
    Matrix<S> q(n, n, arena_);
    Values position(n);
    std::iota(position.begin(), position.end(), 0);
    std::fill_n(identity.data, identity.stride * n, 0), set_identity(identity);
    reflectors.find_overlaps(crew_), transform_back(reflectors, identity, position.data(), n, q, crew_, arena_);
    return Plain::of(rows, [&](int i, int j) { return i < n && j < n ? wide(q(i, j)) : double(i == j); });
  }

  // A = Q B Pᵀ. Entries of a small `size` take the ways round underflow.
  void reduction(int rows, int n, T size) {
    const Panel<S> a = random_panel(rows, n, size);
    const Plain before = Plain::of(rows, a);
    Reflectors<S> left(rows, 0, n, arena_), right(n, 1, n - 1, arena_);
    Values d(n), e(n);
    CHECK(BidiagonalReduction<S>(a, rows, n, team_crew_, arena_).run(d.data(), e.data(), &left, &right));
    const Plain q = product_of(left, rows, rows), p = product_of(right, n, rows);
    check_unitary(q), check_unitary(p);
    check_close(q * bidiagonal(rows, d, e) * Plain::of(rows, [&](int i, int j) { return p(j, i); }), before, size);
  }

  void divide_and_conquer(int n, Entries entries) {
    Values d(n), e(n), s(n), alone(n), position(n);
    for (int i = 0; i < n; ++i) {
      d[i] = entries == clustered ? 1 : entries == with_zeros && i % 5 == 0 ? 0 : real(random());
      e[i] = real(random()) * T(entries == clustered ? 30 * eps : entries != with_zeros || i % 31);
    }
    EdgeBasis<T> edges(n, arena_);
    CHECK((BidiagonalDivideAndConquer<T, EdgeBasis<T>>(n, d.data(), e.data(), nullptr, edges)
               .solve(0, alone.data(), position.data(), team_crew_, arena_)));
    Matrix<T> u(n, n, arena_), v(n, n, arena_);
    T* const spare = take<T>(arena_, FullBasis<T>::spare_entries(n, n, team_crew_.tuning));
    FullBasis<T> left(u, spare, team_crew_), right(v, spare, team_crew_);
    CHECK(BidiagonalDivideAndConquer(n, d.data(), e.data(), &left, right)
              .solve(n, s.data(), position.data(), team_crew_, arena_));
    for (int j = 0; j < n; ++j) CHECK(s[j] >= (j + 1 < n ? s[j + 1] : 0) && abs(s[j] - alone[j]) <= 4 * n * eps * s[0]);
    const auto sorted = [&](Matrix<T>& x) {
      return Plain::of(n, [&](int i, int j) { return x(i, int(position[j])); });
    };
    check_unitary(sorted(u)), check_unitary(sorted(v));
    check_close(sorted(u) * bidiagonal(n, s, Values(n)) * sorted(v).adjoint(), bidiagonal(n, d, e));
  }
};

}  // namespace batcheig::BATCHEIG_TARGET::dense

int main() { batcheig::BATCHEIG_TARGET::dense::Stages().run(); }
