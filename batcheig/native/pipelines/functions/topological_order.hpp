// An order of rows and columns in which every entry below the diagonal is faint, where there is one (Kahn, 1962). The
// QR algorithm then turns by small angles only. In any other order it mixes all the rows, and its errors scatter the
// eigenvalues of a chain.
#pragma once

#include "pipelines/functions/jet.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
class TopologicalOrder {
  using V = Real<S>;

 public:
  Mask<V> is_new;  // the other lanes keep their order

  BATCHEIG_STAGE TopologicalOrder(const Matrix<S>& a, Arena& arena)
      : is_new(may_be_new(a)), n_(a.n), order_(n_, arena) {
    if (any(is_new)) sort(a, arena);
  }

  BATCHEIG_STAGE void apply(const Matrix<S>& a, Matrix<S>& sorted, Matrix<S>& spare) const {
    set_zero(sorted), set_zero(spare);
    for_each_move([&](int from, int to, const Mask<V>& chosen) {
      for (int j = 0; j < n_; ++j) spare(to, j) = select(chosen, a(from, j), spare(to, j));
    });
    for_each_move([&](int from, int to, const Mask<V>& chosen) {
      for (int i = 0; i < n_; ++i) sorted(i, to) = select(chosen, spare(i, from), sorted(i, to));
    });
  }

  // From the sorted matrix's vectors to the original's.
  BATCHEIG_STAGE void undo(Matrix<S>& z, Matrix<S>& spare) const {
    for (int j = 0; j < n_; ++j)
      for (int i = 0; i < n_; ++i) spare(i, j) = z(i, j);
    for_each_move([&](int from, int to, const Mask<V>& chosen) {
      for (int j = 0; j < n_; ++j) z(from, j) = select(chosen, spare(to, j), z(from, j));
    });
  }

 private:
  // Whether i must come before j. An entry is judged by its two diagonal entries, so that grading makes none faint. One
  // that is far above its mirror image counts sooner, or a weak link would break a chain.
  static BATCHEIG_INLINE Mask<V> leads(const Matrix<S>& a, int i, int j) {
    const V entry = largest_part(a(i, j)), diagonal = min(largest_part(a(i, i)), largest_part(a(j, j)));
    return entry > min(diagonal * V(0x1p-4), max(diagonal * V(0x1p-12), largest_part(a(j, i)) * V(256)));
  }

  // The first column tells that most matrices have no such order.
  static Mask<V> may_be_new(const Matrix<S>& a) {
    Mask<V> is_one_way(a.n > 2), leads_back(false);
    for (int j = 0; j < a.n && any(is_one_way); ++j) {
      for (int i = j + 1; i < a.n; ++i) {
        const Mask<V> below = leads(a, i, j);
        is_one_way = is_one_way & !(below & leads(a, j, i)), leads_back = leads_back | below;
      }
    }
    return is_one_way & leads_back;
  }

  void sort(const Matrix<S>& a, Arena& arena) {
    const ArenaScope scope(arena);
    Vector<V> waits_for(n_, arena);  // how many rows, or -1 once it has its place
    const auto count_row = [&](int i, const V& step) {
      for (int j = 0; j < n_; ++j) waits_for[j] = waits_for[j] + (i == j ? V(0) : select(leads(a, i, j), step, V(0)));
    };
    for (int i = 0; i < n_; ++i) waits_for[i] = V(0);
    for (int i = 0; i < n_; ++i) count_row(i, V(1));
    for (int k = 0; k < n_ && any(is_new); ++k) {
      Mask<V> is_vacant = is_new;
      order_[k] = V(k);
      for (int i = 0; i < n_ && any(is_vacant); ++i) {
        const Mask<V> is_next = is_vacant & (waits_for[i] == V(0));
        if (!any(is_next)) continue;
        order_[k] = select(is_next, V(i), order_[k]), waits_for[i] = select(is_next, V(-1), waits_for[i]);
        count_row(i, select(is_next, V(-1), V(0)));
        is_vacant = is_vacant & !is_next;
      }
      is_new = is_new & !is_vacant;
    }
    for (int k = 0; k < n_ && any(is_new); ++k) order_[k] = select(is_new, order_[k], V(k));
  }

  template <class Visit>
  BATCHEIG_INLINE void for_each_move(Visit visit) const {
    for (int to = 0; to < n_; ++to)
      for (int from = 0; from < n_; ++from)
        if (const Mask<V> chosen = order_[to] == V(from); any(chosen)) visit(from, to, chosen);
  }

  const int n_;
  Vector<V> order_;
};

}  // namespace batcheig::BATCHEIG_TARGET
