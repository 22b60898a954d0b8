// Eigenvectors from a Schur form A = Z T Zᴴ. Back-substitution runs with one eigenvector per lane, a few columns of T
// at a time, and a batch of them is multiplied by Z. As in LAPACK's xTREVC a pivot that vanishes becomes a rounding
// error, and a vector is scaled down before it can overflow. A real matrix's pair takes one lane.
#pragma once

#include "algebras/blocked/general/blocks.hpp"
#include "algebras/blocked/general/products.hpp"
#include "pipelines/steps/repeated_eigenvalues.hpp"

namespace batcheig::BATCHEIG_TARGET::dense {

// Solves (T - w) y = 0 for the eigenvalues of a few consecutive blocks.
template <class S>
class BackSubstitution {
  using T = Real<S>;
  using V = Segment<T>;
  using C = Complex<V>;

 public:
  // Block l starts at row starts[l], and the last ends at starts[count]. Its eigenvalue has the error
  // rounding[starts[l]].
  BackSubstitution(const Similarity<S>& form, const T* rounding, const int* starts, int count, C* y)
      : t_(form.h),
        rounding_(rounding),
        starts_(starts),
        n_(form.n),
        count_(count),
        end_(starts[count]),
        y_(y),
        ties_(n_, V(0)) {
    for (int l = 0; l < width<V>; ++l) {
      const int k = starts[smaller(l, count - 1)];
      set_entry(&w_, l, block_eigenvalue(t_, k));
      lane(least_pivot_, l) = rounding[k];
    }
    ties_ = TieBreaker<V>(n_, least_pivot_);
    least_pivot_ = max(least_pivot_, V(Limits<T>::tiny / Limits<T>::eps));
  }

  BATCHEIG_STAGE void solve() {
    for (int i = 0; i < end_; ++i) y_[i] = zero<C>();
    int waiting = count_ - 1;  // the next lane to reach its own block
    for (int end = end_; end > 0;) {
      int begin = larger(end - depth, 0);
      if (begin > 0 && starts_pair(t_, begin - 1)) ++begin;
      for (int k = end; k > begin;) {
        const int size = size_of_block_before(t_, k);
        k -= size;
        if constexpr (!is_complex<S>)
          if (size == 2) solve_pair(k);
        if (size == 1) solve_single(k);
        if (waiting >= 0 && starts_[waiting] == k) start_vector(waiting--, k, size);
        for (int j = k; j < k + size; ++j) eliminate<1>(j, {begin, k});
      }
      for_tiles<depth>(begin, end, [&](auto tile, int j) { eliminate<decltype(tile)::value>(j, {0, begin}); });
      end = begin;
    }
  }

 private:
  static constexpr int depth = 4;
  static constexpr T growth_limit = 1 / Limits<T>::eps;

  template <int Columns>
  BATCHEIG_INLINE void eliminate(int column, Range rows) const {
    const Panel<S> t = t_.from(0, column);
    C* const y = y_;
    C solved[Columns];
    BATCHEIG_UNROLL for (int c = 0; c < Columns; ++c) solved[c] = y[column + c];
    for (int i = rows.begin; i < rows.end; ++i) {
      C sum = y[i];
      BATCHEIG_UNROLL for (int c = 0; c < Columns; ++c) sum = mul_sub(broadcast(t(i, c)), solved[c], sum);
      y[i] = sum;
    }
  }

  BATCHEIG_INLINE C floored(const C& pivot) const { return select(abs1(pivot) < least_pivot_, C(least_pivot_), pivot); }

  // If numerator / pivot would be too large in any lane, scales that vector towards where it is about 1.
  BATCHEIG_INLINE bool shrinks(const C& numerator, const C& pivot) {
    const Mask<V> large = abs1(numerator) > abs1(pivot) * V(growth_limit);
    if (!any(large)) return false;
    const V exponent = max(exponent_of(abs1(pivot)) - exponent_of(abs1(numerator)), V(-Limits<T>::bias / 2));
    const V factor = power_of_two(select(large, exponent, V(0)));
    for (int i = 0; i < end_; ++i) y_[i] = y_[i] * factor;
    ties_.note_scaling(factor);
    return true;
  }

  BATCHEIG_INLINE void solve_single(int k) {
    const C gap = C(broadcast(t_(k, k))) - w_, pivot = floored(gap);
    y_[k] = select(ties_.drops(abs1(y_[k]), abs1(gap), V(rounding_[k])), zero<C>(), y_[k]);
    while (shrinks(y_[k], pivot)) continue;
    y_[k] = divide(y_[k], pivot);
    ties_.note_entry(abs1(y_[k]));
  }

  // Complete pivoting on [[p, b], [c, p]], with the rows named so that |b| ≥ |c|.
  BATCHEIG_INLINE void solve_pair(int k) {
    const int i = abs(t_(k, k + 1)) >= abs(t_(k + 1, k)) ? k : k + 1, j = 2 * k + 1 - i;
    const C p = C(V(t_(k, k))) - w_, b(V(t_(i, j))), c(V(t_(j, i)));
    const Mask<V> diagonal = abs1(p) >= abs(b.re);
    const C pivot = floored(select(diagonal, p, b)), beside = select(diagonal, b, p);
    const V scale = unit_scale(abs1(pivot));
    const C inverse = reciprocal(pivot * scale), multiplier = (select(diagonal, c, p) * scale) * inverse;
    const C last_pivot = floored(mul_sub(multiplier, beside, select(diagonal, p, c)));
    const auto rest = [&] { return mul_sub(multiplier, y_[i], y_[j]); };
    y_[i] = select(ties_.drops(abs1(y_[i]), abs1(pivot), V(rounding_[k])), zero<C>(), y_[i]);
    const Mask<V> is_free = ties_.drops(abs1(rest()), abs1(last_pivot), V(rounding_[k]));
    while (shrinks(y_[i], pivot) || shrinks(select(is_free, zero<C>(), rest()), last_pivot)) continue;
    const C second = divide(select(is_free, zero<C>(), rest()), last_pivot);
    const C first = (mul_sub(beside, second, y_[i]) * scale) * inverse;
    y_[i] = select(diagonal, first, second);
    y_[j] = select(diagonal, second, first);
    ties_.note_entry(max(abs1(first), abs1(second)));
  }

  BATCHEIG_INLINE void start_vector(int l, int k, int size) const {
    const Mask<V> own = lane_numbers<V>() == V(T(l));
    const int i = size == 1 || abs1(t_(k, k + 1)) >= abs1(t_(k + 1, k)) ? k : k + 1, j = 2 * k + 1 - i;
    y_[i] = select(own, one<C>(), y_[i]);
    if (size == 1) return;
    const T b = real(t_(i, j)), diagonal = real(t_(k, k));
    const bool is_scalar = is_scalar_block(diagonal, b, real(t_(j, i)), diagonal, tie_width(n_, lane(least_pivot_, l)));
    y_[j] = select(own, C(V(0), V(is_scalar ? 1 : lane(w_.im, l) / b)), y_[j]);
  }

  const Panel<S> t_;
  const T* const rounding_;
  const int* const starts_;
  const int n_, count_, end_;
  C* const y_;
  C w_;
  V least_pivot_;
  TieBreaker<V> ties_;
};

// Calls take_vector(j, x) for each block, with its first row j. x is the vector, or a pair's real and imaginary parts.
// `row_size` is that of `find_row_sizes`. Without z, they are the vectors of a triangular h itself.
template <class S, class Take>
BATCHEIG_STAGE void right_vectors(const Similarity<S>& form, const Real<S>* row_size, const Crew& crew, Arena& arena,
                                  Take take_vector) {
  using Y = Complex<Segment<Real<S>>>;
  constexpr int lanes = segment_length<S>;
  const ArenaScope scope(arena);
  const int n = form.n, large_batch = is_complex<S> && n >= crew.tuning.large_batches_from ? 96 : 48;
  const int batch = smaller(n < crew.tuning.medium_batches_from ? 16 : large_batch, round_up<S>(n));
  int* const starts = take<int>(arena, n + 1);
  int blocks = 0;
  for (int k = 0; k < n; k += starts_pair(form.h, k) ? 2 : 1) starts[blocks++] = k;
  starts[blocks] = n;
  Real<S>* const rounding = take<Real<S>>(arena, n);
  crew.parallel_for(groups_of(batch, blocks), [&](int index) {
    const Range own = piece_of({0, blocks}, batch, index);
    for (const int* k = starts + own.begin; k != starts + own.end; ++k)
      rounding[*k] = form.z ? rounding_of(block_eigenvalue(form.h, *k), form.z, *k, n, row_size)
                            : abs1(form.h(*k, *k)) * Limits<Real<S>>::eps;
  });

  const int most_columns = batch * (is_complex<S> ? 1 : 2);
  Y* const solutions = take<Y>(arena, batch / lanes * n);
  const Panel<S> x = Panel<S>::uninitialised(n, most_columns, arena),
                 vectors = Panel<S>::uninitialised(n, most_columns, arena);
  const Multiplier<S> multiply(n, crew, arena);
  for (int first = 0; first < blocks; first += batch) {
    const Range own{first, smaller(first + batch, blocks)}, rows{starts[own.begin], starts[own.end]};
    crew.parallel_for(groups_of(lanes, own.size()), [&](int index) {
      const Range group = piece_of(own, lanes, index);
      Y* const y = solutions + index * n;
      BackSubstitution<S>(form, rounding, starts + group.begin, group.size(), y).solve();
      for (int l = 0, end = starts[group.end]; l < group.size(); ++l) {
        const int k = starts[group.begin + l], parts = is_complex<S> ? 2 : starts[group.begin + l + 1] - k;
        for (int part = 0; part < parts; ++part) {
          Real<S>* const to = x.address(0, k - rows.begin) + part * x.plane;
          for (int i = 0; i < end; ++i) to[i] = lane(number(y[i], part), l);
          for (int i = end; i < (form.z ? rows.end : n); ++i) to[i] = 0;
        }
      }
    });
    if (form.z) multiply(Update::assign, vectors, form.z, x, n, rows.size(), rows.end);
    if (crew.interrupted()) return;
    for (int b = own.begin; b < own.end; ++b)
      take_vector(starts[b], (form.z ? vectors : x).from(0, starts[b] - rows.begin));
  }
}

// Makes a Hessenberg matrix its adjoint with the rows and columns in reverse order, which is Hessenberg too.
template <class S>
BATCHEIG_STAGE void flip(Panel<S> t, int n) {
  const int last = n - 1;
  for (int j = 0; j <= last; ++j) {
    for (int i = 0; i <= j + 1 && i + j <= last; ++i) {
      const S kept = t(i, j);
      t.set(i, j, conj(t(last - j, last - i)));
      t.set(last - j, last - i, conj(kept));
    }
  }
}

// Makes this the Schur form of Aᴴ, whose right vectors are A's left ones, with the eigenvalues in reverse order.
template <class S>
BATCHEIG_STAGE void flip_to_adjoint(const Similarity<S>& form) {
  const Panel<S> z = form.z;
  const int last = form.n - 1;
  flip(form.h, form.n);
  for (int j = 0; z && j < last - j; ++j) {
    for (int i = 0; i <= last; i += segment_length<S>) {
      const Segment<S> kept = z.load(i, j);
      z.store(i, j, z.load(i, last - j));
      z.store(i, last - j, kept);
    }
  }
}

}  // namespace batcheig::BATCHEIG_TARGET::dense
