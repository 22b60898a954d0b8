// Calling a Fortran routine with ordinary arguments: values are passed by address, pointers as they are.
#pragma once

#include "algebras/lapack/routines.hpp"
#include "simd/storage.hpp"

namespace batcheig::BATCHEIG_TARGET {

using lapack::Int;

template <class T>
struct FortranArgument {
  T value;
  void* address() { return &value; }
};
template <>
struct FortranArgument<int> : FortranArgument<Int> {};
template <class T>
struct FortranArgument<T*> {
  T* value;
  void* address() { return const_cast<void*>(static_cast<const void*>(value)); }
};

template <class S>
class Routine {
 public:
  // Names without the type's letter; the second is for complex S where it differs, as in "sytrd", "hetrd".
  explicit Routine(const char* name, const char* complex_name = nullptr)
      : address_(lapack::find("sdcz"[2 * is_complex<S> + (sizeof(Real<S>) == 8)],
                              is_complex<S> && complex_name ? complex_name : name)) {}

  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    const lapack::Admission admission;
    reinterpret_cast<void (*)(Address<Arguments>...)>(address_)(FortranArgument<Arguments>{arguments}.address()...);
  }

  // For a routine whose last argument is `info`: true on success.
  template <class... Arguments>
  bool succeeds(Arguments... arguments) const {
    Int info = 0;
    (*this)(arguments..., &info);
    return info == 0;
  }

 private:
  template <class>
  using Address = void*;
  void* address_;
};

// Runs `call(work, size)` twice: to ask for the best size of the workspace, and with it.
template <class S, class Call>
bool with_workspace(Arena& arena, Call call) {
  S best = zero<S>();
  call(&best, Int(-1));
  // Single precision may have rounded the size down.
  const Int size = Int(double(real(best)) * (1 + 2 * double(Limits<Real<S>>::eps))) + 1;
  return call(take<S>(arena, size), size);
}

}  // namespace batcheig::BATCHEIG_TARGET
