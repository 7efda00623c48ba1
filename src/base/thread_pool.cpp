#include "heed/thread_pool.hpp"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#ifdef __linux__
#include <sched.h>
#endif

#include "base/errors.hpp"
#include "base/matrix.hpp"

namespace heed {
namespace {

Index usable_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return detail::larger(1, std::thread::hardware_concurrency());
}

// One call of run(), on its caller's stack.
struct Job {
  const Executor::Task& task;
  Index count;
  Index begun = 0;
  Index running = 0;
  std::exception_ptr error = nullptr;
  Job* older = nullptr;
};

}  // namespace

// A caller works on its own job until every task has begun, and waits only for tasks that are running. So nested and
// concurrent calls cannot deadlock.
class ThreadPool::Workers {
 public:
  Workers() = default;
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  ~Workers() {
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      stopping_ = true;
    }
    work_arrived_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  void start_thread() {
    threads_.emplace_back([this] { serve(); });
  }
  Index thread_count() const { return static_cast<Index>(threads_.size()); }

  void run(Job& job) {
    std::unique_lock<std::mutex> lock(mutex_);
    job.older = newest_;
    newest_ = &job;
    for (Index i = 1; i < job.count && i <= thread_count(); ++i) work_arrived_.notify_one();
    while (job.begun < job.count) run_next_task(job, lock);
    task_ended_.wait(lock, [&] { return job.running == 0; });
    Job** link = &newest_;
    while (*link != &job) link = &(*link)->older;
    *link = job.older;
  }

 private:
  void serve() {
    std::unique_lock<std::mutex> lock(mutex_);
    while (!stopping_) {
      Job* job = newest_;
      while (job != nullptr && job->begun == job->count) job = job->older;
      if (job != nullptr) {
        run_next_task(*job, lock);
      } else {
        work_arrived_.wait(lock);
      }
    }
  }

  void run_next_task(Job& job, std::unique_lock<std::mutex>& lock) {
    const Index index = job.begun++;
    ++job.running;
    lock.unlock();
    std::exception_ptr error;
    try {
      job.task(index);
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    if (error && !job.error) {
      job.error = std::move(error);
      job.begun = job.count;
    }
    if (--job.running == 0) task_ended_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable work_arrived_, task_ended_;
  Job* newest_ = nullptr;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

ThreadPool::ThreadPool() : ThreadPool(usable_cores()) {}

ThreadPool::ThreadPool(Index threads) : workers_(std::make_unique<Workers>()) {
  if (threads < 1) detail::refuse("a ThreadPool needs at least 1 thread, but got ", threads);
  for (Index i = 1; i < threads; ++i) workers_->start_thread();
}

ThreadPool::~ThreadPool() = default;

Index ThreadPool::concurrency() const { return workers_->thread_count() + 1; }

void ThreadPool::run(Index count, const Executor::Task& task) {
  if (count < 0) detail::refuse("the count of tasks is negative: ", count);
  Job job{task, count};
  workers_->run(job);
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace heed
