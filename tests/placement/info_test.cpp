// Runs ferry-info as a user would. $MPIEXEC names the launcher.
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "node_file.hpp"

namespace {

using namespace fixture;
using nlohmann::json;

struct Outcome {
  int status = 0;
  std::string text;

  bool mentions(const std::string& part) const { return text.find(part) != std::string::npos; }
};

Outcome run_info(const std::string& prefix, const std::string& arguments) {
  const auto program = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../bin";
  const std::string command = "timeout 60 env -u CUDA_VISIBLE_DEVICES " + prefix + " '" +
                              program.string() + "/ferry-info' " + arguments;
  Outcome outcome;
  FILE* output = popen(command.c_str(), "r");
  for (int letter = 0; (letter = fgetc(output)) != EOF;) outcome.text += static_cast<char>(letter);
  const int status = pclose(output);
  outcome.status = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  return outcome;
}

const char* const two_ranks = " \"${MPIEXEC:-mpiexec}\" -n 2";

TEST(Info, PlansForAnotherNode) {
  const TextFile file(xml_of(Node()));
  const json plan = json::parse(run_info("", "--json --ranks 4 --topology " + file.path()).text);
  ASSERT_EQ(plan["ranks"].size(), 4U);
  const json& last = plan["ranks"][3];
  EXPECT_EQ(last["rank"], 3);
  EXPECT_EQ(last["cpus"], "6-7");
  EXPECT_EQ(last["gpu"], "0000:13:00.0");
  EXPECT_EQ(last["nic"], "mlx5_3:1");
  EXPECT_EQ(plan["warnings"], json::array());

  const Outcome shared = run_info("CUDA_VISIBLE_DEVICES=1", "--ranks 3 --topology " + file.path());
  EXPECT_TRUE(shared.mentions("Warning, ranks 0-2: shared GPU")) << shared.text;
}

TEST(Info, SaysThatItCannotUseAmdsGpus) {
  const TextFile file(xml_of({.gpu_kind = "0380 [1002:7408]"}));
  const Outcome outcome = run_info("", "--topology " + file.path());
  EXPECT_TRUE(outcome.mentions("saw 4 AMD GPUs, which Ferry cannot use")) << outcome.text;
}

TEST(Info, NamesWhatIsWrong) {
  const TextFile malformed("<topology");
  for (const std::string& path : {std::string("absent.xml"), malformed.path()}) {
    const Outcome outcome = run_info("", "--topology " + path + " 2>&1");
    EXPECT_EQ(outcome.status, 1);
    EXPECT_TRUE(outcome.mentions('"' + path + '"')) << outcome.text;
  }
  EXPECT_EQ(run_info("", "--ranks 0 2>&1").status, 2);
}

TEST(Info, DescribesAJob) {
  const TextFile file(xml_of(standin_node()));
  const Outcome outcome = run_info(two_ranks + (" env HWLOC_XMLFILE=" + file.path()), "--json");
  const json job = json::parse(outcome.text);
  EXPECT_EQ(outcome.status, 0);
  ASSERT_EQ(job["ranks"].size(), 2U);
  EXPECT_EQ(job["ranks"][1]["gpu"], "0000:f1:00.0");
  EXPECT_EQ(job["ranks"][1]["cpus"], "4-7");
  EXPECT_EQ(job["transport"], "shm+ucx");
  EXPECT_EQ(job["paths"]["self"], true);
  EXPECT_EQ(job["versions"]["Ferry"]["compiled"], job["versions"]["Ferry"]["runtime"]);
  EXPECT_EQ(job["versions"]["UCX"]["compatible"], true);
  EXPECT_TRUE(job["versions"]["NCCL"]["available"].is_boolean());
}

TEST(Info, ShowsTheWaysToCopy) {
  const Outcome outcome =
      run_info(std::string("FERRY_COPY=sender=string") + two_ranks, "--copies --json");
  const json copies = json::parse(outcome.text).at("copies");
  const auto has = [&](const std::string& messages) {
    return std::any_of(copies.begin(), copies.end(), [&](const json& row) {
      return row["messages"].get<std::string>().starts_with(messages) &&
             row["way"].get<std::string>().find("sender=string") != std::string::npos;
    });
  };
  EXPECT_TRUE(has("broadcast, from 8 KiB, to ")) << copies;
  EXPECT_TRUE(has("all_to_all, from 2 MiB, to ")) << copies;
  EXPECT_TRUE(run_info("", "--copies").mentions("--copies needs two ranks"));
}

// Needs a UCX with CUDA.
TEST(InfoWithCuda, SaysWhichPathEachKindOfMemoryTakesAndWhy) {
  const TextFile file(xml_of(standin_node()));
  const auto paths_with = [&](const std::string& setting) {
    const std::string prefix = setting + two_ranks + " env HWLOC_XMLFILE=" + file.path();
    const json job = json::parse(run_info(prefix, "--json").text);
    std::string text;
    for (const json& row : job.at("device_paths")) text += row["path"].get<std::string>() + " ";
    return text + job["device_paths"][0]["why"].get<std::string>();
  };
  EXPECT_EQ(paths_with(""), "ucx-cuda relayed relayed relayed cuda_ipc links the GPUs");
  const std::string staged = "staged staged staged staged ";
  EXPECT_EQ(paths_with("STANDIN_NO_PEER_ACCESS=1"),
            staged + "the GPUs cannot open each other's memory");
  EXPECT_EQ(paths_with("UCX_TLS=tcp,cuda_copy"),
            staged + "UCX has neither cuda_ipc nor GPUDirect RDMA for this pair");
  EXPECT_EQ(paths_with("FERRY_CUDA=staged"), staged + "FERRY_CUDA is staged");
}

TEST(Info, ShowsSettingsWhenFerryCannotStart) {
  const Outcome outcome = run_info(std::string("FERRY_TIMEOUT=soon") + two_ranks, "2>&1");
  EXPECT_NE(outcome.status, 0);
  EXPECT_TRUE(outcome.mentions("FERRY_SEGMENT_SIZE")) << outcome.text;
  EXPECT_TRUE(outcome.mentions("FERRY_TIMEOUT is \"soon\"")) << outcome.text;
}

}  // namespace
