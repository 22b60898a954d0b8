#include "runtime/batch.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

namespace batcheig {
namespace {

template <class T>
T read(const char* address, bool swapped) {
  char bytes[sizeof(T)];
  std::memcpy(bytes, address, sizeof bytes);
  if (swapped) std::reverse(bytes, bytes + sizeof bytes);
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

double from_half(std::uint16_t bits) {
  const int exponent = (bits >> 10) & 31, fraction = bits & 1023;
  if (exponent == 31) return std::numeric_limits<double>::quiet_NaN();  // infinity is refused just the same
  const double magnitude = exponent ? (1024 + fraction) * double(1 << exponent) * 0x1p-25 : fraction * 0x1p-24;
  return bits >> 15 ? -magnitude : magnitude;
}

double read_float(const char* address, int size, bool swapped) {
  switch (size) {
    case 2: return from_half(read<std::uint16_t>(address, swapped));
    case 4: return read<float>(address, swapped);
    case 8: return read<double>(address, swapped);
    default: return double(read<long double>(address, swapped));
  }
}

template <class Signed>
double read_integer(const char* address, const Encoding& encoding) {
  if (encoding.kind == 'i') return double(read<Signed>(address, encoding.swapped));
  return double(read<std::make_unsigned_t<Signed>>(address, encoding.swapped));
}

}  // namespace

Number read_number(const char* address, const Encoding& encoding) {
  const auto [kind, size, swapped] = encoding;
  if (kind == 'f') return {read_float(address, size, swapped), 0};
  if (kind == 'c') return {read_float(address, size / 2, swapped), read_float(address + size / 2, size / 2, swapped)};
  if (kind == 'b') return {double(*address != 0), 0};
  switch (size) {
    case 1: return {read_integer<std::int8_t>(address, encoding), 0};
    case 2: return {read_integer<std::int16_t>(address, encoding), 0};
    case 4: return {read_integer<std::int32_t>(address, encoding), 0};
    default: return {read_integer<std::int64_t>(address, encoding), 0};
  }
}

char* locate(const Array& array, Index index) {
  char* address = array.data;
  for (int axis = array.batch_rank - 1; axis > 0; --axis) {
    address += index % array.extents[axis] * array.strides[axis];
    index /= array.extents[axis];
  }
  return array.batch_rank ? address + index * array.strides[0] : address;
}

}  // namespace batcheig
