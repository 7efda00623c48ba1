#include "attention/forward.hpp"
#include "attention/sparse/passes.hpp"
#include "attention/sparse/plain_rows.hpp"
#include "attention/sparse/tasks.hpp"

namespace heed::detail {

void run_edge_forward(Problem problem, bool avoids_stencil) {
  const EdgePlan plan(problem, Pass::forward, avoids_stencil);
  const Schedule<EdgePlan> schedule(plan, problem.options->executor, plan.most_workers());
  EdgeInputs inputs;
  Scratch counter;
  inputs.take_memory(plan, counter);
  const bool is_on_stack = plan.wants_stack() && counter.used() <= kStackSharedBytes &&
                           schedule.bytes() <= schedule.workers() * kStackScratchBytes;
  const auto run = [&](std::byte* memory) {
    Scratch scratch(memory);
    inputs.take_memory(plan, scratch);
    inputs.prepare(plan, problem);
    clear_the_rest(problem);
    schedule.run(scratch.take<std::byte>(0), is_on_stack, [&](const Cursor<EdgePlan>& at, Index task, std::byte* own) {
      run_forward_task(plan, at, task, own);
    });
  };
  with_call_memory(problem.options->workspace, is_on_stack, counter.used(), counter.used() + schedule.bytes(), run);
}

}  // namespace heed::detail
