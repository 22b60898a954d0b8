// The first of two stages: a Hermitian matrix becomes a band, A = Q B Qᴴ (Bischof, Lang and Sun, 2000). Each column of
// tiles is factored as (I - V T Vᴴ) R, and the rest is updated by products of tiles. So the matrix is read once for a
// tile's width of columns, where one stage reads it for each column.
#pragma once

#include "algebras/blocked/chase.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
class BandReduction {
  using Block = Tile<S>;
  using X = Segment<S>;
  using V = Real<X>;
  static constexpr int side = Block::side, segments = Block::segments, length = Block::length;

 public:
  // Copies a's lower triangle, and pads it with zeros.
  BandReduction(const Matrix<S>& a, const Crew& crew, Arena& arena)
      : count_(groups_of(side, a.n)), tiles_(take<Block>(arena, count_ * (count_ + 1LL) / 2)) {
    for_each_column(0, crew, [&](int j) {
      for (int i = j; i < count_; ++i) {
        Block& to = tile(i, j);
        to.clear();
        for (int c = 0; c < smaller(side, a.n - j * side); ++c)
          for (int r = i > j ? 0 : c; r < smaller(side, a.n - i * side); ++r)
            to.set(r, c, a(i * side + r, j * side + c));
      }
      tile(j, j).fill_upper();
    });
  }

  // Afterwards column k holds -T on the diagonal, and V below it.
  void reduce(Chase<S>& band, const Crew& crew, Arena& arena) {
    Row* const rows = take<Row>(arena, count_);
    for (int k = 0; k < count_ && !crew.interrupted(); ++k) {
      for (int c = 0; c < side; ++c)
        for (int r = c; r < side; ++r) band.set(k * side + r, k * side + c, tile(k, k)(r, c));
      if (k + 1 == count_) break;
      S tau[side];
      factor_column(k, tau, band);
      find_update(k, tau, rows, crew);
      for_each_column(k + 1, crew, [&](int j) { update_column(j, k, rows); });
    }
  }

  // z ← Q z, for a column of tiles.
  void apply(Block* z) const {
    for (int k = count_ - 2; k >= 0; --k) {
      Block projection, weights;
      projection.clear();
      for (int i = k + 1; i < count_; ++i) projection.template add_product<true>(tile(i, k), z[i], &tile(i, k) + 1);
      weights.set_to_product(tile(k, k), projection);
      for (int i = count_ - 1; i > k; --i) z[i].add_product(tile(i, k), weights, &tile(i - 1, k));
    }
  }

 private:
  // One row of tiles' part of W, and its terms of Vᴴ A V and Vᴴ V.
  struct Row {
    Block w, vav, vv;
  };

  Block& tile(int i, int j) const { return tiles_[j * (2LL * count_ - j - 1) / 2 + i]; }

  // Each work item pairs a long column with a short one, so that all are of equal size.
  template <class Visit>
  void for_each_column(int first, const Crew& crew, Visit visit) const {
    crew.parallel_for(groups_of(2, count_ - first), [&](int item) {
      visit(first + item);
      if (count_ - 1 - item > first + item) visit(count_ - 1 - item);
    });
  }

  // Householder's QR. One pass down the rows applies a reflector, and takes the next column's products with all.
  BATCHEIG_STAGE void factor_column(int k, S* tau, Chase<S>& band) {
    Block& top = tile(k + 1, k);
    X* const rows = top.rows[0];
    const int height = (count_ - k - 1) * side;
    X scales[segments], weights[segments];
    for (X& weight : weights) weight = zero<X>();
    for (int c = 0; c < side; ++c) {
      X products[segments];
      for (X& product : products) product = zero<X>();
      for (int i = height - 1; i >= c; --i) {
        X* const row = rows + i * segments;
        const X previous = broadcast(entry(row, c ? c - 1 : 0));
        BATCHEIG_UNROLL for (int s = 0; s < segments; ++s) row[s] = mul_sub(previous, weights[s], row[s]);
        if (i == c) break;
        const X own = broadcast(entry(row, c));
        BATCHEIG_UNROLL for (int s = 0; s < segments; ++s) products[s] = conj_mul_add(own, row[s], products[s]);
      }
      const Reflector<S> reflector(top(c, c), real(entry(products, c)));
      tau[c] = reflector.tau;
      set_entry(scales, c, reflector.scale);
      for (int s = 0; s < segments; ++s) {
        const X projection = conj_mul_add(broadcast(reflector.scale), products[s], top.rows[c][s]);
        const Mask<V> is_later = lane_numbers<V>() > V(Real<S>(c - s * length));
        const X change = select(is_later, projection * broadcast(conj(reflector.tau)), zero<X>());
        top.rows[c][s] = top.rows[c][s] - change;
        weights[s] = change * broadcast(reflector.scale);
      }
      top.set(c, c, S(reflector.beta));
      for (int j = c; j < side; ++j) band.set((k + 1) * side + c, k * side + j, top(c, j));
    }
    for (int i = 0; i < height; ++i)
      for (int s = 0; s < segments; ++s) rows[i * segments + s] = rows[i * segments + s] * scales[s];
    for (int i = 0; i < side; ++i)
      for (int j = i; j < side; ++j) top.set(i, j, i == j ? one<S>() : zero<S>());
  }

  // Qᴴ A Q = A - V Wᴴ - W Vᴴ, where W = A V T - V (Tᴴ Vᴴ A V T) / 2.
  void find_update(int k, const S* tau, Row* rows, const Crew& crew) {
    const int first = k + 1;
    crew.parallel_for(count_ - first, [&](int item) {
      const int i = first + item;
      Row& row = rows[i];
      row.w.clear();
      for (int j = first; j < i; ++j) row.w.add_product(tile(i, j), tile(j, k), &tile(i, j + 1));
      for (int j = i; j < count_; ++j) row.w.template add_product<true>(tile(j, i), tile(j, k), &tile(j, i) + 1);
      row.vav.template set_to_product<true>(tile(i, k), row.w);
      row.vv.template set_to_product<true>(tile(i, k), tile(i, k));
    });
    Block &vav = rows[first].vav, &vv = rows[first].vv, t, vavt, correction;
    for (int i = first + 1; i < count_; ++i) vav.add(rows[i].vav, 1), vv.add(rows[i].vv, 1);
    t.clear();
    for (int c = 0; c < side; ++c) {
      t.set(c, c, tau[c]);
      for (int r = 0; r < c; ++r) {
        S sum = zero<S>();
        for (int m = r; m < c; ++m) sum = mul_add(t(r, m), vv(m, c), sum);
        t.set(r, c, -(sum * tau[c]));
      }
    }
    tile(k, k).clear();
    tile(k, k).add(t, -1);
    vavt.set_to_product(vav, t);
    vav.template set_to_product<true>(t, vavt);
    correction.clear();
    correction.add(vav, Real<S>(-0.5));
    crew.parallel_for(count_ - first, [&](int item) {
      Block& w = rows[first + item].w;
      const Block av = w;
      w.set_to_product(av, t);
      w.add_product(tile(first + item, k), correction);
    });
  }

  void update_column(int j, int k, const Row* rows) {
    Block v, w;
    v.set_to_minus_adjoint(tile(j, k));
    w.set_to_minus_adjoint(rows[j].w);
    for (int i = j; i < count_; ++i) {
      tile(i, j).add_product(tile(i, k), w, &rows[i].w);
      tile(i, j).add_product(rows[i].w, v, &tile(i, j) + 1);
    }
    tile(j, j).fill_upper();
  }

  const int count_;
  Block* const tiles_;  // the lower triangle, column by column; those on the diagonal are whole
};

// Both stages, and their Q for `transform_back`.
template <class S>
class TwoStages {
 public:
  static constexpr int strip_segments = Tile<S>::segments;

  // A matrix that `is_band` leaves nothing for the first stage.
  TwoStages(const Matrix<S>& a, bool is_band, bool keeps_q, const Crew& crew, Arena& arena)
      : n_(a.n), first_(is_band ? Matrix<S>(0, nullptr) : a, crew, arena), second_(a.n, keeps_q, arena) {
    if (is_band) second_.copy(a);
  }

  // T has the diagonal d, and e[i] between rows i and i+1. False if interrupted.
  BATCHEIG_STAGE bool reduce(Real<S>* d, Real<S>* e, const Crew& crew, Arena& arena) {
    first_.reduce(second_, crew, arena);
    second_.reduce(d, e, crew);
    return !crew.interrupted();
  }

  int strip_rows() const { return n_ + 2 * Tile<S>::side; }

  void apply(Segment<S>* strip, int segments) const {
    second_.apply(strip, segments);
    first_.apply(reinterpret_cast<Tile<S>*>(strip));
  }

 private:
  const int n_;
  BandReduction<S> first_;
  Chase<S> second_;
};

}  // namespace batcheig::BATCHEIG_TARGET
