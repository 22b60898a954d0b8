// A QR sweep with a chain of 3×3 bulges, three rows apart, each of two shifts (Braman, Byers and Mathias, 2002).
// Complex matrices take double shifts too, which cost less a shift than single ones.
//
// The chain moves a short stretch at a time. Only the window around it is updated at once; its reflectors are recorded,
// and replayed on the rest: near the diagonal after each short stretch, and elsewhere after a long one, beside
// the chase over the next. The bases wait for the whole sweep.
//
// In a pencil the reflectors of the rows leave a bulge in t too, and others, of the columns, push that along (Steel,
// Camps, Meerbergen and Vandebril, 2021).
#pragma once

#include "algebras/blocked/general/equivalence.hpp"
#include "algebras/blocked/general/replay.hpp"
#include "algebras/qr_constants.hpp"

namespace batcheig::BATCHEIG_TARGET::dense {

// For a real matrix, both real or conjugate.
template <class T>
struct ShiftPair {
  Complex<T> first, second;
};

constexpr int longest_chain = 16, long_stretch = 64, short_stretch = 16;

// Some consecutive moves of a chain, with a track for each bulge. At move m, bulge b is m - 3 b rows below the top of
// the block.
template <class S>
struct ChainStretch {
  Range block;
  int tracks;
  Range moves;
  SmallReflector<S>* reflectors;  // by bulge and row
  int stride;

  BATCHEIG_INLINE Range track(int b) const {
    return {block.begin + larger(moves.begin - 3 * b, 0), smaller(block.begin + moves.end - 3 * b, block.end - 1)};
  }
  BATCHEIG_INLINE Range window() const {
    return {track(tracks - 1).begin, smaller(block.begin + moves.end + 2, block.end)};
  }
  BATCHEIG_INLINE SmallReflector<S>* at(int b, int row) const { return reflectors + b * stride + row; }
};

template <class S, class Form = Similarity<S>>
class Sweeper {
  using T = Real<S>;
  using Stretch = ChainStretch<S>;

 public:
  Sweeper(const Form& form, int most_bulges, const Crew& crew, Arena& arena)
      : form_(form),
        crew_(crew),
        recorded_(most_bulges * form.n),
        reflectors_(take<SmallReflector<S>>(arena, (1 + is_pencil<Form>)*recorded_)) {}

  // `block` is unreduced, and has at least three rows. The bases are not up to date until `update_bases`.
  BATCHEIG_STAGE void sweep(Range block, const ShiftPair<T>* shifts, int count) {
    BATCHEIG_ASSERT(block.size() >= 3 && count > 0 && is_zero(form_.h(block.end, block.end - 1)) && !waiting_);
    const Range all = form_.extent(block);
    block_ = !is_pencil<Form> && count == 1 ? start_late(block, *shifts) : block, waiting_ = count;
    Stretch previous{};
    for_each_stretch([&](const Stretch& stretch, int first_bulge, bool is_last) {
      const auto go_on = [&] { advance(stretch, shifts + first_bulge, all); };
      if (crew_.interrupted()) return;
      stretch.moves.begin ? update_the_rest(previous, near_to(stretch, all).end, all, go_on) : go_on();
      if (is_last) update_the_rest(stretch, 0, all, [] {});
      previous = stretch;
    });
    if (!form_.keeps_all()) waiting_ = 0;
  }

  // Calls `meanwhile`, which must leave the bases alone and ask the crew for no help.
  template <class Meanwhile>
  void update_bases(Meanwhile meanwhile) {
    if (!waiting_) return meanwhile();
    const int size = Replay<S>::strip * 2;
    crew_.parallel_for(1 + groups_of(size, form_.n), [&](int index) {
      index ? replay_on_bases(piece_of({0, form_.n}, size, index - 1)) : meanwhile();
    });
    waiting_ = 0;
  }
  void update_bases() {
    update_bases([] {});
  }

 private:
  static_assert(3 * longest_chain + long_stretch <= Replay<S>::longest_window);

  // Returns the rows that one bulge has to pass. Its first reflector is applied to the column before them.
  BATCHEIG_INLINE Range start_late(Range block, const ShiftPair<T>& shifts) const {
    const Panel<S> h = form_.h;
    for (int k = block.end - 3; k > block.begin; --k) {
      if (!follows_small_row(h, k)) continue;
      S head = h(k, k - 1), second = zero<S>(), third = zero<S>();
      introduce(h.from(k, k), shifts).reflect_column(head, second, third);
      if (abs1(second) + abs1(third) >= rounding_near(h, k)) continue;
      h.set(k, k - 1, head);
      return {k, block.end};
    }
    return block;
  }

  // Calls visit(stretch, its first bulge, whether it ends its chain) for each long stretch of the last sweep.
  template <class Visit>
  BATCHEIG_INLINE void for_each_stretch(Visit visit) const {
    const bool is_long = form_.extent(block_).size() >= crew_.tuning.long_chains_from;
    const int chains = groups_of(is_long ? longest_chain : longest_chain / 2, waiting_);
    for (int done = 0, chain = 0; chain < chains; ++chain) {
      const int bulges = (waiting_ - done) / (chains - chain), moves = block_.size() - 1 + 3 * (bulges - 1);
      for (int move = 0; move < moves; move += long_stretch) {
        const Range own{move, smaller(move + long_stretch, moves)};
        visit(Stretch{block_, bulges, own, reflectors_ + done * form_.n, form_.n}, done, own.end == moves);
      }
      done += bulges;
    }
  }

  // A stretch has the reflectors of the rows. This one has those of the columns.
  BATCHEIG_INLINE Stretch of_columns(Stretch stretch) const {
    stretch.reflectors += is_pencil<Form> * recorded_;
    return stretch;
  }

  BATCHEIG_INLINE void replay_beside(const Stretch& stretch, Range columns) const {
    Replay<S>::from_left(stretch, form_.h, columns);
    if constexpr (is_pencil<Form>) Replay<S>::from_left(stretch, form_.t, columns);
  }
  BATCHEIG_INLINE void replay_above(const Stretch& stretch, Range rows) const {
    Replay<S>::from_right(of_columns(stretch), form_.h, rows);
    if constexpr (is_pencil<Form>) Replay<S>::from_right(of_columns(stretch), form_.t, rows);
  }
  BATCHEIG_STAGE void replay_on_bases(Range rows) const {
    for_each_stretch([&](const Stretch& stretch, int, bool) {
      if (form_.z) Replay<S>::from_right(of_columns(stretch), form_.z, rows);
      if constexpr (is_pencil<Form>)
        if (form_.q) Replay<S>::from_right(stretch, form_.q, rows);
    });
  }

  BATCHEIG_INLINE Range near_to(const Stretch& stretch, Range all) const {
    if (all.size() <= crew_.tuning.largest_near_sweep) return all;
    return {round_down<S>(stretch.window().begin), stretch.window().end};
  }

  // Replays a stretch on `all` that is not near it. Beside that, calls `go_on` once the columns up to `needed` are
  // ready.
  template <class GoOn>
  BATCHEIG_INLINE void update_the_rest(const Stretch& stretch, int needed, Range all, GoOn go_on) const {
    const Range near = near_to(stretch, all);
    // A block's last reflector spans a column beyond it.
    const int ready = needed ? smaller(near.end + round_up<S>(needed + 1 - near.end), all.end) : near.end;
    const Range beside{ready, all.end}, above{all.begin, near.begin};
    const int size = piece_size(beside.size() + above.size(), Replay<S>::strip, crew_, 3);
    const int items_beside = groups_of(size, beside.size());
    crew_.parallel_for(1 + items_beside + groups_of(size, above.size()), [&](int index) {
      if (index > items_beside) return replay_above(stretch, piece_of(above, size, index - items_beside - 1));
      if (index > 0) return replay_beside(stretch, piece_of(beside, size, index - 1));
      if (ready > near.end) replay_beside(stretch, {near.end, ready});
      go_on();
    });
  }

  // Moves the chain over a long stretch, and updates the rows and columns near it.
  BATCHEIG_STAGE void advance(const Stretch& stretch, const ShiftPair<T>* shifts, Range all) const {
    const bool is_small = all.size() <= crew_.tuning.largest_near_sweep;
    const Range near = near_to(stretch, all);
    const int step = all.size() <= crew_.tuning.largest_direct_sweep ? long_stretch : short_stretch;
    for (int move = stretch.moves.begin; move < stretch.moves.end; move += step) {
      const Stretch part{stretch.block,
                         stretch.tracks,
                         {move, smaller(move + step, stretch.moves.end)},
                         stretch.reflectors,
                         stretch.stride};
      // Strips are whole segments, which may overrun the end of `all` but no other.
      const int spare = near.end - part.window().end;
      const int replayed = is_small && spare >= 4 ? spare : round_down<S>(spare);
      const Range nearest{round_down<S>(part.window().begin), near.end - replayed};
      chase(part, shifts, nearest);
      if (replayed > 0) replay_beside(part, {nearest.end, near.end});
      if (near.begin < nearest.begin) replay_above(part, {near.begin, nearest.begin});
    }
  }

  // Makes the reflectors, and applies them to the rows and columns `nearest`. The bulges of one move are independent,
  // so their square roots and divisions overlap.
  BATCHEIG_STAGE void chase(const Stretch stretch, const ShiftPair<T>* shifts, Range nearest) const {
    const Panel<S> h = form_.h;
    const Range block = stretch.block;
    for (int move = stretch.moves.begin; move < stretch.moves.end; ++move) {
      const int first = larger(move - block.size() + 4, 0) / 3, last = smaller(move / 3, stretch.tracks - 1);
      const auto for_each_bulge = [&](auto step) BATCHEIG_INLINE_LAMBDA {
        for (int b = first, k = block.begin + move - 3 * b; b <= last; ++b, k -= 3) step(*stretch.at(b, k), k, b);
      };
      for_each_bulge([&](SmallReflector<S>& reflector, int k, int b) BATCHEIG_INLINE_LAMBDA {
        reflector = k == block.begin ? introduce(Corner<S>(form_, k).entries, shifts[b]) : push(h.from(k, k - 1));
      });
      for_each_bulge([&](const SmallReflector<S>& reflector, int k, int)
                         BATCHEIG_INLINE_LAMBDA { reflect_from_left(h, reflector, k, {k, nearest.end}); });
      if constexpr (is_pencil<Form>) {
        for_each_bulge([&](const SmallReflector<S>& reflector, int k, int)
                           BATCHEIG_INLINE_LAMBDA { reflect_from_left(form_.t, reflector, k, {k, nearest.end}); });
        for_each_bulge([&](const SmallReflector<S>&, int k, int b) BATCHEIG_INLINE_LAMBDA {
          *of_columns(stretch).at(b, k) = opposite_reflector(form_.t, k, k + 2 < block.end);
        });
      }
      for_each_bulge([&](const SmallReflector<S>&, int k, int b) BATCHEIG_INLINE_LAMBDA {
        const SmallReflector<Segment<S>> reflector = in_every_lane(*of_columns(stretch).at(b, k));
        reflect_from_right(h, reflector, k, {nearest.begin, smaller(k + 4, block.end)});
        if constexpr (is_pencil<Form>) {
          reflect_from_right(form_.t, reflector, k, {nearest.begin, smaller(k + 3, block.end)});
          form_.t.set(k + 1, k, zero<S>()), form_.t.set(k + 2, k, zero<S>());
        }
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

  const Form form_;
  const Crew& crew_;
  const int recorded_;
  SmallReflector<S>* const reflectors_;
  Range block_{};
  int waiting_ = 0;  // the bulges of the last sweep, until the bases have them
};

}  // namespace batcheig::BATCHEIG_TARGET::dense
