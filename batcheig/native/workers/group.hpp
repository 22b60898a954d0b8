// The matrices that are solved side by side, and their way from the caller's arrays into lanes and back.
#pragma once

#include "../batch.hpp"
#include "../kernels/scaling.hpp"
#include "../kernels/status.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class V>
class Group {
 public:
  using T = Element<V>;
  static constexpr int lanes = width<V>;

  // Takes the next unsolved matrices from [next, end). False if there are none.
  BATCHEIG_INLINE bool gather(const Array& status, Index& next, Index end) {
    int count = 0;
    Index index = next;
    for (; index < end && count < lanes; ++index) {
      index_[count] = index;
      count += Status(*start_of(status, index)) == Status::ok;
    }
    next = index;
    count_ = count;
    // Spare lanes repeat a matrix, and so need no iteration of their own.
    for (int l = count; l < lanes; ++l) index_[l] = index_[0];
    return count > 0;
  }

  // Fills `part` of a. For the lower triangle the diagonal is made real.
  template <Part part, class S, class Size>
  BATCHEIG_INLINE void load(const Source& source, Matrix<S, Size>& a) const {
    const Encoding& encoding = source.parts[0].encoding;
    if (source.positions) {
      load_packed(source, a);
    } else if (is_native<S>(encoding)) {
      load_square<part>(source, a, NativeReader{});
    } else {
      load_converting<part>(source, a);
    }
    if constexpr (is_complex<S> && part == Part::lower) {
      if (source.adjoint) for_each_entry<part>(a, [](S& x) { x = conj(x); });
      for (int i = 0; i < a.n; ++i) a(i, i).im = V(0);
    }
  }

  // Updates `starts` to where each lane's matrix begins, and returns whether any has moved.
  bool moved(const Source& source, const char** starts) const {
    // Separate components need not move together.
    bool changed = source.part_count > 1;
    for (int l = 0; l < lanes; ++l) {
      const char* const start = start_of(source.parts[0], index_[l]);
      changed |= start != starts[l];
      starts[l] = start;
    }
    return changed;
  }

  // Writes the column-major `data`, which it spoils, with NaN in the lanes that are not ok.
  template <class S, class Rows, class Columns>
  BATCHEIG_INLINE void store(const Array& out, S* data, Index stride, Rows rows, Columns columns,
                             const Mask<V> ok) const {
    // Adding zero settles the sign of zeros, which may depend on a lane's neighbours.
    const auto settle = [&](const V& x) { return select(ok, x + V(0), V(T(__builtin_nan("")))); };
    for (int j = 0; j < columns; ++j) {
      for (int i = 0; i < rows; ++i) {
        S& x = data[i + j * stride];
        if constexpr (is_complex<S>)
          x = {settle(x.re), settle(x.im)};
        else
          x = settle(x);
      }
    }
    if (is_native<S>(out.encoding))
      scatter<T>(out, data, stride, rows, columns);
    else
      scatter_narrowing(out, data, stride, rows, columns);
  }

  // Writes each matrix's status, and returns how many failed.
  BATCHEIG_INLINE int report(const Array& out, const LaneStatus<V>& status) const {
    if (!any(!status.ok())) return 0;
    int failures = 0;
    for (int l = 0; l < count_; ++l) {
      *start_of(out, index_[l]) = char(status[l]);
      failures += status[l] != Status::ok;
    }
    return failures;
  }

 private:
  template <class S>
  static BATCHEIG_INLINE bool is_native(const Encoding& encoding) {
    return encoding.kind == (is_complex<S> ? 'c' : 'f') && encoding.size == sizeof(S) / lanes && !encoding.swapped;
  }

  static BATCHEIG_INLINE char* start_of(const Array& array, Index index) {
    return array.evenly_spaced ? array.data + index * array.step : locate(array, index);
  }

  struct NativeReader {
    template <class S>
    BATCHEIG_INLINE void operator()(const char* from, S& to, int l) const {
      if constexpr (is_complex<S>) {
        (*this)(from, to.re, l);
        (*this)(from + sizeof(T), to.im, l);
      } else {
        T x;
        __builtin_memcpy(&x, from, sizeof x);
        lane(to, l) = x;
      }
    }
  };

  struct ConvertingReader {
    Encoding encoding;

    template <class S>
    BATCHEIG_INLINE void operator()(const char* from, S& to, int l) const {
      const Number x = read_number(from, encoding);
      if constexpr (is_complex<S>) {
        lane(to.re, l) = T(x.re);
        lane(to.im, l) = T(x.im);
      } else {
        lane(to, l) = T(x.re);
      }
    }
  };

  template <Part part, class S, class Size, class Reader>
  BATCHEIG_INLINE void load_square(const Source& source, Matrix<S, Size>& a, Reader read) const {
    const Array array = source.parts[0];
    const Index down = source.adjoint ? array.column_stride : array.row_stride;
    const Index across = source.adjoint ? array.row_stride : array.column_stride;
    const Size n = a.n;
    // A band of rows at a time, so that its lanes are filled while it is in the cache.
    const int band = is_fixed<Size> || n <= 12 ? int(n) : 1;
    for (int top = 0; top < n; top += band) {
      for (int l = 0; l < lanes; ++l) {
        const char* const start = start_of(array, index_[l]);
        for (int i = top; i < top + band; ++i)
          for (int j = 0; j < (part == Part::lower ? i + 1 : n); ++j) read(start + i * down + j * across, a(i, j), l);
      }
    }
  }

  template <Part part, class S, class Size>
  __attribute__((noinline)) void load_converting(const Source& source, Matrix<S, Size>& a) const {
    load_square<part>(source, a, ConvertingReader{source.parts[0].encoding});
  }

  template <class S, class Size>
  __attribute__((noinline)) void load_packed(const Source& source, Matrix<S, Size>& a) const {
    const int* position = source.positions;
    const bool one_part = source.part_count == 1;
    for (int i = 0; i < a.n; ++i) {
      for (int j = 0; j <= i; ++j, ++position) {
        const Array array = source.parts[one_part ? 0 : *position];
        const Index offset = one_part ? *position * array.column_stride : 0;
        const auto fill = [&](auto read) {
          for (int l = 0; l < lanes; ++l) read(start_of(array, index_[l]) + offset, a(i, j), l);
        };
        is_native<S>(array.encoding) ? fill(NativeReader{}) : fill(ConvertingReader{array.encoding});
      }
    }
  }

  template <class Stored, class S>
  static BATCHEIG_INLINE void write(char* to, const S& from, int l) {
    if constexpr (is_complex<S>) {
      write<Stored>(to, from.re, l);
      write<Stored>(to + sizeof(Stored), from.im, l);
    } else {
      const Stored x = Stored(lane(from, l));
      __builtin_memcpy(to, &x, sizeof x);
    }
  }

  template <class Stored, class S, class Rows, class Columns>
  BATCHEIG_INLINE void scatter(const Array out, const S* data, Index stride, Rows rows, Columns columns) const {
    const int band = is_fixed<Rows> || rows <= 12 ? int(rows) : 1, count = count_;
    for (int top = 0; top < rows; top += band) {
      for (int l = 0; l < count; ++l) {
        char* const start = start_of(out, index_[l]);
        for (int i = top; i < top + band; ++i)
          for (int j = 0; j < columns; ++j)
            write<Stored>(start + i * out.row_stride + j * out.column_stride, data[i + j * stride], l);
      }
    }
  }

  // Results of precision="double" go back to single precision.
  template <class S>
  __attribute__((noinline)) void scatter_narrowing(const Array& out, const S* data, Index stride, int rows,
                                                   int columns) const {
    scatter<float>(out, data, stride, rows, columns);
  }

  Index index_[lanes];
  int count_;
};

}  // namespace batcheig::BATCHEIG_TARGET
