// The QR algorithm: from Hessenberg to Schur form. It works up from the last unreduced block. A small block takes
// Francis's double shifts, as in LAPACK's xLAHQR. A large one alternates early deflation, whose window is solved by
// this same algorithm, with sweeps of the shifts that it yields, as in xLAQR0. On a pencil it is the QZ algorithm.
#pragma once

#include "algebras/blocked/general/deflation.hpp"
#include "algebras/blocked/general/sweep.hpp"
#include "algebras/qr_constants.hpp"

namespace batcheig::BATCHEIG_TARGET::dense {

template <class S, class Form = Similarity<S>>
class QrIteration {
  using T = Real<S>;
  using C = Complex<T>;

 public:
  QrIteration(const Form& form, const Crew& crew, Arena& arena)
      : scope_(arena),
        form_(form),
        crew_(crew),
        arena_(arena),
        sweeper_(form, smaller(form.n / 6 + 1, most_bulges), crew, arena),
        values_(take<C>(arena, largest_window)),
        shifts_(take<ShiftPair<T>>(arena, most_bulges)) {}

  // Returns false if it did not converge, or was interrupted.
  BATCHEIG_STAGE bool run(Range active) {
    int stalled = 0;  // steps since the last eigenvalue
    for (int end = active.end, steps = 0; end > active.begin;) {
      const Range block{split(active.begin, end), end};
      if constexpr (is_pencil<Form>) {
        if (const int k = find_infinite(form_, block); k < block.end && block.size() > 1) {
          sweeper_.update_bases();
          if (crew_.interrupted()) return false;
          split_infinite(form_, block, k);
          continue;
        }
      }
      if (block.size() == 2) sweeper_.update_bases();
      if (block.size() <= 2 && finish(block)) {
        end = block.begin;
        stalled = 0;
        continue;
      }
      if (++steps > 30 * larger(active.size(), 10) || ++stalled > 300 || crew_.interrupted()) return false;
      if (block.size() == 2) continue;
      if (stalled >= 2 * impatient_from && deflate_impatiently(block, stalled)) continue;
      const int window = window_size(block, stalled);
      if (window == 0)
        double_shift_step(block, stalled);
      else
        end -= multishift_step(block, window, stalled);
      if (failed_windows_ > 2) return false;  // each has cost as much as hundreds of sweeps
      if (end != block.end) stalled = 0;
    }
    sweeper_.update_bases();
    return !crew_.interrupted();
  }

 private:
  static constexpr int most_bulges = 53;

  // Returns whether a block of one or two rows is now finished.
  bool finish(Range block) const {
    if constexpr (is_pencil<Form>) {
      // Splitting a block may bring a zero to light, so its halves are looked at again.
      if (block.size() == 1 && find_infinite(form_, block) == block.begin)
        form_.t.set(block.begin, block.begin, zero<S>());
      return block.size() == 1 || (split_block(form_, block.begin) && starts_pair(form_.h, block.begin));
    } else {
      if (block.size() == 2) standardize_block(form_, block.begin);
      return true;
    }
  }

  // Zeroes the last negligible subdiagonal entry, and returns its row.
  int split(int begin, int end) const {
    const Panel<S> h = form_.h;
    for (int k = end - 1; k > begin; --k) {
      const T subdiagonal = abs1(h(k, k - 1));
      T nearby = abs1(h(k - 1, k - 1)) + abs1(h(k, k));
      if (nearby == 0) nearby = abs1(h(k + 1, k)) + (k > 1 ? abs1(h(k - 1, k - 2)) : 0);
      if (subdiagonal <= negligible_entry<T> ||
          (subdiagonal <= Limits<T>::eps * nearby && (is_pencil<Form> || spares_small_values(h.from(k - 1, k - 1))))) {
        h.set(k, k - 1, zero<S>());
        return k;
      }
    }
    return begin;
  }

  // Looser tests, for a block that has `stalled` for too many steps: a bulge underflows on its way past faint entries.
  bool deflate_impatiently(Range block, int stalled) const {
    const Panel<S> h = form_.h;
    // From this size on, a step is worth many sweeps.
    const bool is_normwise = stalled >= normwise_from(smaller(block.size(), crew_.tuning.early_deflation_from));
    T largest = 0;
    for (int k = block.begin + 1; is_normwise && k < block.end; ++k) largest = max(largest, size_of_block(h, k - 1));
    bool has_split = false;
    for (int k = block.begin + 1; k < block.end; ++k)
      if (abs1(h(k, k - 1)) <= Limits<T>::eps * max(largest, size_of_block(h, k - 1)))
        h.set(k, k - 1, zero<S>()), has_split = true;
    return has_split;
  }

  // Ahues and Tisseur's test of a 2×2 block: |b c| ≤ eps |d| |a - d|.
  static bool spares_small_values(Panel<S> block) {
    const T b = abs1(block(0, 1)), c = abs1(block(1, 0)), d = abs1(block(1, 1)), gap = abs1(block(0, 0) - block(1, 1));
    const T sum = max(b, c) + max(d, gap);
    return min(b, c) * (max(b, c) / sum) <=
           max(negligible_entry<T>, Limits<T>::eps * (min(d, gap) * (max(d, gap) / sum)));
  }

  // Zero for a block that is better off without early deflation. In a large matrix, as in LAPACK, even small blocks
  // have it: many sweeps of two shifts would carry the large eigenvalues of a graded matrix up through the small ones.
  // So has a small matrix, once it is seen to be steeply graded.
  int window_size(Range block, int stalled) {
    const int rows = block.size();
    if (rows < crew_.tuning.least_deflated_block) return 0;
    if (stalled > 3 && size_of_block(form_.h, block.end - 2) < Limits<T>::eps * size_of_block(form_.h, block.begin))
      is_steep_ = true;
    if (form_.n < crew_.tuning.early_deflation_from && !is_steep_) return 0;
    const int usual = smaller(6 + (form_.keeps_all() ? form_.n : rows) * 2 / 25, 160);
    return smaller(usual << smaller(stalled / 5, 2), smaller(rows / 2, largest_window));
  }

  // From nowhere in particular near row k, to break a cycle.
  ShiftPair<T> exceptional_shifts(int k) const {
    const Corner<S> last(form_, k - 1), before(form_, k - 2);
    const T size = abs1(last.entries(1, 0)) + abs1(before.entries(1, 0));
    const C centre = C(last.entries(1, 1)) + C(T(exceptional_real) * size), offset(0, T(exceptional_imaginary) * size);
    return {centre + offset, is_complex<S> ? centre + offset : centre - offset};
  }

  void double_shift_step(Range block, int stalled) {
    ShiftPair<T> shifts;
    if (stalled % exceptional_period == 0) {
      shifts = exceptional_shifts(stalled % (2 * exceptional_period) ? block.begin + 2 : block.end - 1);
    } else {
      const BlockRoots<S> roots(Corner<S>(form_, block.end - 2).entries);
      shifts = {roots.is_pair || is_complex<S> ? roots.first : roots.second, roots.second};
    }
    sweeper_.update_bases();
    sweeper_.sweep(block, &shifts, 1);
  }

  // Returns how many eigenvalues it left in Schur form at the bottom.
  BATCHEIG_STAGE int multishift_step(Range block, int size, int stalled) {
    const int kept = deflate_early(block, size), found = size - kept;
    block.end -= found;
    if (4 * found > size) return found;  // another look is likely to find more, for less than a sweep
    int count = pair_shifts(kept, smaller(size / 3, most_bulges));
    if (count == 0 || (found == 0 && stalled % 6 == 0)) {
      count = larger(count, 1);
      for (int b = 0; b < count; ++b) shifts_[b] = exceptional_shifts(block.end - 1 - 2 * b);
    }
    sweeper_.sweep(block, shifts_, count);
    return found;
  }

  // Returns how many of the window's eigenvalues stay, and leaves them in `values_`.
  int deflate_early(Range block, int size) {
    const DeflationWindow<S, Form> window(form_, {block.end - size, block.end}, arena_);
    const Crew alone{nullptr, crew_.tuning};
    int kept = -1;
    sweeper_.update_bases([&] {
      if (!QrIteration(window.form(), alone, arena_).run({1, size + 1})) return;
      if ((kept = window.deflate(values_)) < size) window.restore(kept, alone, arena_);
    });
    if (kept < 0) {
      ++failed_windows_;
      for (int k = 0; k < size; ++k) values_[k] = C(Corner<S>(window.form(), k + 1).entries(0, 0));
      return size;
    }
    if (kept < size) window.commit(block, crew_, arena_);
    return kept;
  }

  // Takes at most `wanted` pairs from the end of the `available` values.
  int pair_shifts(int available, int wanted) const {
    int count = 0, single = -1;
    for (int k = available - 1; k >= 0 && count < wanted; --k) {
      if (!is_complex<S> && values_[k].im != 0) {
        shifts_[count++] = {values_[k], conj(values_[k])};
        --k;
      } else if (single < 0) {
        single = k;
      } else {
        shifts_[count++] = {values_[single], values_[k]};
        single = -1;
      }
    }
    return count;
  }

  ArenaScope scope_;
  const Form form_;
  const Crew& crew_;
  Arena& arena_;
  Sweeper<S, Form> sweeper_;
  C* const values_;
  ShiftPair<T>* const shifts_;
  int failed_windows_ = 0;
  bool is_steep_ = false;
};

}  // namespace batcheig::BATCHEIG_TARGET::dense
