// The little that we need of the C interface by which XLA calls a foreign function, so that building needs no jaxlib.
// It is stable within a major version. A test compares each offset and code with the installed jaxlib's header.
#pragma once

#include <cstddef>
#include <cstdint>

namespace batcheig::xla {

constexpr int major_version = 0;
constexpr int asks_for_metadata = 1, executing = 3;
constexpr int array_attribute = 1, text_attribute = 4;
constexpr int invalid_argument = 3, out_of_memory = 8, internal_error = 13;
enum Element : int {
  boolean = 1,
  int8 = 2,
  int32 = 4,
  int64 = 5,
  float32 = 11,
  float64 = 12,
  complex64 = 15,
  complex128 = 18
};

// How most of its structs begin.
struct Head {
  std::size_t bytes;
  struct Extension* extension;
};

struct Version {
  Head head;
  int major, minor;
};

struct Metadata {
  std::size_t bytes;
  Version version;
  std::uint32_t traits;
};

struct Extension {
  std::size_t bytes;
  int kind;
  Extension* next;
  Metadata* metadata;  // if it asks for that
};

struct Complaint {
  Head head;
  const char* message;
  int code;
};

struct Runtime {
  Head head;
  Version version;
  const void* unused;
  void* (*make_error)(Complaint*);
};

struct Buffer {
  Head head;
  Element element;
  void* data;
  std::int64_t rank;
  std::int64_t* shape;
};

struct Buffers {
  Head head;
  std::int64_t count;
  int* kinds;
  Buffer** items;
};

struct Text {
  const char* characters;
  std::size_t length;
};

struct Numbers {
  Element element;
  std::size_t count;
  void* data;
};

struct Attributes {
  Head head;
  std::int64_t count;
  int* kinds;
  Text** names;
  void** values;
};

struct Frame {
  Head head;
  const Runtime* runtime;
  void* context;
  int stage;
  Buffers operands, results;
  Attributes attributes;
};

// Solves a call that arrays/jax/foreign.py made. Returns null, or an error of the runtime's.
void* handle(Frame* frame) noexcept;

}  // namespace batcheig::xla
