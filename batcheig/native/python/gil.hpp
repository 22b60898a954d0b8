#pragma once

#include <Python.h>
#include <unistd.h>

namespace batcheig {

// At exit Python ends a daemon thread that asks for the GIL, by an unwinding that would abort the process once it
// reached nanobind. Such a thread sleeps instead, as it does from Python 3.14 on.
inline void restore_gil(PyThreadState* state) {
  struct SleepIfUnwound {
    bool restored = false;
    ~SleepIfUnwound() {
      while (!restored) pause();
    }
  } guard;
  PyEval_RestoreThread(state);
  guard.restored = true;
}

}  // namespace batcheig
