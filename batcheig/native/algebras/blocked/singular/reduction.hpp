// Householder reduction of a matrix with no more columns than rows to a real upper bidiagonal, A = Q B Pᵀ, in one pass
// a step (Howell and others, 2008). A step's update A - u xᵀ - y vᵀ waits for the next pass. That pass takes each
// column's product with the new u, which gives the column's entry of the new row, and while the column is in the cache
// adds its share to the product with that row. The row is scaled to a reflector only afterwards.
//
// Entries must be so large that a row of any consequence is longer than 1, and so small that ‖A‖² does not overflow.
#pragma once

#include "algebras/blocked/reflectors.hpp"
#include "algebras/blocked/singular/reflector.hpp"

namespace batcheig::BATCHEIG_TARGET::dense {

template <class S>
class BidiagonalReduction {
 public:
  using T = Real<S>;

  // a is destroyed.
  BidiagonalReduction(Panel<S> a, int rows, int n, const Crew& crew, Arena& arena)
      : crew_(crew),
        a_(a),
        rows_(rows),
        n_(n),
        x_(Panel<S>::zeros(n, 2, arena)),
        v_(x_.from(0, 1)),
        y_(Panel<S>::zeros(rows, 1 + shares_at(0), arena)),
        products_(y_.from(0, 1)) {}

  // B has the diagonal d, and e[k] beside d[k]. Q and P are null if they are not wanted. False if interrupted.
  BATCHEIG_STAGE bool run(T* d, T* e, Reflectors<S>* q, Reflectors<S>* p) {
    for (int k = 0; k < n_; ++k) {
      if (crew_.interrupted()) return false;
      const Panel<S> u = a_.from(0, k), last_u = u_before(k);
      const X xk = broadcast(x_(k)), vk = broadcast(v_(k));
      for (int i = round_down<S>(k); i < rows_; i += length)
        u.store(i, 0, mul_sub(y_.load(i), vk, mul_sub(last_u.load(i), xk, u.load(i))));
      const int lone_row = lone_entry(u, k, rows_);
      Reflector<S> left = replace_by_reflector(u, k, rows_);
      d[k] = left.beta;
      if (q) keep(*q, k, left.tau, u, {k, rows_});
      if (k + 1 == n_) break;

      if (lone_row) exchange_rows(k, lone_row), left.tau = zero<S>();
      pass(k, left.tau);
      const int lone_column = lone_entry(v_, k + 1, n_);
      Reflector<S> right = replace_by_reflector(v_, k + 1, n_);
      e[k] = right.beta;
      if (p) keep(*p, k, right.tau, v_, {k + 1, n_});
      if (lone_column) exchange_columns(k, lone_column), right.tau = zero<S>();
      find_y(k, right);
    }
    return !crew_.interrupted();
  }

 private:
  using X = Segment<S>;
  static constexpr int length = segment_length<S>, tile_columns = is_complex<S> ? 2 : 4, most_shares = 32;

  // At first no update waits, and y is zero.
  Panel<S> u_before(int k) const { return k ? a_.from(0, k - 1) : y_; }

  static void keep(Reflectors<S>& all, int k, const S& tau, Panel<S> v, Range rows) {
    all.tau(k) = tau;
    for (int s = rows.begin / length; s * length < rows.end; ++s) all.vector(k)[s] = v.load(s * length);
  }

  // The one entry of x that is not zero, if that is after `head`, or else 0. Its reflector exchanges two lines, and is
  // applied apart: as an update it would leave the rounding errors of one line in the other.
  static int lone_entry(Panel<S> x, int head, int end) {
    int found = 0;
    for (int i = head; i < end; ++i) {
      if (is_zero(x(i))) continue;
      if (found || i == head) return 0;
      found = i;
    }
    return found;
  }

  static void exchange_entries(const S& phase, Panel<S> head, Panel<S> other) {
    const S first = head(0);
    head.set(0, 0, -(conj(phase) * other(0))), other.set(0, 0, -(phase * first));
  }

  void exchange_rows(int k, int i) const {
    const S phase = a_(i, k);
    for (int j = k + 1; j < n_; ++j) exchange_entries(phase, a_.from(k, j), a_.from(i, j));
    if (k == 0) return;
    exchange_entries(phase, a_.from(k, k - 1), a_.from(i, k - 1));
    exchange_entries(phase, y_.from(k, 0), y_.from(i, 0));
  }

  void exchange_columns(int k, int j) const {
    const S phase = v_(j);
    for (int i = k; i < rows_; ++i) exchange_entries(phase, a_.from(i, k + 1), a_.from(i, j));
    exchange_entries(phase, x_.from(k + 1, 0), x_.from(j, 0));
  }

  // The columns after k are cut into shares, each with its own product. Threads divide a power of two.
  int shares_at(int k) const {
    const long long bytes = 1LL * (rows_ - k) * (n_ - k) * sizeof(S);
    int shares = 1;
    while (n_ >= crew_.tuning.teams_from && shares < most_shares &&
           bytes >= 4LL * shares * crew_.tuning.least_share_bytes)
      shares *= 2;
    return shares;
  }

  // Applies the waiting update to the columns after k. x becomes the weights of u in them, v their entries of row k
  // after its reflection, and the product their sum with those entries' conjugates, but for the first column.
  void pass(int k, const S tau) {
    // Passes go to and fro, so that each begins with the columns that the last one left in the cache.
    const bool backwards = k % 2;
    const Range columns{k + 1, n_};
    const int size = tile_columns * groups_of(tile_columns * shares_at(k), columns.size());
    const int shares = groups_of(size, columns.size());
    const auto item = [&](int share) {
      pass_over(piece_of(columns, size, share), k, tau, backwards, products_.from(0, share));
    };
    if (shares == 1) return item(0);
    backwards ? crew_.parallel_for_backwards(shares, item) : crew_.parallel_for(shares, item);
    for (int i = round_down<S>(k); i < rows_; i += length) {
      X sum = products_.load(i);
      for (int share = 1; share < shares; ++share) sum = sum + products_.load(i, share);
      products_.store(i, 0, sum);
    }
  }

  BATCHEIG_STAGE void pass_over(Range columns, int k, const S tau, bool backwards, Panel<S> product) const {
    const Range rows{round_down<S>(k), rows_};
    const Panel<S> u = a_.from(0, k), last_u = u_before(k), y = y_, x = x_, v = v_;
    for (int i = rows.begin; i < rows.end; i += length) product.store(i, 0, zero<X>());
    for_tiles<tile_columns>(0, columns.size(), [&](auto tile, int done) BATCHEIG_INLINE_LAMBDA {
      constexpr int count = decltype(tile)::value;
      const int j = backwards ? columns.end - done - count : columns.begin + done;
      const Panel<S> a = a_.from(0, j);
      X xj[count], vj[count], sums[count];
      BATCHEIG_UNROLL for (int c = 0; c < count; ++c) xj[c] = broadcast(x(j + c)), vj[c] = broadcast(v(j + c)),
                                                      sums[c] = zero<X>();
      for (int i = rows.begin; i < rows.end; i += length) {
        const X last_ui = in_register(last_u.load(i)), yi = in_register(y.load(i)), ui = in_register(u.load(i));
        BATCHEIG_UNROLL for (int c = 0; c < count; ++c) {
          const X entry = mul_sub(yi, vj[c], mul_sub(last_ui, xj[c], a.load(i, c)));
          a.store(i, c, entry);
          sums[c] = conj_mul_add(ui, entry, sums[c]);
        }
      }
      BATCHEIG_UNROLL for (int c = 0; c < count; ++c) {
        const S weight = conj(tau) * sum_of_lanes(sums[c]), in_row = a(k, c) - weight;
        x.set(j + c, 0, weight), v.set(j + c, 0, in_row);
        vj[c] = broadcast(j + c == k + 1 ? zero<S>() : in_row);
      }
      add_columns(product, a, vj, rows);
    });
  }

  // sum += a conj(weights)
  template <int Count>
  static BATCHEIG_INLINE void add_columns(Panel<S> sum, Panel<S> a, const X (&weights)[Count], Range rows) {
    for (int i = rows.begin; i < rows.end; i += length) {
      X total = sum.load(i);
      BATCHEIG_UNROLL for (int c = 0; c < Count; ++c) total =
          conj_mul_add(weights[c], in_register(a.load(i, c)), total);
      sum.store(i, 0, total);
    }
  }

  // y = conj(tau) (A - u xᵀ) conj(v)
  void find_y(int k, const Reflector<S>& right) const {
    const Range rows{round_down<S>(k), rows_};
    X scale = broadcast(conj(right.scale));
    if (abs(right.beta) < 1) {  // the products with so small a row may have underflowed
      scale = one<X>();
      products_.clear(1);
      for_tiles<tile_columns, halving>(k + 2, is_zero(right.tau) ? 0 : n_, [&](auto tile, int j) {
        X weights[decltype(tile)::value];
        for (int c = 0; c < tile; ++c) weights[c] = broadcast(v_(j + c));
        add_columns(products_, a_.from(0, j), weights, rows);
      });
    }
    X overlap = zero<X>();
    for (int j = round_down<S>(k + 1); j < n_; j += length) overlap = conj_mul_add(v_.load(j), x_.load(j), overlap);
    const X along_u = broadcast(sum_of_lanes(overlap)), tau = broadcast(conj(right.tau));
    const Panel<S> u = a_.from(0, k), product = products_, y = y_;
    for (int i = rows.begin; i < rows.end; i += length)
      y.store(i, 0, mul_sub(u.load(i), along_u, mul_add(product.load(i), scale, u.load(i, 1))) * tau);
  }

  const Crew& crew_;
  const Panel<S> a_;
  const int rows_, n_;
  const Panel<S> x_, v_, y_, products_;
};

}  // namespace batcheig::BATCHEIG_TARGET::dense
