// Moving matrices between the caller's arrays and lanes. `starts` holds the address of each lane's matrix.
// Adjacent numbers of the right type go by transposition, and anything else entry by entry.
#pragma once

#include "runtime/batch.hpp"
#include "simd/scaling.hpp"
#include "simd/transpose.hpp"

namespace batcheig::BATCHEIG_TARGET {

inline Array transposed(Array array) {
  exchange(array.row_stride, array.column_stride);
  array.dense_step = 0;
  return array;
}

// A matrix that is alone is transposed by whole entries, and a complex64 moves as one double.
template <class S>
struct WholeEntry {
  using Type = double;
};
template <>
struct WholeEntry<float> {
  using Type = float;
};

template <class S>
struct Transfer {
  using V = Real<S>;
  using T = Element<V>;
  static constexpr int lanes = width<V>, parts = is_complex<S> ? 2 : 1, size = parts * sizeof(T);
  static constexpr int shortest_run = Band<S>::shortest_run;

  static BATCHEIG_INLINE bool is_native(const Encoding& encoding) {
    return encoding.kind == (is_complex<S> ? 'c' : 'f') && encoding.size == size && !encoding.swapped;
  }

  // Whether the array is a plain C-ordered stack of this type.
  static BATCHEIG_INLINE bool is_dense(const Array& array, int rows, int columns) {
    return array.dense_step == rows * columns * size && is_native(array.encoding);
  }

  // Consecutive matrices of a dense array, each as one run.
  template <int N>
  static BATCHEIG_INLINE void read_dense(const Array& array, Index first, S* data) {
    const Consecutive<N * N> starts{array.data + first * (N * N * size)};
    for (int l = 0; l < lanes; l += Band<S>::lanes) Band<S>(starts, l).read(0, Fixed<N * N>{}, FlatOrder<N, N>{data});
  }

  template <int Rows, int Columns>
  static BATCHEIG_INLINE void write_dense(const Array& array, Index first, S* data, V addend) {
    const Consecutive<Rows * Columns> starts{array.data + first * (Rows * Columns * size)};
    if constexpr (Rows * Columns >= shortest_run) {
      for (int l = 0; l < lanes; l += Band<S>::lanes)
        Band<S>(starts, l).write(0, Fixed<Rows * Columns>{}, FlatOrder<Rows, Columns>{data}, addend);
    } else {
      add(addend, data, Rows, Rows, Columns);
      write_entries<T>(starts, Columns * size, size, data, Rows, Rows, Columns);
    }
  }

  // One matrix of a fixed size, entry by entry.
  template <class Size>
  static BATCHEIG_INLINE void read_lone(const char* start, const Array& array, bool transposed, Matrix<S, Size>& a) {
    for (int i = 0; i < a.n; ++i)
      for (int j = 0; j < a.n; ++j)
        __builtin_memcpy(transposed ? &a(j, i) : &a(i, j), start + i * array.row_stride + j * array.column_stride,
                         size);
  }

  static BATCHEIG_INLINE void write_lone(char* start, const Array& out, S* data, int rows, int columns, V addend) {
    add(addend, data, rows, rows, columns);
    write_entries<T>(&start, out.row_stride, out.column_stride, data, rows, rows, columns);
  }

  // Fills at least `part` of the column-major `data`. Entry (i, j) is at i * down + j * across.
  static BATCHEIG_STAGE void read(char* const* starts, const Encoding encoding, Index down, Index across, Part part,
                                  S* data, Index stride, int rows, int columns) {
    if constexpr (lanes > 1) {
      const bool by_rows = across == size && columns >= shortest_run;
      if (is_native(encoding) && (by_rows || (down == size && rows >= shortest_run))) {
        const int lines = by_rows ? rows : columns, n = by_rows ? columns : rows;
        for (int l = 0; l < lanes; l += Band<S>::lanes) {
          const Band<S> band(starts, l);
          for (int k = 0; k < lines; ++k) {
            const int needed = part == Part::whole ? n : by_rows ? k + 1 : n - k;
            const int length = needed < shortest_run ? shortest_run : needed, skip = by_rows ? 0 : n - length;
            const Line line = by_rows ? Line{data + k, stride} : Line{data + k * stride + skip, 1};
            band.read(k * (by_rows ? down : across) + skip * size, length, line);
          }
        }
        return;
      }
    } else if (is_native(encoding) && can_tile(across, rows, columns)) {
      return for_each_tile(*starts, down, part, rows, columns, [=](char* tile, int i, int j) {
        Tile::copy(tile, down, data + i + j * stride, stride * size);
      });
    } else if (is_native(encoding) && down == size) {
      for (int j = 0; j < columns; ++j) {
        const Index first = part == Part::lower ? j : 0;
        __builtin_memcpy(data + first + j * stride, *starts + first * size + j * across, (rows - first) * size);
      }
      return;
    }
    for (int i = 0; i < rows; ++i)
      for (int j = 0; j < (part == Part::lower ? i + 1 : columns); ++j)
        read_entry(starts, i * down + j * across, encoding, data[i + j * stride]);
  }

  static BATCHEIG_INLINE void read_entry(char* const* starts, Index offset, const Encoding& encoding, S& to) {
    if (!is_native(encoding)) return read_converting(starts, offset, encoding, to);
    for (int l = 0; l < lanes; ++l)
      for (int p = 0; p < parts; ++p)
        __builtin_memcpy(&lane(number(to, p), l), starts[l] + offset + p * sizeof(T), sizeof(T));
  }

  // Writes `data` + `addend`, and may spoil `data`.
  static BATCHEIG_STAGE void write(char* const* starts, const Array& out, S* data, Index stride, int rows, int columns,
                                   V addend) {
    const Index down = out.row_stride, across = out.column_stride;
    if constexpr (lanes > 1) {
      const bool by_rows = across == size && columns >= shortest_run;
      if (is_native(out.encoding) && (by_rows || (down == size && rows >= shortest_run))) {
        for (int l = 0; l < lanes; l += Band<S>::lanes) {
          const Band<S> band(starts, l);
          if (by_rows)
            for (int i = 0; i < rows; ++i) band.write(i * down, columns, Line{data + i, stride}, addend);
          else
            for (int j = 0; j < columns; ++j) band.write(j * across, rows, Line{data + j * stride, 1}, addend);
        }
        return;
      }
    }
    add(addend, data, stride, rows, columns);
    // The only other encoding is single precision, under precision="double".
    if (!is_native(out.encoding)) return write_entries<float>(starts, down, across, data, stride, rows, columns);
    if (lanes == 1 && can_tile(across, rows, columns)) {
      return for_each_tile(*starts, down, Part::whole, rows, columns, [=](char* tile, int i, int j) {
        Tile::copy(data + i + j * stride, stride * size, tile, down);
      });
    }
    if (lanes == 1 && down == size) {
      for (int j = 0; j < columns; ++j) __builtin_memcpy(*starts + j * across, data + j * stride, Index(rows) * size);
      return;
    }
    write_entries<T>(starts, down, across, data, stride, rows, columns);
  }

 private:
  using Tile = Square<typename WholeEntry<S>::Type>;

  static BATCHEIG_INLINE bool can_tile(Index across, int rows, int columns) {
    return size * Tile::side == sizeof(typename Tile::Row) && across == size && rows >= Tile::side &&
           columns >= Tile::side;
  }

  // Calls visit(address, i, j) along the rows of one of the caller's matrices. The last tiles overlap their neighbours.
  template <class Visit>
  static BATCHEIG_INLINE void for_each_tile(char* start, Index down, Part part, int rows, int columns, Visit visit) {
    for (int next = 0; next < rows; next += Tile::side) {
      const int i = next < rows - Tile::side ? next : rows - Tile::side;
      const int last = part == Part::lower ? i : columns - Tile::side;
      for (int j = 0; j < last; j += Tile::side) visit(start + i * down + j * size, i, j);
      visit(start + i * down + last * size, i, last);
    }
  }

  static BATCHEIG_INLINE void add(const V& addend, S* data, Index stride, int rows, int columns) {
    for (int j = 0; j < columns; ++j)
      for (int i = 0; i < rows; ++i)
        for (int p = 0; p < parts; ++p) number(data[i + j * stride], p) = number(data[i + j * stride], p) + addend;
  }

  template <int Entries>
  struct Consecutive {
    char* first;
    BATCHEIG_INLINE char* operator[](int l) const { return first + l * (Entries * size); }
  };

  struct Line {
    S* first;
    Index step;
    BATCHEIG_INLINE S& operator()(Index k) const { return first[k * step]; }
  };

  template <int Rows, int Columns>
  struct FlatOrder {
    S* data;
    BATCHEIG_INLINE S& operator()(Index k) const { return data[k / Columns + k % Columns * Rows]; }
  };

  static BATCHEIG_STAGE void read_converting(char* const* starts, Index offset, const Encoding& encoding, S& to) {
    for (int l = 0; l < lanes; ++l) {
      const Number x = read_number(starts[l] + offset, encoding);
      for (int p = 0; p < parts; ++p) lane(number(to, p), l) = T(p ? x.im : x.re);
    }
  }

  template <class Stored, class Starts>
  static BATCHEIG_INLINE void write_entries(Starts starts, Index down, Index across, S* data, Index stride, int rows,
                                            int columns) {
    for (int i = 0; i < rows; ++i) {
      for (int l = 0; l < lanes; ++l) {
        char* const row = starts[l] + i * down;
        for (int j = 0; j < columns; ++j) {
          for (int p = 0; p < parts; ++p) {
            const Stored x = Stored(lane(number(data[i + j * stride], p), l));
            __builtin_memcpy(row + j * across + p * sizeof x, &x, sizeof x);
          }
        }
      }
    }
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
