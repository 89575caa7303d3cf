#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <list>

#include "base/descriptor.hpp"
#include "support.hpp"

namespace ferry::test {
namespace {

using namespace std::string_literals;

class File : public testing::Test {
 protected:
  void SetUp() override { ASSERT_FALSE(fixture.empty()) << "run this from the top of the sources"; }

  Handle open(const ferry_store_options& options = usual) const {
    return Handle(ferry_store_open_file, path.c_str(), &options);
  }

  testing::AssertionResult refuses(const std::string& bytes, ferry_status due,
                                   const std::string& words,
                                   const ferry_store_options& options = options_with(60, 1)) const {
    write_file(path, bytes);
    ferry_store store = nullptr;
    const auto result =
        fails(ferry_store_open_file(path.c_str(), &options, &store), due, path + words);
    return read_file(path) == bytes ? result
                                    : testing::AssertionFailure() << "the file has changed";
  }

  bool exists() const { return std::filesystem::exists(path); }

  Scratch scratch;
  const std::string path = scratch / "store";
  // Written from the description in docs/stores.md by another program. It must never change.
  const std::string fixture = read_file("tests/store/version-1.store");
};

TEST_F(File, Version1OpensForEver) {
  write_file(path, fixture);
  const Handle store = open();
  EXPECT_EQ(store.get("greeting"), "hello, world");
  EXPECT_EQ(store.get("bytes"), "\0\1\xff"s);
  EXPECT_EQ(store.get("empty"), "");
  EXPECT_EQ(store.add("count", 0), -2);
  EXPECT_EQ(store.size(), 4);
}

TEST_F(File, IsWrittenAsDocumentedAndForItsOwnerAlone) {
  Handle store = open(options_with(60, 2));
  store.set("greeting", "hello");
  store.append("greeting", ", world");
  store.set("bytes", "\0\1\xff"s);
  store.set("empty", "");
  store.set("gone", "soon");
  store.erase("gone");
  store.add("count", 5);
  store.add("count", -7);
  store.close();
  EXPECT_EQ(read_file(path), fixture);
  EXPECT_EQ(static_cast<int>(std::filesystem::status(path).permissions()), 0600);
}

TEST_F(File, ARecordCutAtAnyByteLosesNothingElse) {
  const std::string before = fixture;
  write_file(path, before);
  open().set("torn", "a value longer than the next writer's");
  const std::string after = read_file(path);
  for (size_t length = before.size(); length < after.size(); ++length) {
    write_file(path, before);
    const Handle early = open();
    write_file(path, after.substr(0, length));
    EXPECT_FALSE(early.has({"torn"})) << length;
    open().set("next", "1");
    EXPECT_EQ(early.get("next"), "1");
    EXPECT_EQ(open().get("greeting"), "hello, world");
    EXPECT_EQ(open().size(), 5);
  }
}

TEST_F(File, WhatACrashedMachineLeavesAtTheEndIsDropped) {
  write_file(path, fixture);
  open().set("torn", "value");
  std::string unwritten_value = read_file(path);
  unwritten_value.back() = '\0';
  for (const std::string& bytes : {fixture + std::string(100, '\0'), unwritten_value}) {
    write_file(path, bytes);
    open().set("next", "1");
    EXPECT_EQ(open().size(), 5);
  }
}

TEST_F(File, KilledWritersLoseNoKeyAndHoldNoLock) {
  const Handle store = open();
  for (unsigned round = 0; round < 5; ++round) {
    const std::string key = join("count", round);
    Child writer([&] {
      for (const Handle own = open();; own.add(key, 1))
        own.set("bulk", random_bytes(100000, round));
      return false;
    });
    must(store.wait({key.c_str()}));
    const int64_t seen = store.add(key, 0);
    writer.kill();
    store.set("after", key);
    EXPECT_GE(open().add(key, 0), seen);
    EXPECT_TRUE(store.get("bulk") == random_bytes(100000, round));
  }
}

TEST_F(File, AWriteThatFindsNoRoomChangesNothing) {
  Child writer([&] {
    const Handle store = open();
    const rlimit limit{1000, 1000};
    setrlimit(RLIMIT_FSIZE, &limit);
    const std::string value(2000, 'v');
    return fails(ferry_store_set(store, "large", value.data(), value.size()), FERRY_ERR_SYSTEM,
                 path) &&
           !store.has({"large"}) && store.add("small", 1) == 1;
  });
  EXPECT_TRUE(writer.succeeds());
  EXPECT_EQ(open().size(), 1);
}

TEST_F(File, ProcessesLoseNoUpdate) {
  std::list<Child> children;
  for (int child = 0; child < 4; ++child) {
    children.emplace_back([&] {
      const Handle store = open();
      for (int round = 0; round < 200; ++round) store.add("sum", 1);
      return true;
    });
  }
  for (Child& child : children) EXPECT_TRUE(child.succeeds());
  EXPECT_EQ(open().get("sum"), "800");
}

TEST_F(File, ALongLogIsReadInPieces) {
  const Handle writer = open();
  for (unsigned key = 0; key < 3; ++key) writer.set(join(key), random_bytes(6 << 20, key));
  const Handle reader = open();
  EXPECT_EQ(reader.size(), 3);
  EXPECT_TRUE(reader.get("2") == random_bytes(6 << 20, 2));
}

TEST_F(File, OtherFilesAreRefusedAndUntouched) {
  EXPECT_TRUE(refuses("my only copy of the results\n", FERRY_ERR_INVALID, " is not a Ferry store"));
  EXPECT_TRUE(refuses("F", FERRY_ERR_INVALID, " is not a Ferry store"));
  EXPECT_TRUE(
      refuses("FERRYKVS\2\0\0\0more"s, FERRY_ERR_UNSUPPORTED, " is a store file of version 2"));
  ferry_store store = nullptr;
  ASSERT_EQ(mkfifo((scratch / "pipe").c_str(), 0600), 0);
  for (const char* name : {"", "pipe"}) {
    EXPECT_TRUE(fails(ferry_store_open_file((scratch / name).c_str(), &usual, &store),
                      FERRY_ERR_INVALID, "not a regular file"));
  }
  EXPECT_TRUE(fails(ferry_store_open_file((scratch / "no/such").c_str(), &usual, &store),
                    FERRY_ERR_SYSTEM, "no/such"));
}

TEST_F(File, DamageAtAnyByteIsRefusedAndUntouched) {
  for (size_t place = 12; place < fixture.size(); ++place) {
    std::string bytes = fixture;
    bytes[place] ^= 0x10;
    EXPECT_TRUE(refuses(bytes, FERRY_ERR_SYSTEM, " is damaged at byte")) << place;
  }
}

TEST_F(File, BeingEmptiedWhileOpenIsReported) {
  const Handle store = open();
  store.set("k", "v");
  write_file(path, "");
  EXPECT_TRUE(fails(ferry_store_set(store, "k", "", 0), FERRY_ERR_SYSTEM, "cut short"));
}

TEST_F(File, StaleMeansKeysButNoLiveProcess) {
  const auto fresh_only = options_with(60, 0, FERRY_STORE_REFUSE_STALE);
  Child job([&] {
    const Handle store = open(fresh_only);
    store.set("rank", "0");
    return store.wait({"never"}) == FERRY_OK;
  });
  EXPECT_EQ(open(fresh_only).get("rank"), "0");
  EXPECT_TRUE(open(fresh_only).has({"rank"}));
  job.kill();
  EXPECT_TRUE(refuses(read_file(path), FERRY_ERR_INVALID, " is stale", fresh_only));
}

TEST_F(File, TheLastWorkerOutRemovesIt) {
  const auto two = options_with(60, 2);
  open(two).set("from the first", "1");
  EXPECT_TRUE(open(two).has({"from the first"}));
  EXPECT_FALSE(exists());

  Handle slow = open(two);
  open(two).close();
  Handle next_round = open(two);
  slow.close();
  next_round.close();
  EXPECT_TRUE(exists());
  open(two).close();
  EXPECT_FALSE(exists());
}

TEST_F(File, ALockThatIsNeverReleasedTimesOut) {
  const Handle store = open(options_with(0.01));
  const Descriptor holder(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  struct flock first_byte {};
  first_byte.l_type = F_WRLCK;
  first_byte.l_len = 1;
  ASSERT_EQ(fcntl(holder.get(), F_OFD_SETLK, &first_byte), 0);
  EXPECT_TRUE(fails(ferry_store_set(store, "k", "", 0), FERRY_ERR_TIMEOUT, "the lock of"));
}

}  // namespace
}  // namespace ferry::test
