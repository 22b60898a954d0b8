// The inverse iteration of pipelines/steps/vector_repair.hpp for many vectors of one large matrix: a batch goes to the
// basis of the Hessenberg form and back by matrix products, and each lane solves with a shift of its own. Rotations
// make H - w triangular from its last column on, so each column is used as it appears, and none is stored (Henry,
// 1994).
#pragma once

#include "algebras/blocked/general/vectors.hpp"
#include "pipelines/steps/phase.hpp"
#include "pipelines/steps/two_by_two.hpp"

namespace batcheig::BATCHEIG_TARGET::dense {

// Complex vectors, and their products with a matrix. To a real matrix the parts of a vector are two columns.
template <class S>
class VectorBatch {
  using C = Complex<Real<S>>;

 public:
  static constexpr int columns_a_vector = 2 / part_count<S>;
  const int capacity;
  const Panel<C> factors, products;

  VectorBatch(int n, const Crew& crew, Arena& arena)
      : capacity(smaller(n, 32)),  // more would take the workspace past six matrices at n = 1000
        factors(Panel<C>::uninitialised(n, capacity, arena)),
        products(Panel<C>::uninitialised(n, capacity, arena)),
        n_(n),
        crew_(crew),
        multiply_(n, crew, arena) {}

  void put(int j, const C* x) const {
    for (int i = 0; i < n_; ++i) factors.set(i, j, x[i]);
  }
  void get_product(int j, C* x) const {
    for (int i = 0; i < n_; ++i) x[i] = products(i, j);
  }
  void multiply(Panel<S> a, int count) const {
    multiply_(Update::assign, as_columns(products), a, as_columns(factors), n_, count * columns_a_vector, n_);
  }
  // By aᴴ, as (xᴴ a)ᴴ.
  void multiply_by_adjoint(Panel<S> a, int count, Arena& arena) const {
    const ArenaScope scope(arena);
    const int rows = count * columns_a_vector;
    const Panel<S> before = Panel<S>::zeros(rows, n_, arena), after = Panel<S>::zeros(rows, n_, arena);
    copy_adjoint(as_columns(factors), before, n_, rows);
    Multiplier<S>(rows, crew_, arena)(Update::assign, after, before, a, rows, n_, n_);
    copy_adjoint(after, as_columns(products), rows, n_);
  }

 private:
  static Panel<S> as_columns(Panel<C> x) { return {x.data, x.plane}; }

  const int n_;
  const Crew& crew_;
  const Multiplier<S> multiply_;
};

// y becomes a multiple of (H - w)⁻¹ y, of about 1. A pivot that vanishes becomes a rounding error.
template <class S, class V>
BATCHEIG_STAGE void solve_shifted(Panel<S> h, int n, const Complex<V> w, Complex<V>* y, Arena& arena) {
  using C = Complex<V>;
  const V eps(Limits<V>::eps);
  C* const last = take<C>(arena, n);  // the last column that is not yet triangular
  Givens<V>* const rotations = take<Givens<V>>(arena, n);
  const auto divide_by_pivot = [&](int k) {
    y[k] = y[k] * reciprocal(select(abs1(last[k]) < eps, C(eps), last[k]));
    if (const Mask<V> large = abs1(y[k]) * eps > V(1); any(large)) scale_to_unit(n, y, large);
    return y[k];
  };
  for (int i = 0; i < n; ++i) last[i] = C(broadcast(h(i, n - 1)));
  last[n - 1] = last[n - 1] - w;
  for (int k = n - 1; k > 0; --k) {
    C subdiagonal(broadcast(h(k, k - 1)));
    const Givens<V> rotation = rotations[k] = Givens<V>(last[k], subdiagonal, Mask<V>(true));
    rotation.rotate(last[k], subdiagonal);
    const C solved = divide_by_pivot(k);
    const auto eliminate = [&](int i, C before) BATCHEIG_INLINE_LAMBDA {
      C done = last[i];
      rotation.rotate(done, before);
      y[i] = mul_sub(done, solved, y[i]);
      last[i] = before;
    };
    for (int i = 0; i < k - 1; ++i) eliminate(i, C(broadcast(h(i, k - 1))));
    eliminate(k - 1, C(broadcast(h(k - 1, k - 1))) - w);
  }
  divide_by_pivot(0);
  for (int k = 1; k < n; ++k) Givens<V>(rotations[k].c, -conj(rotations[k].s)).rotate(y[k], y[k - 1]);
  scale_to_unit(n, y);
}

// For each `wanted` column of x, solves with (A - w)ᴴ and then with A - w, where A = Z H Zᴴ has entries of about 1.
template <class S, class C>
BATCHEIG_STAGE void improve_vectors(const Similarity<S>& form, const C* w, const bool* wanted, Matrix<C>& x,
                                    const Crew& crew, Arena& arena) {
  using Y = Segment<C>;
  constexpr int lanes = segment_length<S>;
  const ArenaScope scope(arena);
  const int n = form.n;
  const VectorBatch<S> batch(n, crew, arena);
  int* const columns = take<int>(arena, batch.capacity);
  for (int next = 0, count; !crew.interrupted();) {
    for (count = 0; next < n && count < batch.capacity; ++next)
      if (wanted[next]) batch.put(count, &x(0, next)), columns[count++] = next;
    if (count == 0) return;
    batch.multiply_by_adjoint(form.z, count, arena);
    for (int pass = 0; pass < 2; ++pass) {
      flip(form.h, n);  // and so each pass reads its vectors upside down
      const Panel<C> from = pass ? batch.factors : batch.products;
      crew.parallel_for(groups_of(lanes, count), arena, [&](int index, Arena& scratch) {
        const Range group = piece_of({0, count}, lanes, index);
        Y shift, *const y = take<Y>(scratch, n);
        for (int l = 0; l < lanes; ++l) {
          const int j = smaller(group.begin + l, group.end - 1);
          set_entry(&shift, l, pass ? w[columns[j]] : conj(w[columns[j]]));
          for (int i = 0; i < n; ++i) set_entry(y + i, l, from(n - 1 - i, j));
        }
        solve_shifted(form.h, n, shift, y, scratch);
        for (int l = 0; l < group.size(); ++l)
          for (int i = 0; i < n; ++i) batch.factors.set(i, group.begin + l, entry(y + i, l));
      });
    }
    batch.multiply(form.z, count);
    for (int j = 0; j < count; ++j) batch.get_product(j, &x(0, columns[j]));
  }
}

}  // namespace batcheig::BATCHEIG_TARGET::dense
