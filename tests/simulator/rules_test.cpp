// Tuning files: reading them, and what their rules choose.
#include <fstream>
#include <random>

#include "collective/hierarchy.hpp"
#include "expect.hpp"

namespace ferry::simulator {
namespace {

std::string sample_file() {
  std::ifstream file("tests/simulator/version-1.tuning");
  EXPECT_TRUE(file) << "run this from the top of the source tree";
  return {std::istreambuf_iterator<char>(file), {}};
}

Tuning tuning_from(const std::string& text) {
  Tuning tuning;
  tuning.rules = std::make_shared<TuningRules>(TuningRules::read(text, "f"));
  return tuning;
}

uint64_t meaning_of(const std::string& text) { return TuningRules::read(text, "f").digest(); }

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text = text.substr(0, at).append(to).append(text, at + from.size());
  }
  return text;
}

Call sized_call(Operation operation, int size, size_t bytes) {
  Call call;
  call.operation = operation;
  call.size = size;
  call.count = bytes;
  return call;
}

TEST(Rules, Version1KeepsItsMeaning) {
  using O = Operation;
  const TuningRules rules = TuningRules::read(sample_file(), "f");
  const JobShape four{4, 1};
  const auto ucx = TransportChoice::ucx;
  const std::vector<std::tuple<JobShape, Operation, size_t, std::string>> choices = {
      {four, O::barrier, 0, "doubling"},
      {four, O::broadcast, 0, "tree"},
      {four, O::broadcast, 1024, "tree"},
      {four, O::broadcast, 1025, "auto"},
      {four, O::broadcast, MiB - 1, "auto"},
      {four, O::broadcast, MiB * MiB, "scatter_gather"},
      {four, O::scatter, 5, "tree"},
      {four, O::scatterv, 5, "linear"},
      {four, O::gather, 4095, "auto"},
      {four, O::gather, 4096, "tree"},
      {four, O::gather, 4097, "auto"},
      {four, O::gatherv, 5, "linear"},
      {four, O::all_gather, 95, "auto"},
      {four, O::all_gather, 1536, "bruck"},
      {four, O::all_gatherv, 2048, "ring"},
      {four, O::all_to_all, 256, "bruck"},
      {four, O::all_to_allv, 0, "pairwise"},
      {four, O::reduce, 5, "ordered"},
      {four, O::all_reduce, 48 * KiB, "halving"},
      {four, O::all_reduce, 192 * KiB, "ring"},
      {four, O::all_reduce, MiB, "auto"},
      {four, O::all_reduce, 3 * MiB, "ring"},
      {four, O::reduce_scatter, 5, "ring"},
      {four, O::reduce_scatterv, 1024, "ordered"},
      {four, O::scan, 5, "doubling"},
      {four, O::exscan, 5, "doubling"},
      {four, O::split, 1024, "auto"},
      {{5, 1}, O::reduce, 5, "auto"},
      {{4, 2}, O::reduce, 5, "auto"},
      {{4, 1, ucx}, O::reduce, 5, "auto"},
      {{8, 2, ucx}, O::all_reduce, 8, "ring"},
      {{64, 64}, O::broadcast, 8, "publish"},
      {{65, 2}, O::all_reduce, 8, "auto"},
      {{8, 1}, O::all_reduce, 8, "auto"},
      {{16, 4}, O::all_reduce, 8, "hierarchical"},
      {{16, 4}, O::all_reduce, 9, "ring"},
      {{16, 5}, O::all_reduce, 8, "ring"},
  };
  for (const auto& [shape, operation, bytes, algorithm] : choices) {
    const Call call = sized_call(operation, static_cast<int>(shape.ranks), bytes);
    EXPECT_EQ(algorithm_name(rules.algorithm(shape, call)), algorithm)
        << section_heading(shape) << ' ' << operation_name(operation) << ' ' << bytes;
  }
  EXPECT_EQ(rules.segment_bytes(four), MiB);
  EXPECT_EQ(rules.segment_bytes({16, 4}), 256 * KiB);
  EXPECT_EQ(rules.segment_bytes({5, 1}), std::nullopt);
  EXPECT_EQ(rules.eager_limit(four), 64 * KiB);
  EXPECT_EQ(rules.eager_limit({4, 1, ucx}), 0U);
  EXPECT_TRUE(rules.cover({5, 1, TransportChoice::mpi}));
  EXPECT_FALSE(rules.cover({5, 1}));
}

TEST(Rules, ReadTheSameHoweverTheyWereSaved) {
  const std::string text = sample_file();
  const std::string mark = "\xef\xbb\xbf";
  std::string upper = text;
  for (char& letter : upper) letter = static_cast<char>(std::toupper(letter));
  for (const std::string& variant :
       {replaced(text, "\n", "\r\n"), replaced(text, "\n", "\r"), mark + text, upper,
        mark + text.substr(text.find("version =")), text.substr(0, text.size() - 1),
        replaced(text, "\n", " \t# = [\n\n\t "), replaced(text, " ", "\xc2\xa0"),
        replaced(text, " = ", "="), replaced(text, " ", " \t "), replaced(text, "..", " .. "),
        replaced(text, "_", "-"), replaced(text, "1M", "1024 kb"),
        replaced(text, "[transport", mark + "version = 1\n[ transport")}) {
    EXPECT_EQ(meaning_of(variant), meaning_of(text)) << variant;
  }
}

TEST(Rules, DifferInAnyPartOfTheirMeaning) {
  const std::string text = sample_file();
  for (const auto& [from, to] : {std::pair{"ranks = 4", "ranks = 4.."},
                                 {"nodes = 2..", "nodes = 3.."},
                                 {"= mpi", "= any"},
                                 {"= 256KiB", "= 257KiB"},
                                 {"eager_limit = 0", ""},
                                 {"48K", "47K"},
                                 {"3M", "4M"},
                                 {"= halving", "= ring"},
                                 {"scatter = tree", "gather = tree"}}) {
    EXPECT_NE(meaning_of(replaced(text, from, to)), meaning_of(text)) << from;
  }
}

std::string objection_to(const std::string& text) {
  try {
    TuningRules::read(text, "f");
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), FERRY_ERR_INVALID);
    return error.what();
  }
  return "accepted";
}

TEST(Rules, AnErrorNamesItsLine) {
  const auto expect_objection = [](const std::string& text, const std::string& start) {
    EXPECT_EQ(objection_to(text).substr(0, start.size()), start);
  };
  expect_objection("# nothing\n", "f has no line 'version = 1'");
  expect_objection("\n[ranks = 2]", "f, line 2: a tuning file starts with 'version = 1'");
  expect_objection("version = 2\n{new}", "f, line 1: version 2 is newer than this Ferry");
  expect_objection("version = 1.5", "f, line 1: '1.5' is not a version");
  expect_objection("version=1\nreduce = tree", "f, line 2: 'reduce = tree' needs a heading");
  expect_objection(std::string("\xff\xfev\0", 4), "f, line 1: this is UTF-16");
  for (const auto& [line, objection] :
       {std::pair{"[ranks = 2", "'[ranks = 2' does not end in ']'"},
        {"[]", "'' has no '='"},
        {"[ranks = 0]", "'0' is not a count"},
        {"[ranks = 2 nodes = 1]", "'2 nodes = 1' is not a count"},
        {"[ranks = 2, ranks = 3]", "ranks is given twice"},
        {"[cores = 2]", "'cores' is not a fact of a job"},
        {"[transport = shm]", "'shm' is not a transport"},
        {"reduce tree", "'reduce tree' has no '='"},
        {"segment = 1M", "'segment' is not a threshold or a collective; use one of segment_size"},
        {"segment_size = 255", "'255' is not a size from 256"},
        {"eager_limit = 1,024", "'1,024' is not a size"},
        {"scatter = ring", "'ring' is not an algorithm for scatter; use one of auto, tree, linear"},
        {"reduce 2K..1K = tree", "the range '2k..1k' ends before it starts"},
        {"reduce 1K-2K = tree", "'1k-2k' is not a range"},
        {"reduce -2K = tree", "'-2k' is not a range"},
        {"reduce .. = tree", "'..' is not a range"},
        {"all_to_allv ..1K = pairwise", "all_to_allv has no size that all ranks know"}}) {
    expect_objection(join("version = 1\r\n\r\n[ranks = 2]\r\n", line),
                     join("f, line 4: ", objection));
  }
}

TEST(Rules, DamagedTextIsReadOrRefusedByLine) {
  const std::string text = sample_file();
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string damaged = text;
    damaged[random() % text.size()] =
        round % 2 == 0 ? text[random() % text.size()] : static_cast<char>(random());
    damaged.erase(random() % text.size(), random() % 8);
    const std::string objection = objection_to(damaged);
    EXPECT_TRUE(objection == "accepted" || objection.starts_with("f, line ")) << objection;
  }
}

TEST(Rules, YieldToSettings) {
  Tuning tuning = tuning_from("version=1\n[ranks=4]\nall_reduce=ring\nsegment_size=1K");
  Call call = sized_call(Operation::all_reduce, 4, 8);
  call.dtype = FERRY_FLOAT32;
  EXPECT_EQ(algorithm_for(call, tuning), Algorithm::ring);
  EXPECT_EQ(segment_bytes_for(call, tuning), KiB);
  tuning.force("halving");
  tuning.segment_bytes = default_segment_bytes;
  EXPECT_EQ(algorithm_for(call, tuning), Algorithm::halving);
  EXPECT_EQ(segment_bytes_for(call, tuning), default_segment_bytes);
  tuning.reproducible = true;
  EXPECT_EQ(algorithm_for(call, tuning), Algorithm::ordered);
}

TEST(Rules, FollowTheShapeOfTheCommunicator) {
  const Tuning tuning = tuning_from("version=1\n[ranks=4,nodes=2]\nall_reduce=ring");
  const Hierarchy two(Localities{{0}, {0}, {1}, {1}}), three(Localities{{0}, {0}, {1}, {2}});
  Call call = sized_call(Operation::all_reduce, 4, 8);
  for (const Hierarchy* nodes : {&two, &three, static_cast<const Hierarchy*>(nullptr)}) {
    call.hierarchy = nodes;
    EXPECT_EQ(algorithm_for(call, tuning),
              nodes == &two ? Algorithm::ring : algorithm_for(call, {}));
  }
}

TEST(Rules, SeeTheMeanOfAVFormsBlocksOnEveryRank) {
  const Tuning tuning =
      tuning_from("version=1\n[ranks=3]\nall_gatherv 400=ring\nreduce_scatterv 400=ring");
  const std::vector<Block> blocks = {{0, 0}, {0, 1}, {1, 299}};
  for (const Operation operation : {Operation::all_gatherv, Operation::reduce_scatterv}) {
    for (const Block& own : blocks) {
      Call call = sized_call(operation, 3, own.count);
      call.dtype = FERRY_INT32;
      (operation == Operation::all_gatherv ? call.out_blocks : call.in_blocks) = blocks;
      EXPECT_EQ(algorithm_for(call, tuning), Algorithm::ring) << own.count;
    }
  }
}

}  // namespace
}  // namespace ferry::simulator
