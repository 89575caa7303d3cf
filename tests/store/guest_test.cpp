// Stores in a process with closed streams or low limits, and among other users' files.
#include <fcntl.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "support.hpp"

namespace ferry::test {
namespace {

class Guest : public testing::Test {
 protected:
  static constexpr uid_t other_user = 1;
  static std::string other_name() {
    const passwd* entry = getpwuid(other_user);
    return entry != nullptr ? entry->pw_name : join(other_user);
  }

  static ferry_status try_to_open(const std::string& name) {
    ferry_store store = nullptr;
    const ferry_status status = ferry_store_open_file(name.c_str(), &usual, &store);
    if (status == FERRY_OK) ferry_store_close(store);
    return status;
  }

  Scratch scratch;
  const std::string path = scratch / "store";
  const std::string link = scratch / "link";
};

TEST_F(Guest, AnotherUsersFileIsRefusedByName) {
  write_file(path, "");
  chmod(path.c_str(), 0666);
  if (chown(path.c_str(), other_user, 0) != 0) GTEST_SKIP() << "needs root";
  std::filesystem::create_symlink("store", link);
  for (const std::string& name : {path, link}) {
    EXPECT_TRUE(fails(try_to_open(name), FERRY_ERR_INVALID, "belongs to user " + other_name()));
  }
  EXPECT_EQ(read_file(path), "");
}

TEST_F(Guest, OnlyTheUsersOwnLinksAreFollowed) {
  const std::string own_link = scratch / "own";
  std::filesystem::create_symlink("store", link);
  std::filesystem::create_symlink(link, own_link);
  EXPECT_TRUE(ok(try_to_open(own_link)));
  EXPECT_TRUE(std::filesystem::remove(path));
  if (lchown(link.c_str(), other_user, 0) != 0) GTEST_SKIP() << "needs root";
  for (const std::string& name : {link, own_link}) {
    EXPECT_TRUE(
        fails(try_to_open(name), FERRY_ERR_INVALID, link + " belongs to user " + other_name()));
  }
  EXPECT_FALSE(std::filesystem::exists(path));
}

// As NFS does to root.
TEST_F(Guest, AFileSystemMayKnowTheUserByAnotherName) {
  if (chown((scratch / ".").c_str(), other_user, 0) != 0) GTEST_SKIP() << "needs root";
  Child child([&] {
    setfsuid(other_user);
    return ok(try_to_open(path)) && ok(try_to_open(path));
  });
  EXPECT_TRUE(child.succeeds());
}

TEST_F(Guest, TheUsersOwnFileIsClosedToOthers) {
  write_file(path, "");
  chmod(path.c_str(), 0666);
  EXPECT_TRUE(ok(try_to_open(path)));
  EXPECT_EQ(static_cast<int>(std::filesystem::status(path).permissions()), 0600);
}

TEST_F(Guest, NoStoreTakesThePlaceOfAStandardStream) {
  Child child([&] {
    for (const int stream : {0, 1, 2}) close(stream);
    const Handle file(ferry_store_open_file, path.c_str(), &usual);
    const Handle served(ferry_store_serve_tcp, loopback, 0, &usual);
    file.set("key", "value");
    served.set("key", "value");
    warn("this must not land in a store");
    return fcntl(0, F_GETFD) < 0 && fcntl(1, F_GETFD) < 0 && fcntl(2, F_GETFD) < 0;
  });
  EXPECT_TRUE(child.succeeds());
  EXPECT_EQ(Handle(ferry_store_open_file, path.c_str(), &usual).get("key"), "value");
}

TEST_F(Guest, ALimitOnFileSizeIsAnErrorAndNoSignal) {
  Child child([&] {
    rlimit limit{4, 1000};
    setrlimit(RLIMIT_FSIZE, &limit);
    if (!fails(try_to_open(path), FERRY_ERR_SYSTEM, "ulimit -f")) return false;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_FSIZE, &limit);
    const Handle store(ferry_store_open_file, path.c_str(), &usual);
    const std::string value(2000, 'v');
    return fails(ferry_store_set(store, "large", value.data(), value.size()), FERRY_ERR_SYSTEM,
                 "ulimit -f") &&
           store.add("small", 1) == 1;
  });
  EXPECT_TRUE(child.succeeds());
}

TEST_F(Guest, EachLimitOnDescriptorsGivesAStoreOrIsNamed) {
  Child child([&] {
    const auto options = options_with(10);
    rlimit limit{3, 256};
    setrlimit(RLIMIT_NOFILE, &limit);
    if (!fails(try_to_open(path), FERRY_ERR_SYSTEM, "ulimit -n")) return false;
    for (ferry_store store = nullptr; setrlimit(RLIMIT_NOFILE, &limit) == 0; ++limit.rlim_cur) {
      const ferry_status status = ferry_store_serve_tcp("localhost", 0, &options, &store);
      if (status == FERRY_OK) return true;
      if (!fails(status, FERRY_ERR_SYSTEM, "ulimit -n")) must(status);
    }
    return false;
  });
  EXPECT_TRUE(child.succeeds());
}

TEST(Deadlines, SlowTriesAreNoSuspension) {
  const Deadline deadline(1s);
  int tries = 0;
  for (Backoff backoff(1ms, 1ms); backoff.pause(deadline); ++tries)
    std::this_thread::sleep_for(600ms);
  EXPECT_LE(tries, 3);
}

}  // namespace
}  // namespace ferry::test
