// Launchers that MPI does not speak, and launchers inside each other.
#include <ferry/mpi.h>

#include "forks.hpp"

namespace start_test {
namespace {

// MPI starts before the variables are set, and so ignores them as one that does not speak them.
void under_deaf_mpi(const Variables& variables, const std::function<void(ferry_comm&)>& body) {
  run_in_fork([&] {
    SCOPED_TRACE(testing::PrintToString(variables));
    MPI_Init(nullptr, nullptr);
    set_variables(variables);
    ferry_comm world = nullptr;
    body(world);
    MPI_Finalize();
  });
}

TEST(Launchers, OneThatMpiDoesNotSpeakIsAnErrorWithBothSizes) {
  const std::vector<std::pair<Variables, std::string>> cases{
      {{{"RANK", "0"}, {"WORLD_SIZE", "4"}}, "4 ranks .WORLD_SIZE"},
      {{{"TORCHELASTIC_RUN_ID", "none"}, {"RANK", "1"}, {"WORLD_SIZE", "2"}, {"PMI_SIZE", "1"}},
       "2 ranks .WORLD_SIZE"},
      {{{"RANK", "0"}, {"WORLD_SIZE", "4"}, {"SLURM_STEP_NUM_TASKS", "1"}}, "4 ranks .WORLD_SIZE"},
      {{{"FLUX_TASK_RANK", "0"}, {"FLUX_JOB_SIZE", "3"}}, "3 ranks .FLUX_JOB_SIZE"},
      {{{"PMIX_RANK", "2"}}, "at least 3 ranks .PMIX_RANK"},
      {{{"PMIX_RANK", "2"}, {"SLURM_STEP_NUM_TASKS", "5"}}, "5 ranks .SLURM_STEP_NUM_TASKS"},
      {{{"PALS_RANKID", "1"}}, "at least 2 ranks .PALS_RANKID"},
      {{{"PALS_RANKID", "0"}, {"PALS_LOCAL_SIZE", "6"}}, "at least 6 ranks .PALS_LOCAL_SIZE"}};
  for (const auto& [variables, claim] : cases) {
    under_deaf_mpi(variables, [text = "started " + claim + ".*of size 1"](ferry_comm& world) {
      expect_error(ferry_init(&world), FERRY_ERR_INVALID, text);
      MPI_Comm part = MPI_COMM_NULL;
      MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &part);
      expect_error(ferry_init_mpi(part, nullptr, &world), FERRY_ERR_INVALID, text);
      MPI_Comm_free(&part);
    });
  }
}

TEST(Launchers, AWorldOfOneThatIsMeantStarts) {
  for (const Variables& variables : std::vector<Variables>{
           {{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "4"}},
           {{"WORLD_SIZE", "4"}},
           {{"PMI_SIZE", "1"}, {"RANK", "1"}, {"WORLD_SIZE", "4"}, {"SLURM_STEP_NUM_TASKS", "4"}},
           {{"FLUX_JOB_SIZE", "1"}, {"SLURM_STEP_NUM_TASKS", "4"}}}) {
    under_deaf_mpi(variables, [](ferry_comm& world) {
      check_and_finalize(ferry_init(&world), world, 0, 1, "mpi");
    });
  }
  under_deaf_mpi({{"RANK", "1"}, {"WORLD_SIZE", "4"}}, [](ferry_comm& world) {
    check_and_finalize(ferry_init_mpi(MPI_COMM_SELF, nullptr, &world), world, 0, 1, "mpi");
  });
}

TEST(Launchers, RanksWithNowhereToMeetDoNotRunAlone) {
  const auto refuse = [](const Variables& variables, const char* text) {
    run_in_fork([&] {
      set_variables(variables);
      ferry_comm world = nullptr;
      expect_error(ferry_init(&world), FERRY_ERR_INVALID, text);
      ferry_finalize();
    });
  };
  refuse({{"RANK", "1"}, {"WORLD_SIZE", "4"}}, "MASTER_ADDR");
  refuse({{"FLUX_TASK_RANK", "1"}, {"FLUX_JOB_SIZE", "4"}}, "4 ranks .FLUX_JOB_SIZE");
}

}  // namespace
}  // namespace start_test
