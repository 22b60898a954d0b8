// Moving matrices between the caller's arrays and lanes. `starts` holds the address of each lane's matrix.
// Adjacent numbers of the right type go by transposition, and anything else entry by entry.
#pragma once

#include "../batch.hpp"
#include "../kernels/scaling.hpp"
#include "transpose.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
struct Transfer {
  using V = Real<S>;
  using T = Element<V>;
  static constexpr int lanes = width<V>, parts = is_complex<S> ? 2 : 1, size = parts * sizeof(T);
  static constexpr int shortest_run = (Square<T>::side + parts - 1) / parts;

  static BATCHEIG_INLINE bool is_native(const Encoding& encoding) {
    return encoding.kind == (is_complex<S> ? 'c' : 'f') && encoding.size == size && !encoding.swapped;
  }

  // Fills at least `part` of a. Entry (i, j) is at i * down + j * across.
  template <Part part, class Size>
  static BATCHEIG_INLINE void read(char* const* starts, const Encoding& encoding, Index down, Index across,
                                   Matrix<S, Size>& a) {
    if constexpr (is_fixed<Size>) {
      constexpr int n = Size::value;
      if (is_native(encoding) && across == size && down == n * size)
        return read_run<V>(starts, 0, n * n * parts, FlatOrder<n, n>{a.data});
    }
    read_strided(starts, encoding, down, across, part, a.data, a.stride, a.n);
  }

  static BATCHEIG_INLINE void read_entry(char* const* starts, Index offset, const Encoding& encoding, S& to) {
    if (!is_native(encoding)) return read_converting(starts, offset, encoding, to);
    for (int l = 0; l < lanes; ++l)
      for (int p = 0; p < parts; ++p)
        __builtin_memcpy(&lane(component(&to, 0, p), l), starts[l] + offset + p * sizeof(T), sizeof(T));
  }

  // `data` is column-major.
  template <class Rows, class Columns>
  static BATCHEIG_INLINE void write(char* const* starts, const Array& out, S* data, Index stride, Rows rows,
                                    Columns columns) {
    if constexpr (is_fixed<Rows> && is_fixed<Columns>) {
      constexpr int height = Rows::value, length = Columns::value;
      if (is_native(out.encoding) && out.column_stride == size && (height == 1 || out.row_stride == length * size)) {
        if constexpr (height * length >= shortest_run)
          return write_run<V>(starts, 0, height * length * parts, FlatOrder<height, length>{data});
        else
          return write_entries<T>(starts, length * size, size, data, stride, rows, columns);
      }
    }
    write_strided(starts, out, data, stride, rows, columns);
  }

 private:
  // Real number k of the entries that start at `first` and lie `step` apart.
  static BATCHEIG_INLINE V& component(S* first, Index step, int k) {
    if constexpr (is_complex<S>)
      return k % 2 ? first[k / 2 * step].im : first[k / 2 * step].re;
    else
      return first[k * step];
  }

  struct Line {
    S* first;
    Index step;
    BATCHEIG_INLINE V& operator()(int k) const { return component(first, step, k); }
  };

  template <int Rows, int Columns>
  struct FlatOrder {
    S* data;
    BATCHEIG_INLINE V& operator()(int k) const {
      return component(data + k / (Columns * parts), Rows, k % (Columns * parts));
    }
  };

  __attribute__((noinline)) static void read_converting(char* const* starts, Index offset, const Encoding& encoding,
                                                        S& to) {
    for (int l = 0; l < lanes; ++l) {
      const Number x = read_number(starts[l] + offset, encoding);
      for (int p = 0; p < parts; ++p) lane(component(&to, 0, p), l) = T(p ? x.im : x.re);
    }
  }

  __attribute__((noinline)) static void read_strided(char* const* starts, const Encoding encoding, Index down,
                                                     Index across, Part part, S* data, Index stride, int n) {
    if constexpr (lanes > 1) {
      if (is_native(encoding) && n >= shortest_run && (across == size || down == size)) {
        const bool by_rows = across == size;
        for (int k = 0; k < n; ++k) {
          const int needed = part == Part::whole ? n : by_rows ? k + 1 : n - k;
          const int length = needed < shortest_run ? shortest_run : needed, skip = by_rows ? 0 : n - length;
          const Line line = by_rows ? Line{data + k, stride} : Line{data + k * stride + skip, 1};
          read_run<V>(starts, k * (by_rows ? down : across) + skip * size, length * parts, line);
        }
        return;
      }
    }
    for (int i = 0; i < n; ++i)
      for (int j = 0; j < (part == Part::lower ? i + 1 : n); ++j)
        read_entry(starts, i * down + j * across, encoding, data[i + j * stride]);
  }

  template <class Stored, class Rows, class Columns>
  static BATCHEIG_INLINE void write_entries(char* const* starts, Index down, Index across, S* data, Index stride,
                                            Rows rows, Columns columns) {
    for (int i = 0; i < rows; ++i) {
      for (int l = 0; l < lanes; ++l) {
        char* const row = starts[l] + i * down;
        for (int j = 0; j < columns; ++j) {
          for (int p = 0; p < parts; ++p) {
            const Stored x = Stored(lane(component(data + i + j * stride, 0, p), l));
            __builtin_memcpy(row + j * across + p * sizeof x, &x, sizeof x);
          }
        }
      }
    }
  }

  __attribute__((noinline)) static void write_strided(char* const* starts, const Array& out, S* data, Index stride,
                                                      int rows, int columns) {
    const Index down = out.row_stride, across = out.column_stride;
    // The only other encoding is single precision, under precision="double".
    if (!is_native(out.encoding)) return write_entries<float>(starts, down, across, data, stride, rows, columns);
    if constexpr (lanes > 1) {
      if (across == size && columns >= shortest_run) {
        for (int i = 0; i < rows; ++i) write_run<V>(starts, i * down, columns * parts, Line{data + i, stride});
        return;
      }
    }
    write_entries<T>(starts, down, across, data, stride, rows, columns);
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
