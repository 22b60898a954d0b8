#pragma once

#include <nanobind/nanobind.h>

namespace batcheig {

// Adds what compiled callers need to the module.
void bind_entry(nanobind::module_& module);

}  // namespace batcheig
