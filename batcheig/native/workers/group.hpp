// The matrices that are solved side by side: choosing them, loading them and storing their results.
#pragma once

#include "pipelines/steps/status.hpp"
#include "runtime/crew.hpp"
#include "simd/prefetcher.hpp"
#include "workers/transfer.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class V>
class Group {
 public:
  static constexpr int lanes = width<V>;

  // The crew shares the loading and storing of a large matrix.
  explicit Group(const Crew* crew = nullptr) : crew_(crew) {}

  // Takes the next unsolved matrices from [next, end). False if there are none.
  BATCHEIG_INLINE bool gather(const Array& status, Index& next, Index end) {
    static constexpr char all_ok[lanes] = {};
    consecutive_ = next + lanes <= end && status.evenly_spaced && (status.step == 1 || lanes == 1) &&
                   !__builtin_memcmp(status.data + next * status.step, all_ok, lanes);
    if (!consecutive_) return gather_scattered(status, next, end);
    index_[0] = next;
    next += count_ = lanes;
    return true;
  }

  // Fills `part` of a. For the lower triangle the diagonal is made real.
  template <Part part, class S, class Size>
  BATCHEIG_INLINE void load(const Source& source, Matrix<S, Size>& a) const {
    if (!load_dense(source, a)) load_any(source, part, a.data, a.stride, a.n);
    if constexpr (is_complex<S> && part == Part::lower) {
      if (source.adjoint) for_each_entry<part>(a, [](S& x) { x = conj(x); });
      for (int i = 0; i < a.n; ++i) a(i, i).im = V(0);
    }
  }

  // Fills the first columns of a, which need not be square.
  template <class S>
  void load_columns(const Array& array, Matrix<S>& a, int columns) const {
    for_each_slab(array, array.row_stride, a.n, [&](char* const* starts, int first, int count) BATCHEIG_INLINE_LAMBDA {
      Transfer<S>::read(starts, array.encoding, array.row_stride, array.column_stride, Part::whole, a.data + first,
                        a.stride, count, columns);
    });
  }

  // `sweeps` is about the fewest that the solve will take. The first output is fetched, and one other.
  BATCHEIG_INLINE void plan_prefetch(const Batch& batch, int sweeps, Prefetcher& prefetcher, int other = 1) const {
    const auto plan = [&](int stream, const Array& array, Index first) {
      const Index bytes = lanes * array.dense_step;
      // More would leave the cache before it is needed.
      if (consecutive_ && bytes <= 64 << 10 && first + lanes <= batch.count)
        prefetcher.plan(stream, array.data + first * array.dense_step, int(bytes), sweeps);
    };
    plan(0, batch.a.parts[0], index_[0] + lanes);
    plan(1, batch.outputs[0], index_[0]);
    plan(2, batch.outputs[other], index_[0]);
  }

  // Updates `starts` to where each lane's matrix begins, and returns whether any has moved.
  bool moved(const Source& source, const char** starts) const {
    const Starts now = starts_in(source.parts[0]);
    bool changed = source.part_count > 1;  // separate components need not move together
    for (int l = 0; l < lanes; ++l) {
      changed |= now.of[l] != starts[l];
      starts[l] = now.of[l];
    }
    return changed;
  }

  // Writes the column-major `data`, which it may spoil, with NaN in the lanes that are not ok.
  template <class S, class Rows, class Columns>
  BATCHEIG_INLINE void store(const Array& out, S* data, Index stride, Rows rows, Columns columns,
                             const Mask<V> ok) const {
    // A failed lane may hold a stray NaN of the workspace, whose bits would survive the sum below.
    if (__builtin_expect(any(!ok), 0))
      for (int j = 0; j < columns; ++j)
        for (int i = 0; i < rows; ++i) data[i + j * stride] = select(ok, data[i + j * stride], zero<S>());
    // Adding zero settles the sign of zeros, which may depend on a lane's neighbours.
    const V addend = select(ok, V(0), V(Element<V>(__builtin_nan(""))));
    if constexpr (is_fixed<Rows> && is_fixed<Columns> && lanes == 1) {
      if (Transfer<S>::is_native(out.encoding))
        return Transfer<S>::write_lone(start_of(out, index_[0]), out, data, rows, columns, addend);
    } else if constexpr (is_fixed<Rows> && is_fixed<Columns>) {
      if (consecutive_ && Transfer<S>::is_dense(out, rows, columns))
        return Transfer<S>::template write_dense<Rows::value, Columns::value>(out, index_[0], data, addend);
    }
    for_each_slab(out, out.row_stride, rows, [&](char* const* starts, int first, int count) BATCHEIG_INLINE_LAMBDA {
      Transfer<S>::write(starts, out, data + first, stride, count, columns, addend);
    });
  }

  // Writes a whole number for each matrix, in 64 bits, with -1 in the lanes that are not ok.
  void store_count(const Array& out, const V& count, const Mask<V> ok) const {
    const Starts starts = starts_in(out);
    const V counts = select(ok, count, V(-1));
    for (int l = 0; l < count_; ++l) {
      const Index number = Index(lane(counts, l));
      __builtin_memcpy(starts.of[l], &number, sizeof number);
    }
  }

  // Writes each matrix's status, and returns how many failed.
  BATCHEIG_INLINE int report(const Array& out, const LaneStatus<V>& status) const {
    if (!any(!status.ok())) return 0;
    const Starts starts = starts_in(out);
    int failures = 0;
    for (int l = 0; l < count_; ++l) {
      *starts.of[l] = char(status[l]);
      failures += status[l] != BATCHEIG_OK;
    }
    return failures;
  }

 private:
  struct Starts {
    char* of[lanes];
  };

  static BATCHEIG_INLINE char* start_of(const Array& array, Index index) {
    return array.evenly_spaced ? array.data + index * array.step : locate(array, index);
  }

  BATCHEIG_STAGE Starts starts_in(const Array& array) const {
    Starts starts;
    if (consecutive_ && array.evenly_spaced) {
      char* const first = array.data + index_[0] * array.step;
      for (int l = 0; l < lanes; ++l) starts.of[l] = first + l * array.step;
    } else {
      for (int l = 0; l < lanes; ++l) starts.of[l] = start_of(array, consecutive_ ? index_[0] + l : index_[l]);
    }
    return starts;
  }

  // Calls move(starts, first, count) to cover the rows, which are `down` bytes apart.
  template <class Move>
  BATCHEIG_INLINE void for_each_slab(const Array& array, Index down, int rows, Move move) const {
    constexpr int slab = 64;
    const Starts starts = starts_in(array);
    if constexpr (lanes == 1) {
      if (crew_ && crew_->team) {
        return crew_->parallel_for((rows + slab - 1) / slab, [&](int item) {
          const int first = item * slab;
          char* const start = starts.of[0] + first * down;
          move(&start, first, rows - first < slab ? rows - first : slab);
        });
      }
    }
    move(starts.of, 0, rows);
  }

  BATCHEIG_STAGE bool gather_scattered(const Array& status, Index& next, Index end) {
    int count = 0;
    Index index = next;
    for (; index < end && count < lanes; ++index) {
      index_[count] = index;
      count += Status(*start_of(status, index)) == BATCHEIG_OK;
    }
    next = index;
    count_ = count;
    // Spare lanes repeat the first matrix: they need no iteration of their own, and store the same result again.
    for (int l = count; l < lanes; ++l) index_[l] = index_[0];
    return count > 0;
  }

  template <class S, class Size>
  BATCHEIG_INLINE bool load_dense(const Source& source, Matrix<S, Size>& a) const {
    if constexpr (is_fixed<Size> && lanes == 1) {
      if (const Array& array = source.parts[0]; !source.positions && Transfer<S>::is_native(array.encoding)) {
        Transfer<S>::read_lone(start_of(array, index_[0]), array, source.adjoint, a);
        return true;
      }
    } else if constexpr (is_fixed<Size>) {
      if (consecutive_ && !source.positions && !source.adjoint && Transfer<S>::is_dense(source.parts[0], a.n, a.n)) {
        Transfer<S>::template read_dense<Size::value>(source.parts[0], index_[0], a.data);
        return true;
      }
    }
    return false;
  }

  template <class S>
  BATCHEIG_STAGE void load_any(const Source& source, Part part, S* data, Index stride, int n) const {
    if (source.positions) return load_packed(source, data, stride, n);
    const Array& array = source.parts[0];
    const Index down = source.adjoint ? array.column_stride : array.row_stride;
    const Index across = source.adjoint ? array.row_stride : array.column_stride;
    for_each_slab(array, down, n, [&](char* const* starts, int first, int count) BATCHEIG_INLINE_LAMBDA {
      Transfer<S>::read(starts, array.encoding, down, across, first ? Part::whole : part, data + first, stride, count,
                        part == Part::lower ? first + count : n);
    });
  }

  template <class S>
  void load_packed(const Source& source, S* data, Index stride, int n) const {
    const int* position = source.positions;
    const bool one_part = source.part_count == 1;
    Starts starts = starts_in(source.parts[0]);
    for (int i = 0; i < n; ++i) {
      for (int j = 0; j <= i; ++j, ++position) {
        const Array& array = source.parts[one_part ? 0 : *position];
        if (!one_part) starts = starts_in(array);
        Transfer<S>::read_entry(starts.of, one_part ? *position * array.column_stride : 0, array.encoding,
                                data[i + j * stride]);
      }
    }
  }

  const Crew* const crew_;
  Index index_[lanes];  // only the first, if they are consecutive
  int count_;
  bool consecutive_;
};

}  // namespace batcheig::BATCHEIG_TARGET
