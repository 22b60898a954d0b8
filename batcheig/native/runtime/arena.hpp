// One thread's workspace. Declared here so that kernels need no allocator of their own; defined in arena.cpp.
#pragma once

namespace batcheig {

class Arena {
 public:
  Arena();
  ~Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  // Uninitialised memory on its own cache lines, valid until a rewind past it. Throws std::bad_alloc.
  void* take(decltype(sizeof 0) bytes);
  // Memory is kept after a rewind, so a loop soon stops allocating.
  int mark() const;
  void rewind(int mark);

 private:
  struct Blocks;
  Blocks* blocks_ = nullptr;
  int taken_ = 0;
};

}  // namespace batcheig
