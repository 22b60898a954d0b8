#include "algebras/lapack/routines.hpp"

#include <map>
#include <stdexcept>
#include <string>

namespace batcheig::lapack {
namespace {

// Filled once, before the first solve that reads it, and never destroyed: a daemon thread may outlive main.
std::map<std::string, void*>& table() {
  static auto* const routines = new std::map<std::string, void*>;
  return *routines;
}

}  // namespace

void define(const char* name, void* address) { table().try_emplace(name, address); }

void* find(char prefix, const char* name) {
  const std::string full_name = prefix + std::string(name);
  const auto found = table().find(full_name);
  if (found == table().end()) throw std::runtime_error("SciPy's LAPACK has no " + full_name);
  return found->second;
}

}  // namespace batcheig::lapack
