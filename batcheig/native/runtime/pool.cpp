#include "runtime/pool.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/system.hpp"

namespace batcheig {
namespace {

struct Job {
  const std::function<void(int)>& body;
  const int seats;
  int seats_taken = 1;
  std::atomic<int> helpers{0};
  std::exception_ptr error{};
};

class Pool {
 public:
  void run(Job& job) {
    {
      const std::lock_guard lock(mutex_);
      while (threads_ < job.seats - 1 && add_thread()) ++threads_;
      open_.push_back(&job);
    }
    for (int seat = 1; seat < job.seats; ++seat) work_arrived_.notify_one();
    take_seat(job, 0);
    {
      const std::lock_guard lock(mutex_);
      close(job);
    }
    // The helpers are on their last and smallest chunks, often over sooner than this thread could be woken.
    const auto patience = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
    while (job.helpers > 0 && std::chrono::steady_clock::now() < patience) std::this_thread::yield();
    std::unique_lock lock(mutex_);
    helper_left_.wait(lock, [&] { return job.helpers == 0; });
  }

 private:
  void close(Job& job) { open_.erase(std::remove(open_.begin(), open_.end(), &job), open_.end()); }

  void take_seat(Job& job, int seat) {
    try {
      job.body(seat);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!job.error) job.error = std::current_exception();
    }
  }

  [[noreturn]] void serve() {
    std::unique_lock lock(mutex_);
    for (;;) {
      work_arrived_.wait(lock, [&] { return !open_.empty(); });
      Job& job = *open_.front();
      const int seat = job.seats_taken++;
      if (job.seats_taken == job.seats) close(job);
      ++job.helpers;
      lock.unlock();
      take_seat(job, seat);
      lock.lock();
      if (--job.helpers == 0) helper_left_.notify_all();
    }
  }

  // If the system refuses, the job runs on the threads that there are.
  bool add_thread() {
    return start_thread([](void* pool) { static_cast<Pool*>(pool)->serve(); }, this);
  }

  std::mutex mutex_;
  std::condition_variable work_arrived_, helper_left_;
  std::vector<Job*> open_;
  int threads_ = 0;
};

// Never destroyed, since its threads never end. A forked child abandons the parent's, whose lock may be held.
Pool* pool = (on_fork(nullptr, nullptr, [] { pool = new Pool; }), new Pool);

}  // namespace

void run_on_pool(int threads, const std::function<void(int)>& body) {
  if (threads <= 1) return body(0);
  Job job{body, threads};
  pool->run(job);
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace batcheig
