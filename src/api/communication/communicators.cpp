// Making, asking and destroying communicators.
#include <ferry/group.h>

#include <cstring>
#include <numeric>

#include "api/arguments.hpp"
#include "api/communication/callbacks.hpp"
#include "api/entry.hpp"
#include "comm/directory.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

// Takes the lock only to say what is wrong with a handle.
Directory::Entry look_up(const char* function, ferry_comm comm) {
  const auto entry = directory.find(reinterpret_cast<uint64_t>(comm));
  if (entry && !library.forked) [[likely]]
    return *entry;
  with_runtime(function, [&](Runtime&) { refuse_comm(comm, "comm"); });
  return {-1, -1};
}

template <typename MakeWish>
ferry_status make_child(const char* function, ferry_comm parent, ferry_comm* child, MakeWish wish) {
  return with_runtime(function, [&](Runtime&) {
    required(child, "child") = nullptr;
    Communicator& communicator = communicator_of(parent, "parent");
    communicator.check_usable();
    Communicators& all = *library.communicators;
    *child = handle_of(all.like(communicator, all.split(communicator, wish(communicator))));
  });
}

std::vector<int> sorted_group(const Communicator& communicator, const int* ranks, size_t n) {
  check_buffer(ranks, checked_bytes(n, sizeof *ranks, "n"), "ranks");
  std::vector<int> group(ranks, ranks + n);
  for (const int rank : group) check_rank(rank, communicator.size(), "an entry of ranks");
  std::sort(group.begin(), group.end());
  if (const auto twice = std::adjacent_find(group.begin(), group.end()); twice != group.end()) {
    fail(FERRY_ERR_INVALID, "ranks lists rank ", *twice, " twice");
  }
  return group;
}

// The group's lowest rank serves as its color.
Communicators::Wish wish_for(Communicators::Way way, const Communicator& parent,
                             const std::vector<int>& group) {
  if (!std::binary_search(group.begin(), group.end(), parent.rank()))
    return {way, FERRY_NO_COLOR, 0};
  return {way, group.front(), 0, digest_of_ranks(group)};
}

}  // namespace

int ferry_rank(ferry_comm comm) { return look_up(__func__, comm).rank; }

int ferry_size(ferry_comm comm) { return look_up(__func__, comm).size; }

ferry_status ferry_comm_split(ferry_comm parent, int color, int key, ferry_comm* child) {
  return make_child(__func__, parent, child, [&](const Communicator&) {
    if (color < 0 && color != FERRY_NO_COLOR) {
      fail(FERRY_ERR_INVALID, "color is ", color, ", but must be 0 or more, or FERRY_NO_COLOR");
    }
    return Communicators::Wish{Communicators::Way::split, color, key};
  });
}

ferry_status ferry_comm_dup(ferry_comm parent, ferry_comm* child) {
  return make_child(__func__, parent, child, [](const Communicator&) {
    return Communicators::Wish{Communicators::Way::dup, 0, 0};
  });
}

ferry_status ferry_comm_subgroup(ferry_comm parent, const int* ranks, size_t n, ferry_comm* child) {
  return make_child(__func__, parent, child, [&](const Communicator& communicator) {
    return wish_for(Communicators::Way::subgroup, communicator,
                    sorted_group(communicator, ranks, n));
  });
}

ferry_status ferry_comm_split_blocks(ferry_comm parent, int block_size, ferry_comm* child) {
  return make_child(__func__, parent, child, [&](const Communicator& communicator) {
    if (block_size <= 0 || communicator.size() % block_size != 0) {
      fail(FERRY_ERR_INVALID, "block_size is ", block_size, ", but must divide the ",
           communicator.size(), " ranks of parent");
    }
    std::vector<int> group(static_cast<size_t>(block_size));
    std::iota(group.begin(), group.end(), communicator.rank() / block_size * block_size);
    return wish_for(Communicators::Way::blocks, communicator, group);
  });
}

ferry_status ferry_comm_create_group(ferry_comm parent, const int* ranks, size_t n, int tag,
                                     ferry_comm* child) {
  return with_runtime(__func__, [&](Runtime&) {
    required(child, "child") = nullptr;
    Communicator& communicator = communicator_of(parent, "parent");
    communicator.check_usable();
    if (!std::ranges::binary_search(sorted_group(communicator, ranks, n), communicator.rank()))
      fail(FERRY_ERR_INVALID, "ranks does not list the caller, which is rank ",
           communicator.rank());
    if (tag < 0) fail(FERRY_ERR_INVALID, "tag is ", tag, ", but must be 0 or more");
    Communicators& all = *library.communicators;
    *child = handle_of(all.like(communicator, &all.create_group(communicator, {ranks, n}, tag)));
  });
}

ferry_status ferry_comm_destroy(ferry_comm comm) {
  return with_runtime(__func__, [&](Runtime&) {
    callbacks::let_catch_up();
    library.communicators->destroy(communicator_of(comm));
  });
}

ferry_status ferry_comm_translate_rank(ferry_comm from, int rank, ferry_comm to, int* translated) {
  return with_runtime(__func__, [&](Runtime&) {
    const Context& source = communicator_of(from, "from").context();
    const Context& target = communicator_of(to, "to").context();
    int& answer = required(translated, "translated");
    if (rank == FERRY_NO_PEER) {
      answer = rank;
      return;
    }
    check_rank(rank, source.size(), "rank");
    const int found = target.rank_of(source.member(rank).world_rank);
    answer = found < 0 ? FERRY_NO_PEER : found;
  });
}

ferry_status ferry_comm_set_name(ferry_comm comm, const char* name) {
  return with_runtime(__func__, [&](Runtime&) {
    constexpr size_t longest = 63;
    Context& context = communicator_of(comm).context();
    const size_t length = strnlen(&required(name, "name"), longest + 1);
    if (length == 0 || length > longest)
      fail(FERRY_ERR_INVALID, "name must have 1 to ", longest, " bytes");
    context.name = name;
  });
}

const char* ferry_comm_name(ferry_comm comm) {
  const char* name = nullptr;
  with_runtime(__func__, [&](Runtime&) { name = communicator_of(comm).context().name.c_str(); });
  return name;
}

ferry_status ferry_comm_set_timeout(ferry_comm comm, double seconds) {
  return with_runtime(__func__, [&](Runtime&) {
    communicator_of(comm).channel().timeout = checked_timeout(seconds);
  });
}
