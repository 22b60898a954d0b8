#pragma once

#include <Python.h>

#include <chrono>
#include <thread>

namespace batcheig {

// At exit Python ends a daemon thread that asks for the GIL, by an unwinding that would abort the process once it
// reached nanobind. Such a thread sleeps instead, as it does from Python 3.14 on.
inline void restore_gil(PyThreadState* state) {
  struct SleepIfUnwound {
    bool restored = false;
    ~SleepIfUnwound() {
      while (!restored) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } guard;
  PyEval_RestoreThread(state);
  guard.restored = true;
}

}  // namespace batcheig
