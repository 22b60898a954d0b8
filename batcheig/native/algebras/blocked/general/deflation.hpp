// Aggressive early deflation (Braman, Byers and Mathias, 2002). The Schur form of a window at the bottom of the block
// makes a spike of the subdiagonal entry above it. Eigenvalues with a negligible entry in the spike are done, and the
// others are the next shifts.
#pragma once

#include "algebras/blocked/general/hessenberg.hpp"
#include "algebras/blocked/general/reorder.hpp"

namespace batcheig::BATCHEIG_TARGET::dense {

// Entries below this are dropped whatever their neighbours.
template <class T>
constexpr T negligible_entry = Limits<T>::tiny / Limits<T>::eps;

// A copy of the window, from row and column 1 on. Column 0 is for the spike.
template <class S>
class DeflationWindow {
  using T = Real<S>;

 public:
  DeflationWindow(const Similarity<S>& whole, Range rows, Arena& arena)
      : scope_(arena),
        whole_(whole),
        rows_(rows),
        size_(rows.size()),
        subdiagonal_(whole.h(rows.begin, rows.begin - 1)),
        own_{Panel<S>::square(size_ + 1, arena), Panel<S>::square(size_ + 1, arena), size_ + 1} {
    BATCHEIG_ASSERT(rows.begin > 0 && rows.end <= whole.n);
    copy(whole.h.from(rows.begin, rows.begin), own_.h.from(1, 1), size_, size_);
    for (int k = 0; k <= size_; ++k) own_.z.set(k, k, one<S>());
  }

  // The caller brings this to Schur form.
  const Similarity<S>& form() const { return own_; }

  // Gathers the eigenvalues that stay at the top, and returns their number. They go to `shifts`, the best last.
  BATCHEIG_STAGE int deflate(Complex<T>* shifts) const {
    const Panel<S> t = own_.h;
    int end = size_ + 1;
    // LAPACK moves every block to the bottom to test it. Testing it first where it is saves nearly all exchanges.
    for (int next = end; next > 1;) {
      const int size = size_of_block_before(t, next);
      next -= size;
      if (is_converged(next, size) && sink(next, size, end) && is_converged(end - size, size)) end -= size;
    }
    read_eigenvalues(t, {1, end}, shifts);
    return end - 1;
  }

  // Returns the first `kept` rows to Hessenberg form, and puts the window back into the unreduced `block`.
  BATCHEIG_STAGE void commit(int kept, Range block, const Crew& crew, Arena& arena) const {
    sort_if_graded(kept + 1);
    for (int k = 1; k <= kept; ++k) own_.h.set(k, 0, conj(own_.z(1, k)) * subdiagonal_);
    HessenbergReduction<S>(own_, {0, kept + 1}, crew, arena).run(Basis::given);

    const Range all = whole_.extent(block);
    const int top = rows_.begin, beside = all.end - rows_.end;
    const Panel<S> h = whole_.h, u = own_.z.from(1, 1), above = h.from(all.begin, top);
    const Multiplier<S> multiply(whole_.n, size_, crew, arena);
    multiply(Update::assign, above, above, u, top - all.begin, size_, size_);
    copy(own_.h.from(1, 0), h.from(top, top - 1), size_, size_ + 1);
    if (whole_.z) multiply(Update::assign, whole_.z.from(0, top), whole_.z.from(0, top), u, whole_.n, size_, size_);
    if (beside > 0) {
      const Panel<S> adjoint = Panel<S>::zeros(size_, size_, arena),
                     result = Panel<S>::uninitialised(size_, beside, arena);
      copy_adjoint(u, adjoint, size_, size_);
      multiply(Update::assign, result, adjoint, h.from(top, rows_.end), size_, beside, size_);
      copy(result, h.from(top, rows_.end), size_, beside);
    }
  }

 private:
  // LAPACK's test (xLAQR3), relative to the eigenvalue.
  bool is_converged(int k, int size) const {
    T value = abs1(block_eigenvalue(own_.h, k));
    if (value == 0) value = abs1(subdiagonal_);
    const T spike = abs1(subdiagonal_) * max(abs1(own_.z(1, k)), abs1(own_.z(1, k + size - 1)));
    return spike <= max(negligible_entry<T>, Limits<T>::eps * value);
  }

  // Moves a block down until it ends before row `end`.
  bool sink(int k, int size, int end) const {
    while (k + size < end) {
      const int below = starts_pair(own_.h, k + size) ? 2 : 1;
      if (!swap_blocks(own_, k, size, below)) return false;
      k += below;
    }
    return true;
  }

  // A graded matrix keeps its small eigenvalues only if they return below the large ones.
  void sort_if_graded(int end) const {
    const Panel<S> t = own_.h;
    for (int k = 1, size; k < end; k += size) {
      size = starts_pair(t, k) ? 2 : 1;
      const T value = abs1(block_eigenvalue(t, k));
      for (int at = k; at > 1;) {
        const int above = size_of_block_before(t, at);
        at -= above;
        if (!(abs1(block_eigenvalue(t, at)) * 4 < value) || !swap_blocks(own_, at, above, size)) break;
      }
    }
  }

  ArenaScope scope_;
  const Similarity<S> whole_;
  const Range rows_;
  const int size_;
  const S subdiagonal_;
  const Similarity<S> own_;
};

}  // namespace batcheig::BATCHEIG_TARGET::dense
