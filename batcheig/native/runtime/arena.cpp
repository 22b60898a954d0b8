#include "runtime/arena.hpp"

#include <cstddef>
#include <memory>
#include <new>
#include <vector>

namespace batcheig {
namespace {

constexpr std::align_val_t alignment{128};  // a cache line on Apple's cores, a prefetched pair on Intel's

struct Release {
  void operator()(void* memory) const { ::operator delete(memory, alignment); }
};

struct Block {
  std::unique_ptr<void, Release> memory;
  std::size_t bytes = 0;
};

}  // namespace

struct Arena::Blocks : std::vector<Block> {};

Arena::Arena() = default;
Arena::~Arena() { delete blocks_; }

void* Arena::take(std::size_t bytes) {
  if (!blocks_) blocks_ = new Blocks;
  if (std::size_t(taken_) == blocks_->size()) blocks_->emplace_back();
  Block& block = (*blocks_)[taken_];
  if (block.bytes < bytes) {
    block = {};
    block.memory.reset(::operator new(bytes, alignment));
    block.bytes = bytes;
  }
  ++taken_;
  return block.memory.get();
}

int Arena::mark() const { return taken_; }
void Arena::rewind(int mark) { taken_ = mark; }

}  // namespace batcheig
