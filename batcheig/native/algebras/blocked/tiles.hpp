// Small square matrices, stored row by row, and their product, for the reduction to a band.
#pragma once

#include "algebras/blocked/register_tile.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
struct Tile {
  using X = Segment<S>;
  // Three tiles fit the first-level cache, and a row is a multiple of three registers.
  static constexpr int length = segment_length<S>, side = length > 8 ? 3 * length : 24, segments = side / length;

  X rows[side][segments];

  BATCHEIG_INLINE S operator()(int i, int j) const { return entry(rows[i], j); }
  BATCHEIG_INLINE void set(int i, int j, const S& value) { set_entry(rows[i], j, value); }

  void clear() { __builtin_memset(static_cast<void*>(this), 0, sizeof *this); }

  void add(const Tile& other, Real<S> factor) {
    for (int i = 0; i < side; ++i)
      for (int s = 0; s < segments; ++s) rows[i][s] = mul_add(Real<X>(factor), other.rows[i][s], rows[i][s]);
  }

  void set_to_minus_adjoint(const Tile& other) {
    for (int i = 0; i < side; ++i)
      for (int j = 0; j < side; ++j) set(i, j, -conj(other(j, i)));
  }

  void fill_upper() {
    for (int i = 0; i < side; ++i) {
      for (int j = 0; j < i; ++j) set(j, i, conj((*this)(i, j)));
      set(i, i, S(real((*this)(i, i))));
    }
  }

  // Adds a b, or aᴴ b. Meanwhile it fetches `ahead`, the next tile that will come from memory.
  template <bool adjoint = false>
  BATCHEIG_STAGE void add_product(const Tile& a, const Tile& b, const Tile* ahead = nullptr) {
    constexpr int height = 4, width = is_complex<S> ? 1 : 3;
    const char* fetched = reinterpret_cast<const char*>(ahead ? ahead : this);
    for (int i = 0; i < side; i += height) {
      for (int first = 0; first < segments; first += width) {
        RegisterTile<X, width, height> tile;
        tile.for_each([&](int s, int r, X& sum) BATCHEIG_INLINE_LAMBDA { sum = rows[i + r][first + s]; });
        BATCHEIG_UNROLL for (unsigned byte = 0; byte < sizeof tile; byte += 64) __builtin_prefetch(fetched + byte);
        fetched += sizeof tile;
        tile.template add_product<adjoint>(
            side, [&](int s, int k) BATCHEIG_INLINE_LAMBDA { return b.rows[k][first + s]; },
            [&](int k, int r) BATCHEIG_INLINE_LAMBDA { return broadcast(adjoint ? a(k, i + r) : a(i + r, k)); });
        tile.for_each([&](int s, int r, X& sum) BATCHEIG_INLINE_LAMBDA { rows[i + r][first + s] = sum; });
      }
    }
  }

  template <bool adjoint = false>
  void set_to_product(const Tile& a, const Tile& b) {
    clear();
    add_product<adjoint>(a, b);
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
