// Threads inside a matrix. A thread that has a matrix leads a team, and those that have none left join one. The leader
// can do every item of a loop itself, and waits only for items that a helper has begun.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>

#include "runtime/crew.hpp"
#include "runtime/interruption.hpp"

namespace batcheig {

class Team {
 public:
  Team(int most_members, Interruption& interruption);

  // For the leader. `share` returns false, with nothing done, if it has no helper or is inside a loop already.
  bool share(int count, Crew::Body body, const void* closure, bool backwards);
  void dismiss();

  // Returns the new member's place. One thread at a time.
  int enlist();
  // Takes items until the team is dismissed.
  void help(int place, Arena& arena);

  bool is_full() const { return members_ == most_members_; }
  int members() const { return members_; }
  bool is_dismissed() const { return dismissed_; }
  bool interrupted() { return interruption_.poll(); }

 private:
  // The items [first, end) that are left of one member's part, in one word. Others take from the far end.
  struct alignas(128) Part {
    std::atomic<std::uint64_t> items;
    bool take(bool is_own, int& item);
  };

  void take_items(int place, Arena* arena);
  template <class Condition>
  void await(bool may_yield, Condition holds);
  void wake_sleepers();

  Interruption& interruption_;
  const int most_members_;
  const std::unique_ptr<Part[]> parts_;
  std::atomic<int> members_{0};
  std::atomic<bool> dismissed_{false};

  // The open loop. A helper reads it only while it holds an item.
  alignas(128) Crew::Body body_ = nullptr;
  const void* closure_ = nullptr;
  std::atomic<unsigned> loops_{0};
  alignas(128) std::atomic<int> unfinished_{0};

  alignas(128) std::atomic<int> sleepers_{0};
  std::mutex mutex_;
  std::condition_variable changed_;
  std::exception_ptr error_;
};

// The teams of one call, one for each of the pool's first seats.
class Teams {
 public:
  Teams(int leaders, int most_members, Interruption& interruption);

  // Each thread begins with this. Returns the team that it leads, or null.
  Team* arrive(int seat);
  // Helps the smallest team that is still at work and has room, until there is none.
  void help();

 private:
  std::deque<Team> teams_;
  std::mutex mutex_;
  int arrived_ = 0;
};

}  // namespace batcheig
