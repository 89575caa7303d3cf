#include <gtest/gtest.h>

#include <cstdlib>
#include <random>

#include "../memory/modes.hpp"
#include "api/arguments.hpp"
#include "base/operation.hpp"
#include "base/parse.hpp"
#include "base/settings.hpp"

namespace ferry {
namespace {

class Variable {
 public:
  Variable(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  ~Variable() { unsetenv(name_); }

 private:
  const char* name_;
};

TEST(Parse, SizesAsPeopleTypeThem) {
  for (const char* text :
       {"65536", "64K", "64k", "64kib", " 64 KB ", "64Ki", "0.0625M", "64K\r\n"}) {
    EXPECT_EQ(parse_size(normalise(text)), 64 * KiB) << text;
  }
  for (const char* text : {"", "K", "-1", "64Q", "1.5", "64kk", "1e30", "nan", "0x10", "1,024"}) {
    EXPECT_EQ(parse_size(normalise(text)), std::nullopt) << text;
  }
}

TEST(Parse, Durations) {
  EXPECT_EQ(parse_duration("2"), 2s);
  EXPECT_EQ(parse_duration("500ms"), 500ms);
  EXPECT_EQ(parse_duration("1.5 s"), 1500ms);
  EXPECT_EQ(parse_duration("30min"), 30min);
  EXPECT_EQ(parse_duration("off"), forever);
  EXPECT_EQ(parse_duration("1e300h"), forever);
  for (const char* text : {"0", "-2", "soon", "2 days"}) {
    EXPECT_EQ(parse_duration(text), std::nullopt) << text;
  }
}

TEST(Settings, EveryDefaultIsValid) {
  for (const Setting& setting : setting_table()) {
    Settings settings;
    EXPECT_TRUE(setting.parse(normalise(setting.fallback), settings)) << setting.name;
  }
  EXPECT_EQ(default_settings().timeout, 30min);
}

TEST(Settings, CaseAndSpacesDoNotMatter) {
  const Variable transport("FERRY_TRANSPORT", " UCX ");
  const Variable thread("FERRY_PROGRESS_THREAD", "False");
  const Variable empty("FERRY_TIMEOUT", "");
  const Settings settings = read_settings();
  EXPECT_EQ(settings.transport, TransportChoice::ucx);
  EXPECT_FALSE(settings.progress_thread);
  EXPECT_EQ(settings.timeout, 30min);
}

TEST(Settings, EveryWordForOffTurnsOffAPathOrASecret) {
  for (const char* word : {"off", "0", "no", "false", "N", " False\r", "none", "Disabled"}) {
    SCOPED_TRACE(word);
    const Variable trace("FERRY_TRACE", word);
    const Variable tuning("FERRY_TUNING", word);
    const Variable token("FERRY_STORE_TOKEN", word);
    const Settings settings = read_settings();
    EXPECT_EQ(settings.trace_folder + settings.tuning_file + settings.store_token, "");
    for (const char* name : {"FERRY_TRACE", "FERRY_TUNING", "FERRY_STORE_TOKEN"}) {
      EXPECT_EQ(canonical_setting(name), "off") << name;
    }
  }
  const Variable trace("FERRY_TRACE", "./No");
  EXPECT_EQ(read_settings().trace_folder, "./No");
}

// Docker's --env-file passes them on.
TEST(Settings, QuotesAreNotPartOfAValue) {
  const Variable trace("FERRY_TRACE", "\"off\"");
  const Variable tuning("FERRY_TUNING", "'My file'");
  const Variable timeout("FERRY_TIMEOUT", " \"2 min\" ");
  const Variable empty("FERRY_DEBUG", "\"\"");
  const Settings settings = read_settings();
  EXPECT_EQ(settings.trace_folder, "");
  EXPECT_EQ(settings.tuning_file, "My file");
  EXPECT_EQ(settings.timeout, 2min);
  EXPECT_EQ(start_up_timeout(std::nullopt), 2min);
}

TEST(Settings, ReadingOneLeavesTheFloatingPointModeAlone) {
  const Variable timeout("FERRY_TIMEOUT", "0.1ms");
  for (const test::Mode& mode : test::modes) {
    EXPECT_TRUE(test::leaves_alone(mode, [] { canonical_setting("FERRY_TIMEOUT"); })) << mode.name;
  }
}

TEST(Settings, ABadValueIsNamedWithTheValidForms) {
  const Variable size("FERRY_SEGMENT_SIZE", "12");
  try {
    read_settings();
    FAIL() << "accepted";
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), FERRY_ERR_INVALID);
    EXPECT_STREQ(
        error.what(),
        "FERRY_SEGMENT_SIZE is \"12\", but must be auto, or a size from 256 to 1G, such as 64K");
  }
}

TEST(Settings, AnUnknownNameGetsTheNearest) {
  const Variable typo("FERRY_TIMOUT", "2");
  EXPECT_EQ(unknown_setting_warnings(),
            std::vector<std::string>{"FERRY_TIMOUT is not a setting; did you mean FERRY_TIMEOUT?"});
}

TEST(Contrast, ShowsTheFirstDifference) {
  const Signature call{1000, 0, 0, Operation::all_reduce, FERRY_FLOAT32, FERRY_SUM};
  const auto against = [&](auto change) {
    Signature other = call;
    change(other);
    return contrast(1, other, 0, call);
  };
  EXPECT_EQ(against([](Signature& s) { s.count = 1001; }),
            "rank 1 passed 1001 float32, rank 0 passed 1000");
  EXPECT_EQ(against([](Signature& s) { s.op = FERRY_MAX; }),
            "rank 1 passed operator max, rank 0 passed operator sum");
  EXPECT_EQ(against([](Signature& s) { s = {}; }),
            "rank 1 called barrier, rank 0 called all_reduce of 1000 float32");
}

TEST(FindConflict, AgreesWithComparingEveryPair) {
  std::mt19937 random(7);
  const auto conflict = [](const api::Extent& a, const api::Extent& b) {
    return a.label != b.label && (a.written || b.written) && a.begin < b.end && b.begin < a.end;
  };
  for (int trial = 0; trial < 5000; ++trial) {
    std::vector<api::Extent> extents;
    bool expected = false;
    for (size_t label = random() % 7; label > 0; --label) {
      const uintptr_t begin = 1 + random() % 60;
      const api::Extent added{begin, begin + 1 + random() % 12, random() % 3 == 0, label};
      for (const api::Extent& earlier : extents) expected |= conflict(earlier, added);
      extents.push_back(added);
    }
    api::Extent first{};
    api::Extent second{};
    ASSERT_EQ(api::find_conflict(extents, first, second), expected) << "trial " << trial;
    ASSERT_EQ(conflict(first, second), expected) << "trial " << trial;
  }
}

}  // namespace
}  // namespace ferry
