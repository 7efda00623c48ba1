#include "heed/thread_pool.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <new>
#include <stdexcept>
#include <thread>
#include <tuple>
#include <vector>

#ifdef __linux__
#include <sched.h>
#endif
#if (defined(__unix__) || defined(__APPLE__)) && !defined(__EMSCRIPTEN__)
#define HEED_HAS_FORK
#include <pthread.h>
#endif

#include "base/compiler.hpp"
#include "base/cpu_quota.hpp"
#include "base/errors.hpp"
#include "base/index.hpp"

#ifdef HEED_IS_X86_64
#include <emmintrin.h>
#endif

namespace heed {
namespace {

using detail::kCacheLine;
using Microseconds = std::chrono::microseconds;

// Waking a thread takes longer than a layer's work for one token, so a thread looks for work this long before it
// sleeps.
constexpr Microseconds kSpinTime{100};

Index allowed_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return detail::larger(1, std::thread::hardware_concurrency());
}

Index usable_cores() {
  const Index cores = allowed_cores();
#ifdef __linux__
  if (const auto quota = detail::cpu_quota()) return detail::smaller(cores, *quota);
#endif
  return cores;
}

// Grows in the child of each fork. Unlike a process's number, it costs no system call and is never reused.
unsigned forks_so_far() {
  static std::atomic<unsigned> forks{0};
#ifdef HEED_HAS_FORK
  [[maybe_unused]] static const bool is_counting =
      pthread_atfork(nullptr, nullptr, [] { ++forks; }) == 0 ? true : throw std::bad_alloc();
#endif
  return forks.load(std::memory_order_relaxed);
}

void relax() {
#ifdef HEED_IS_X86_64
  _mm_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

// Whether done() came true within the time.
template <class Condition>
bool spin_until(Microseconds time, const Condition& done) {
  if (done()) return true;
  const auto end = std::chrono::steady_clock::now() + time;
  do {
    for (int i = 0; i < 16; ++i) {
      relax();
      if (done()) return true;
    }
  } while (std::chrono::steady_clock::now() < end);
  return false;
}

}  // namespace

// A caller works on its own job until every task has begun, and waits only for tasks that are running. So nested and
// concurrent calls cannot deadlock.
class ThreadPool::Workers {
 public:
  // One call of run(), on its caller's stack.
  struct alignas(kCacheLine) Job {
    const Executor::Task& task;
    Index count;
    std::atomic<Index> begun{0};
    std::atomic<Index> helpers{0};  // the pool's threads that are working on it
    std::atomic<bool> failed{false};
    std::exception_ptr error = nullptr;
    Job* older = nullptr;

    // Runs task `index`, and then those that nobody has begun.
    void work_from(Index index) {
      try {
        for (; index < count; index = begun++) task(index);
      } catch (...) {
        begun = count;
        if (!failed.exchange(true)) error = std::current_exception();
      }
    }
  };

  // With more threads than cores, one that spins keeps another from working.
  explicit Workers(Index threads) : spin_time_(threads <= allowed_cores() ? kSpinTime : Microseconds{0}) {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  ~Workers() {
    {
      const Lock lock(mutex_);
      stopping_ = true;
      ++posts_;
    }
    work_arrived_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  void start_thread() {
    threads_.emplace_back([this] { serve(); });
  }

  // In the child of a fork the threads are gone, and one of them may have held the mutex.
  bool are_gone() const { return forks_ != forks_so_far(); }
  Index thread_count() const { return are_gone() ? 0 : static_cast<Index>(threads_.size()); }

  void run(Job& job) {
    const bool is_shared = job.count > 1 && thread_count() > 0;
    job.begun.store(1, std::memory_order_relaxed);
    if (is_shared) post(job);
    job.work_from(0);
    if (is_shared) withdraw(job);
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  // The mutex is held for a few instructions at a time, which is not worth a sleep.
  Lock locked() {
    Lock lock(mutex_, std::defer_lock);
    if (!spin_until(spin_time_, [&] { return lock.try_lock(); })) lock.lock();
    return lock;
  }

  void post(Job& job) {
    Lock lock = locked();
    job.older = newest_;
    newest_ = &job;
    const Index to_wake = detail::smaller(job.count - 1, sleepers_);
    lock.unlock();
    ++posts_;
    for (Index i = 0; i < to_wake; ++i) work_arrived_.notify_one();
  }

  void withdraw(Job& job) {
    if (are_gone()) {  // a task forked, and this is the child
      if (job.helpers != 0) throw std::runtime_error("heed: a fork inside a task lost the tasks of other threads");
      return;
    }
    {
      const Lock lock = locked();
      Job** link = &newest_;
      while (*link != &job) link = &(*link)->older;
      *link = job.older;
    }
    const auto has_ended = [&] { return job.helpers == 0; };
    if (spin_until(spin_time_, has_ended)) return;
    Lock lock(mutex_);
    ++waiting_callers_;
    helper_left_.wait(lock, has_ended);
    --waiting_callers_;
  }

  Job* open_job() const {
    Job* job = newest_;
    while (job != nullptr && job->begun >= job->count) job = job->older;
    return job;
  }

  void serve() {
    for (unsigned seen = 0; !are_gone();) {
      const bool has_news = spin_until(spin_time_, [&] { return posts_ != seen; });
      Lock lock = locked();
      if (!has_news) {
        ++sleepers_;
        work_arrived_.wait(lock, [&] { return stopping_ || open_job() != nullptr; });
        --sleepers_;
      }
      if (stopping_) return;
      seen = posts_;
      Job* job = open_job();
      if (job == nullptr) continue;
      if (job->older != nullptr) --seen;  // look again after this one
      ++job->helpers;
      lock.unlock();
      job->work_from(job->begun++);
      if (--job->helpers == 0 && waiting_callers_ > 0 && !are_gone()) {
        lock.lock();
        helper_left_.notify_all();
      }
    }
  }

  const Microseconds spin_time_;
  const unsigned forks_ = forks_so_far();
  std::vector<std::thread> threads_;
  std::atomic<Index> waiting_callers_{0};
  std::condition_variable work_arrived_, helper_left_;

  alignas(kCacheLine) std::mutex mutex_;  // with what it guards, and what idle threads watch, on one cache line
  Job* newest_ = nullptr;
  Index sleepers_ = 0;
  std::atomic<unsigned> posts_{0};
  bool stopping_ = false;
};

ThreadPool::ThreadPool() : ThreadPool(usable_cores()) {}

ThreadPool::ThreadPool(Index threads) : workers_(std::make_unique<Workers>(threads)) {
  if (threads < 1) detail::refuse("a ThreadPool needs at least 1 thread, but got ", threads);
  for (Index i = 1; i < threads; ++i) workers_->start_thread();
}

// Threads that are gone cannot be joined, nor can what they waited on be destroyed.
ThreadPool::~ThreadPool() {
  if (workers_->are_gone()) std::ignore = workers_.release();
}

Index ThreadPool::concurrency() const { return workers_->thread_count() + 1; }

void ThreadPool::run(Index count, const Executor::Task& task) {
  if (count < 0) detail::refuse("the count of tasks is negative: ", count);
  Workers::Job job{task, count};
  workers_->run(job);
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace heed
