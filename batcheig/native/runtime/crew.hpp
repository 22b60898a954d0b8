// What an algebra asks of its caller while inside one matrix: help with a loop, and whether to give up.
// Only templates are defined here, since every instruction set includes this file.
#pragma once

#include "runtime/arena.hpp"

namespace batcheig {

class Team;

// Without a team it runs every loop on the calling thread, and is never interrupted.
struct Crew {
  Team* team = nullptr;

  // Cheap enough to ask every few microseconds, from any turn. Once true it stays true, and the results are dropped.
  bool interrupted() const;

  // Calls turn(i) once for each i < count, on any threads, and returns when all calls have. A thread tends to get the
  // same part of each loop. After an interruption turns are skipped, so ask before trusting what they wrote.
  //
  // The turns must be independent, and cut by the problem's size alone, so that results do not depend on the threads.
  template <class Turn>
  void parallel_for(int count, const Turn& turn) const {
    if (team) return share(count, call<Turn>, &turn);
    for (int i = 0; i < count; ++i) turn(i);
  }

  // Each thread begins with the turn that it did last in a loop forwards, and so has in its cache.
  template <class Turn>
  void parallel_for_backwards(int count, const Turn& turn) const {
    share_backwards(count, call<Turn>, &turn);
  }

  // The same for turn(i, scratch), where `scratch` is the thread's own for that turn. This thread's is `arena`.
  template <class Turn>
  void parallel_for(int count, Arena& arena, const Turn& turn) const {
    const auto with_scratch = [&](int i, Arena* own) {
      Arena& scratch = own ? *own : arena;
      const int mark = scratch.mark();
      turn(i, scratch);
      scratch.rewind(mark);
    };
    const Body body = [](const void* f, int i, Arena* own) { (*static_cast<decltype(&with_scratch)>(f))(i, own); };
    if (team) return share(count, body, &with_scratch);
    for (int i = 0; i < count; ++i) body(&with_scratch, i, nullptr);
  }

  using Body = void (*)(const void* closure, int index, Arena* helpers_arena);
  void share(int count, Body body, const void* closure) const;
  void share_backwards(int count, Body body, const void* closure) const;

  template <class Turn>
  static void call(const void* turn, int index, Arena*) {
    (*static_cast<const Turn*>(turn))(index);
  }
};

}  // namespace batcheig
