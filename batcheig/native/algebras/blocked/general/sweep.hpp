// A QR sweep with a chain of 3×3 bulges, three rows apart, each of two shifts (Braman, Byers and Mathias, 2002).
// Complex matrices take double shifts too, which cost less a shift than single ones.
//
// The chain moves a short stretch at a time. Only the window around it is updated at once; its reflectors are recorded,
// and replayed on strips of the rest that slide through the registers: near the diagonal after each short stretch, and
// elsewhere after a long one. That takes half the arithmetic of multiplying by their product. Strips to the right of
// the window are transposed first, so that vectors run along their rows.
#pragma once

#include "algebras/blocked/general/reflector.hpp"
#include "simd/transpose.hpp"

namespace batcheig::BATCHEIG_TARGET::dense {

// For a real matrix, both real or conjugate.
template <class T>
struct ShiftPair {
  Complex<T> first, second;
};

template <class S>
class Sweeper {
  using T = Real<S>;

 public:
  Sweeper(const Similarity<S>& form, const Crew& crew, Arena& arena)
      : form_(form), crew_(crew), reflectors_(take<SmallReflector<S>>(arena, longest_chain * long_stretch)) {}

  // `block` is unreduced, and has at least three rows.
  BATCHEIG_STAGE void sweep(Range block, const ShiftPair<T>* shifts, int count) const {
    BATCHEIG_ASSERT(block.size() >= 3 && count > 0 && is_zero(form_.h(block.end, block.end - 1)));
    const Range all = form_.extent(block);
    const int chains = groups_of(all.size() < crew_.tuning.long_chains_from ? longest_chain / 2 : longest_chain, count);
    for (int done = 0, chain = 0; chain < chains; ++chain) {
      const int bulges = (count - done) / (chains - chain), moves = block.size() - 1 + 3 * (bulges - 1);
      for (int move = 0; move < moves && !crew_.interrupted(); move += long_stretch)
        advance({block, bulges, {move, smaller(move + long_stretch, moves)}}, shifts + done, all);
      done += bulges;
    }
  }

 private:
  using Squares = Square<T, piece_count>;
  static constexpr int length = segment_length<S>, side = Squares::side;
  static constexpr int longest_chain = 16, long_stretch = 64, short_stretch = 16;
  static constexpr int strip_segments = is_complex<S> && vector_registers == 32 ? 2 : 4;
  static constexpr int strip = strip_segments * length, rows_per_item = 16 * strip;

  // Some consecutive moves of a chain. At move m, bulge b is m - 3 b rows below the top of the block.
  struct Stretch {
    Range block;
    int bulges;
    Range moves;

    // Where the reflectors of bulge b start.
    BATCHEIG_INLINE Range track(int b) const {
      return {block.begin + larger(moves.begin - 3 * b, 0), smaller(block.begin + moves.end - 3 * b, block.end - 1)};
    }
    // The rows and columns that the reflectors mix.
    BATCHEIG_INLINE Range window() const {
      return {track(bulges - 1).begin, smaller(block.begin + moves.end + 2, block.end)};
    }
  };

  BATCHEIG_INLINE SmallReflector<S>* reflector_at(const Stretch& stretch, int b, int row) const {
    return reflectors_ + b * long_stretch + unsigned(row - stretch.block.begin + 3 * b) % long_stretch;
  }

  // Moves the chain over a long stretch, and updates `all` the rows and columns.
  BATCHEIG_INLINE void advance(const Stretch& stretch, const ShiftPair<T>* shifts, Range all) const {
    const Range window = stretch.window();
    const bool is_small = all.size() <= crew_.tuning.largest_near_sweep;
    const Range near = is_small ? all : Range{round_down<S>(window.begin), window.end};
    const int step = all.size() <= crew_.tuning.largest_direct_sweep ? long_stretch : short_stretch;
    for (int move = stretch.moves.begin; move < stretch.moves.end; move += step) {
      const Stretch part{stretch.block, stretch.bulges, {move, smaller(move + step, stretch.moves.end)}};
      // Strips are whole segments, which may overrun the end of `all` but no other.
      const int spare = near.end - part.window().end;
      const int replayed = is_small && spare >= 4 ? spare : round_down<S>(spare);
      const Range nearest{round_down<S>(part.window().begin), near.end - replayed};
      chase(part, shifts, nearest);
      if (replayed > 0) replay_from_left(part, {nearest.end, near.end});
      if (near.begin < nearest.begin) replay_from_right(part, form_.h, {near.begin, nearest.begin});
    }

    const Range beside{near.end, all.end}, above{all.begin, near.begin}, basis{0, form_.z ? form_.n : 0};
    const int items_beside = groups_of(rows_per_item, beside.size()),
              items_above = groups_of(rows_per_item, above.size());
    crew_.parallel_for(items_beside + items_above + groups_of(rows_per_item, basis.size()), [&](int index) {
      if (index < items_beside) return replay_from_left(stretch, piece_of(beside, rows_per_item, index));
      index -= items_beside;
      if (index < items_above) return replay_from_right(stretch, form_.h, piece_of(above, rows_per_item, index));
      replay_from_right(stretch, form_.z, piece_of(basis, rows_per_item, index - items_above));
    });
  }

  // Makes the reflectors, and applies them to the rows and columns `nearest`. The bulges of one move are independent,
  // so their square roots and divisions overlap.
  BATCHEIG_STAGE void chase(const Stretch stretch, const ShiftPair<T>* shifts, Range nearest) const {
    const Panel<S> h = form_.h;
    const Range block = stretch.block;
    for (int move = stretch.moves.begin; move < stretch.moves.end; ++move) {
      const int first = larger(move - block.size() + 4, 0) / 3, last = smaller(move / 3, stretch.bulges - 1);
      const auto for_each_bulge = [&](auto step) BATCHEIG_INLINE_LAMBDA {
        for (int b = first, k = block.begin + move - 3 * b; b <= last; ++b, k -= 3)
          step(*reflector_at(stretch, b, k), k, b);
      };
      for_each_bulge([&](SmallReflector<S>& reflector, int k, int b) BATCHEIG_INLINE_LAMBDA {
        reflector = k == block.begin ? introduce(h.from(k, k), shifts[b]) : push(h.from(k, k - 1));
      });
      for_each_bulge([&](const SmallReflector<S>& reflector, int k, int)
                         BATCHEIG_INLINE_LAMBDA { reflect_from_left(h, reflector, k, {k, nearest.end}); });
      for_each_bulge([&](const SmallReflector<S>& reflector, int k, int) BATCHEIG_INLINE_LAMBDA {
        reflect_from_right(h, in_every_lane(reflector), k, {nearest.begin, smaller(k + 4, block.end)});
      });
    }
  }

  // From the first column of (H - first)(H - second), scaled.
  static BATCHEIG_STAGE SmallReflector<S> introduce(Panel<S> h, const ShiftPair<T>& shifts) {
    using C = Complex<T>;
    const C first = C(h(0, 0)) - shifts.first, second = C(h(0, 0)) - shifts.second;
    const T scale = unit_scale(max(abs1(second) + abs1(h(1, 0)), Limits<T>::tiny));
    const S subdiagonal = h(1, 0) * scale;
    const C product = first * (second * scale), sum = first + (C(h(1, 1)) - shifts.second);
    S head;
    if constexpr (is_complex<S>)
      return make_small_reflector(head = mul_add(subdiagonal, h(0, 1), product), subdiagonal * sum,
                                  subdiagonal * h(2, 1));
    else
      return make_small_reflector(head = mul_add(subdiagonal, h(0, 1), product.re), subdiagonal * sum.re,
                                  subdiagonal * h(2, 1));
  }

  // Clears the bulge's first column. At the bottom of the block its last entry is zero.
  static BATCHEIG_INLINE SmallReflector<S> push(Panel<S> column) {
    S head = column(0);
    const SmallReflector<S> reflector = make_small_reflector(head, column(1), column(2));
    column.set(0, 0, head), column.set(1, 0, zero<S>()), column.set(2, 0, zero<S>());
    return reflector;
  }

  BATCHEIG_STAGE void replay_from_right(const Stretch& stretch, Panel<S> a, Range rows) const {
    for_tiles<strip_segments>(rows.begin / length, groups_of(length, rows.end),
                              [&](auto height, int s) BATCHEIG_INLINE_LAMBDA {
                                for (int b = 0; b < stretch.bulges; ++b)
                                  replay<decltype(height)::value, false>(stretch, b, a.from(s * length, 0), 0);
                              });
  }

  BATCHEIG_STAGE void replay_from_left(const Stretch& stretch, Range columns) const {
    alignas(64) T buffer[(3 * longest_chain + long_stretch + 2 * side) * strip * part_count<S>];
    const Panel<S> transposed{buffer, strip};
    // The block's last reflector spans a row below it.
    const int top = stretch.window().begin & -side, rows = stretch.window().end + 1 - top;
    for_tiles<strip_segments>(0, groups_of(length, columns.size()), [&](auto height, int s) BATCHEIG_INLINE_LAMBDA {
      const Panel<S> home = form_.h.from(top, columns.begin + s * length);
      transpose<true>(home, transposed, rows, height * length);
      for (int b = 0; b < stretch.bulges; ++b) {
        if ((s + height) * length < columns.size())
          for (int j = b; j < strip; j += stretch.bulges) prefetch(home.from(0, strip + j), rows);
        replay<decltype(height)::value, true>(stretch, b, transposed, top);
      }
      transpose<false>(home, transposed, rows, height * length);
    });
  }

  // Bulge b on `Height` segments of a, whose first column is number `origin`. Each column is loaded and stored once.
  template <int Height, bool transposed>
  BATCHEIG_INLINE void replay(const Stretch& stretch, int b, Panel<S> a, int origin) const {
    const Range track = stretch.track(b);
    if (track.size() <= 0) return;
    a = a.from(0, track.begin - origin);
    Segment<S> x0[Height], x1[Height];
    BATCHEIG_UNROLL for (int r = 0; r < Height; ++r) x0[r] = a.load(r * length, 0), x1[r] = a.load(r * length, 1);
    for (const SmallReflector<S>*next = reflector_at(stretch, b, track.begin), *const end = next + track.size();
         next != end; ++next, a = a.from(0, 1)) {
      const SmallReflector<Segment<S>> reflector = in_every_lane(*next);
      if constexpr (!transposed) prefetch(a.from(strip, 2), Height * length);
      BATCHEIG_UNROLL for (int r = 0; r < Height; ++r) {
        Segment<S> x2 = in_register(a.load(r * length, 2));
        if constexpr (transposed)
          reflector.reflect_column(x0[r], x1[r], x2);
        else
          reflector.reflect_row(x0[r], x1[r], x2);
        a.store(r * length, 0, x0[r]);
        x0[r] = x1[r], x1[r] = x2;
      }
    }
    BATCHEIG_UNROLL for (int r = 0; r < Height; ++r) a.store(r * length, 0, x0[r]), a.store(r * length, 1, x1[r]);
  }

  // The next strip lies in too many columns for the hardware to foresee.
  static BATCHEIG_INLINE void prefetch(Panel<S> column, int rows) {
    for (int part = 0; part < part_count<S>; ++part)
      for (int i = 0; i < rows; i += 64 / sizeof(T)) __builtin_prefetch(column.address(i, 0) + part * column.plane);
  }

  // Between `rows` by `columns` of a, rounded up to whole squares, and their transpose.
  template <bool out_of_a>
  static BATCHEIG_INLINE void transpose(Panel<S> a, Panel<S> transposed, int rows, int columns) {
    using Row = typename Squares::Row;
    constexpr int group = side * piece_count;
    for (int part = 0; part < part_count<S>; ++part) {
      for (int j = 0; j < columns; j += group) {
        char* starts[group];
        BATCHEIG_UNROLL for (int c = 0; c < group; ++c) starts[c] =
            reinterpret_cast<char*>(a.address(0, j + c) + part * a.plane);
        for (int i = 0; i < rows; i += side) {
          const auto row = [&](int r) -> Row& {
            return *reinterpret_cast<Row*>(transposed.address(j, i + r) + part * strip);
          };
          Squares squares;
          BATCHEIG_UNROLL for (int r = 0; r < side; ++r) {
            if constexpr (out_of_a)
              load_pieces(squares.row[r], starts + r, side, i * sizeof(T));
            else
              squares.row[r] = row(r);
          }
          squares.transpose();
          BATCHEIG_UNROLL for (int r = 0; r < side; ++r) {
            if constexpr (out_of_a)
              row(r) = squares.row[r];
            else
              store_pieces(squares.row[r], starts + r, side, i * sizeof(T));
          }
        }
      }
    }
  }

  const Similarity<S> form_;
  const Crew& crew_;
  SmallReflector<S>* const reflectors_;  // a long stretch of them for each bulge
};

}  // namespace batcheig::BATCHEIG_TARGET::dense
