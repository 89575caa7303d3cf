#include "fixture.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "../ranks/interface/allocations.hpp"

namespace ranks {
namespace {

uint64_t stream_of(uint64_t key, int epoch, int client) {
  return mix(key, uint64_t(epoch), client);
}

bool holds_soon(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return true;
}

// A server's copy of a script.
struct Performance {
  Performance(const Script& played, int for_client) : script(played), client(for_client) {
    for (const size_t length : script.lengths) bytes.resize(std::max(bytes.size(), length));
  }

  ferry_status misbehave(Step step, ferry_item& item) {
    if (step != script.faulty_step || epoch > 0 || client != script.faulty_client) return FERRY_OK;
    switch (script.fault) {
      case Fault::none: break;
      case Fault::error:
        if (watch->released) break;
        return ferry_source_error(FERRY_ERR_UNSUPPORTED, "record 3 is torn");
      case Fault::bare_status: return FERRY_ERR_TRUNCATED;
      case Fault::throws: throw std::runtime_error("thrown by the source");
      case Fault::null_data: item.data = nullptr; break;
      case Fault::absurd_length: item.length = SIZE_MAX; break;
      case Fault::bad_kind: std::memset(&item.kind, 7, sizeof item.kind); break;
      case Fault::needs_reset: item.kind = FERRY_ITEM_NEEDS_RESET; break;
      case Fault::not_ready:
        if (watch->released) break;
        ++watch->refusals;
        item.kind = FERRY_ITEM_NOT_READY;
        break;
      case Fault::blocks:
        ++watch->refusals;
        holds_soon([] { return watch->released.load(); });
        break;
      case Fault::crashes: crash(); break;
      case Fault::exits: std::exit(3);
    }
    return FERRY_OK;
  }

  ferry_status misbehave(Step step) {
    ferry_item unused{};
    return misbehave(step, unused);
  }

  static void crash() {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    std::raise(SIGSEGV);
  }

  ferry_status get(uint64_t key, ferry_item& item) {
    ++watch->reads;
    watch->server_allocations = allocations_by_this_thread();
    item.data = bytes.data();
    item.length = script.lengths.at(key);
    write_pattern(bytes.data(), item.length, stream_of(key, epoch, client));
    return key == script.faulty_key ? misbehave(Step::read, item) : FERRY_OK;
  }

  ferry_status next(ferry_item& item) {
    if (position >= script.lengths.size()) {
      item.kind = FERRY_ITEM_END;
      return position++ == script.lengths.size() ? FERRY_OK : FERRY_ERR_SYSTEM;
    }
    const ferry_status status = get(position, item);
    if (item.kind != FERRY_ITEM_NOT_READY) ++position;
    return status;
  }

  ferry_status reset() {
    if (const ferry_status status = misbehave(Step::reset)) return status;
    ++watch->resets;
    ++epoch;
    position = 0;
    return FERRY_OK;
  }

  const Script script;
  const int client;
  int epoch = 0;
  uint64_t position = 0;
  Bytes bytes;
};

Performance& performance(void* copy) { return *static_cast<Performance*>(copy); }

ferry_status clone_script(void* state, int client, void** copy) {
  auto made = std::make_unique<Performance>(*static_cast<const Script*>(state), client);
  watch->server_pid = getpid();
  if (made->script.on_clone) made->script.on_clone();
  if (const ferry_status status = made->misbehave(Step::clone)) return status;
  ++watch->clones;
  *copy = made.release();
  return FERRY_OK;
}

void check_item(const Reader& reader, uint64_t key, bool by_key, Where where) {
  constexpr size_t spare = 3;
  const bool exists = key < reader.script.lengths.size();
  Bytes expected = exists ? reader.script.item(key, reader.epoch, reader.client) : Bytes{};
  const size_t length = expected.size();
  const size_t capacity = length + (key % 2) * spare;
  const Buffer buffer(blank(capacity));
  ferry_item item{};
  if (!expect_ok(by_key ? ferry_pipe_get(reader.pipe, key, buffer.data(), capacity, &item)
                        : ferry_pipe_next(reader.pipe, buffer.data(), capacity, &item),
                 where)) {
    return;
  }
  if (item.kind != (exists ? FERRY_ITEM_VALUE : FERRY_ITEM_END) || item.length != length ||
      item.key != key || item.data != (exists ? buffer.data() : nullptr)) {
    report_failure("for key " + std::to_string(key) + " came kind " + std::to_string(item.kind) +
                       ", key " + std::to_string(item.key) + ", length " +
                       std::to_string(item.length),
                   where);
  }
  expected.resize(capacity, unwritten);
  buffer.expect(expected, where);
}

// Collective. Null if it fails.
Watch* share_watch() {
  std::array<char, 256> path{};
  if (is_reader()) {
    (testing::TempDir() + "ferry-pipes-XXXXXX").copy(path.data(), path.size() - 1);
    close(mkstemp(path.data()));
  }
  if (world != nullptr) ferry_broadcast(world, path.data(), path.size(), FERRY_BYTE, 0, nullptr);
  const int file = open(path.data(), O_RDWR);
  void* memory = ftruncate(file, sizeof(Watch)) != 0
                     ? MAP_FAILED
                     : mmap(nullptr, sizeof(Watch), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (world != nullptr) ferry_barrier(world, nullptr);
  unlink(path.data());
  return memory == MAP_FAILED ? nullptr : static_cast<Watch*>(memory);
}

}  // namespace

void eventually(const std::function<bool()>& condition, Where where) {
  if (!holds_soon(condition)) report_failure("this never came true", where);
}

void clear_watch() {
  if (is_reader()) new (watch) Watch{};
}

ferry_source Script::functions() const {
  ferry_source source{};
  source.size = sizeof source;
  if (map) {
    source.get = [](void* copy, uint64_t key, ferry_item* got) {
      return performance(copy).get(key, *got);
    };
    source.length = [](void* copy, uint64_t* length) {
      *length = performance(copy).script.lengths.size();
      return performance(copy).misbehave(Step::length);
    };
  } else {
    source.next = [](void* copy, ferry_item* got) { return performance(copy).next(*got); };
  }
  if (resettable) source.reset = [](void* copy) { return performance(copy).reset(); };
  source.clone = clone_script;
  source.close = [](void* copy) {
    delete &performance(copy);
    ++watch->closes;
  };
  return source;
}

Bytes Script::item(uint64_t key, int epoch, int client) const {
  Bytes bytes(lengths.at(key));
  write_pattern(bytes.data(), bytes.size(), stream_of(key, epoch, client));
  return bytes;
}

ferry_pipe_options with_prefetch(size_t prefetch) {
  ferry_pipe_options options = FERRY_PIPE_OPTIONS_INIT;
  options.prefetch = prefetch;
  return options;
}

void Reader::expect_next(uint64_t key, Where where) const { check_item(*this, key, false, where); }
void Reader::expect_get(uint64_t key, Where where) const { check_item(*this, key, true, where); }
void Reader::expect_read(uint64_t key, Where where) const {
  check_item(*this, key, script.map, where);
}

ferry_status Reader::read(uint64_t key, size_t capacity) {
  const Buffer buffer(blank(capacity));
  const ferry_status status = script.map ? ferry_pipe_get(pipe, key, buffer.data(), capacity, &item)
                                         : ferry_pipe_next(pipe, buffer.data(), capacity, &item);
  if (status != FERRY_OK) buffer.expect(blank(capacity));
  return status;
}

void Reader::reset(Where where) {
  if (expect_ok(ferry_pipe_reset(pipe), where) && script.resettable) ++epoch;
}

void Pipes::SetUp() {
  if (GetParam() == Server::rank && (world == nullptr || ferry_size(world) != 2)) {
    GTEST_SKIP() << "needs 2 ranks";
  }
}

ferry_status Pipes::open(Reader& reader, const ferry_pipe_options* options) {
  clear_watch();
  const ferry_source source = reader.script.functions();
  void* const state = const_cast<Script*>(&reader.script);
  if (GetParam() == Server::rank) {
    return is_reader() ? ferry_pipe_open_rank(world, options, &reader.pipe)
                       : ferry_pipe_serve(world, &source, state, nullptr);
  }
  const auto open = GetParam() == Server::thread ? ferry_pipe_open_thread : ferry_pipe_open_process;
  return is_reader() ? open(&source, state, options, &reader.pipe) : FERRY_OK;
}

void Pipes::read_from(const Script& script, size_t prefetch,
                      const std::function<void(Reader&)>& body, ferry_status served) {
  Reader reader{script};
  const ferry_pipe_options options = with_prefetch(prefetch);
  const ferry_status status = open(reader, &options);
  if (!is_reader()) {
    EXPECT_EQ(status, GetParam() == Server::rank ? served : FERRY_OK) << ferry_last_error();
  } else if (expect_ok(status)) {
    EXPECT_EQ(watch->clones, 1);
    body(reader);
    if (reader.pipe == nullptr) return;
    expect_ok(reader.close());
    EXPECT_EQ(watch->closes, 1);
  }
}

}  // namespace ranks

int main(int argc, char** argv) {
  using namespace ranks;
  start_harness(&argc, argv);
  if (testing::GTEST_FLAG(list_tests)) return RUN_ALL_TESTS();
  const std::string flag = argc == 2 ? argv[1] : "";
  if (argc > 1 && flag != "--without-ferry" && flag != "--memory=device") {
    std::fputs("usage: pipes-test [--without-ferry | --memory=device] [GoogleTest's]\n", stderr);
    return 2;
  }
  if (flag == "--memory=device") default_memory = Memory::device;
  if (flag != "--without-ferry" && ferry_init(&world) != FERRY_OK) {
    std::fprintf(stderr, "pipes-test: %s\n", ferry_last_error());
    return 1;
  }
  watch = share_watch();
  if (watch == nullptr) std::perror("pipes-test: cannot share a file among the ranks");
  const bool passed = watch != nullptr && RUN_ALL_TESTS() == 0;
  return give_verdict((world == nullptr || ferry_finalize() == FERRY_OK) && passed);
}
