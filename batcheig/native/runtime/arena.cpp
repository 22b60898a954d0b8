#include "runtime/arena.hpp"

#include <cstddef>
#include <memory>
#include <new>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace batcheig {
namespace {

constexpr std::size_t line = 128;  // a cache line on Apple's cores, a prefetched pair on Intel's
constexpr std::size_t huge_page = 2 << 20;

// Small requests share one allocation, since a dozen take as long as a small solve. AddressSanitizer wants them apart.
#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t shared_bytes = 1;
#else
constexpr std::size_t shared_bytes = 32 << 10;
#endif

std::size_t round_up(std::size_t bytes, std::size_t unit) { return (bytes + unit - 1) / unit * unit; }

struct Release {
  std::align_val_t alignment;
  void operator()(void* memory) const { ::operator delete(memory, alignment); }
};

struct Block {
  std::unique_ptr<void, Release> memory;
  std::size_t bytes = 0;
  std::size_t shared_end = 0;  // how much of the shared allocation this request and the earlier ones hold

  // Small pages cost a large solve a fault for every 4 KiB, and then misses in the address cache.
  void reallocate(std::size_t wanted) {
    memory.reset();
    bytes = 0;
    if (const std::size_t whole = round_up(wanted, huge_page); whole <= wanted + wanted / 16) wanted = whole;
    const Release release{std::align_val_t(wanted < huge_page ? line : huge_page)};
    memory = {::operator new(wanted, release.alignment), release};
    bytes = wanted;
#ifdef __linux__
    if (bytes >= huge_page) madvise(memory.get(), bytes / huge_page * huge_page, MADV_HUGEPAGE);
#endif
  }
};

}  // namespace

struct Arena::Blocks : std::vector<Block> {
  Blocks() { reserve(32); }
  alignas(line) char shared[shared_bytes];
};

Arena::Arena() = default;
Arena::~Arena() { delete blocks_; }

void* Arena::take(std::size_t bytes) {
  if (!blocks_) blocks_ = new Blocks;
  if (std::size_t(taken_) == blocks_->size()) blocks_->emplace_back();
  Block& block = (*blocks_)[taken_];
  const std::size_t start = block.shared_end = taken_ ? (*blocks_)[taken_ - 1].shared_end : 0;
  const bool is_small = bytes <= shared_bytes - start;
  if (is_small)
    block.shared_end += round_up(bytes, line);
  else if (block.bytes < bytes)
    block.reallocate(bytes);
  ++taken_;
  return is_small ? blocks_->shared + start : block.memory.get();
}

int Arena::mark() const { return taken_; }
void Arena::rewind(int mark) { taken_ = mark; }

}  // namespace batcheig
