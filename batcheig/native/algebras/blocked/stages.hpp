// An algebra tells its `Observer` which stage begins. bench/serial_shares.cpp has one.
#pragma once

namespace batcheig::BATCHEIG_TARGET {

enum class Stage { other, reduction, iteration, vectors };

struct Unobserved {
  static void enter(Stage) {}
};

}  // namespace batcheig::BATCHEIG_TARGET
