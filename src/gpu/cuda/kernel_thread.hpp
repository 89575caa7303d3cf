// What one thread of the elementwise kernel does. Also compiles for the host, where tests run it.
//
// Moving data does not depend on the type, so only the arithmetic is compiled for each rule; that
// keeps the kernel small. All threads take the same rule, so choosing it does not diverge.
#pragma once

#include "gpu/cuda/kernel.hpp"
#include "memory/elements.hpp"

namespace ferry::cuda {

// Whether `bytes` from data can be moved as whole Words.
template <typename Word>
FERRY_DEVICE bool fits(const std::byte* data, unsigned bytes) {
  return (reinterpret_cast<uintptr_t>(data) | bytes) % sizeof(Word) == 0;
}

template <typename Word>
FERRY_DEVICE Packet load_words(std::byte* data, unsigned bytes) {
  Packet packet{};
  FERRY_UNROLL
  for (unsigned at = 0; at < sizeof(Packet); at += sizeof(Word)) {
    if (at < bytes) packet.words[at / 4] |= uint32_t{word_at<Word>(data + at)} << at % 4 * 8;
  }
  return packet;
}

template <typename Word>
FERRY_DEVICE void store_words(std::byte* data, unsigned bytes, Packet packet) {
  FERRY_UNROLL
  for (unsigned at = 0; at < sizeof(Packet); at += sizeof(Word)) {
    if (at < bytes)
      word_at<Word>(data + at) = static_cast<Word>(packet.words[at / 4] >> at % 4 * 8);
  }
}

FERRY_DEVICE Packet load(std::byte* data, unsigned bytes) {
  if (bytes == sizeof(Packet) && fits<Packet>(data, bytes)) return word_at<Packet>(data);
  if (fits<uint32_t>(data, bytes)) return load_words<uint32_t>(data, bytes);
  if (fits<uint16_t>(data, bytes)) return load_words<uint16_t>(data, bytes);
  return load_words<uint8_t>(data, bytes);
}

FERRY_DEVICE void store(std::byte* data, unsigned bytes, Packet packet) {
  if (bytes == sizeof(Packet) && fits<Packet>(data, bytes)) {
    word_at<Packet>(data) = packet;
  } else if (fits<uint32_t>(data, bytes)) {
    store_words<uint32_t>(data, bytes, packet);
  } else if (fits<uint16_t>(data, bytes)) {
    store_words<uint16_t>(data, bytes, packet);
  } else {
    store_words<uint8_t>(data, bytes, packet);
  }
}

// A thread's elements: a packet of them, or as many as take two packets when widened.
struct Batch {
  Packet low, high;
};

FERRY_DEVICE unsigned packet_bytes(uint64_t left) {
  return static_cast<unsigned>(left < sizeof(Packet) ? left : sizeof(Packet));
}

FERRY_DEVICE Batch load(Operand source, uint64_t offset, unsigned bytes) {
  if (source.data == nullptr) return {};
  const unsigned width = source.width;
  std::byte* data = source.data + width * offset;
  const unsigned low_bytes = packet_bytes(width * bytes);
  const unsigned high_bytes = width * bytes - low_bytes;
  return {load(data, low_bytes), high_bytes > 0 ? load(data + low_bytes, high_bytes) : Packet{}};
}

FERRY_DEVICE void store(Operand target, uint64_t offset, unsigned bytes, Batch batch) {
  const unsigned width = target.width;
  std::byte* data = target.data + width * offset;
  const unsigned low_bytes = packet_bytes(width * bytes);
  const unsigned high_bytes = width * bytes - low_bytes;
  store(data, low_bytes, batch.low);
  if (high_bytes > 0) store(data + low_bytes, high_bytes, batch.high);
}

template <typename Rule>
struct Arithmetic {
  using Stored = typename Rule::Stored;
  using Partial = typename Rule::Partial;
  static constexpr bool widens = sizeof(Partial) > sizeof(Stored);
  static constexpr unsigned count = (widens ? sizeof(Batch) : sizeof(Packet)) / sizeof(Partial);

  template <typename T>
  struct Lanes {
    T at[count];
  };

  template <typename T>
  FERRY_DEVICE static Lanes<T> unpack(Batch batch) {
    Lanes<T> lanes;
    memcpy(&lanes, &batch, sizeof lanes);
    return lanes;
  }

  template <typename T>
  FERRY_DEVICE static Batch pack(Lanes<T> lanes) {
    Batch batch{};
    memcpy(&batch, &lanes, sizeof lanes);
    return batch;
  }

  FERRY_DEVICE static Lanes<Partial> partials(const Reduction& reduction, Form form, Batch batch) {
    if constexpr (widens || Rule::scaled) {
      if (form == Form::input) {
        const Lanes<Stored> inputs = unpack<Stored>(batch);
        Lanes<Partial> lifted;
        FERRY_UNROLL
        for (unsigned i = 0; i < count; ++i) {
          lifted.at[i] = element::lift<Stored, Rule::scaled>(inputs.at[i], reduction);
        }
        return lifted;
      }
    }
    return unpack<Partial>(batch);
  }

  FERRY_DEVICE static Batch output(const Reduction& reduction, Form form, Lanes<Partial> lanes) {
    if constexpr (widens || Rule::divided) {
      if (form == Form::result) {
        Lanes<Stored> results;
        FERRY_UNROLL
        for (unsigned i = 0; i < count; ++i) {
          results.at[i] = element::finish<Stored, Rule::divided>(lanes.at[i], reduction);
        }
        return pack(results);
      }
    }
    FERRY_UNROLL
    for (unsigned i = 0; i < count; ++i) lanes.at[i] = element::canonical(lanes.at[i]);
    return pack(lanes);
  }

  FERRY_DEVICE static Batch reduce(const KernelArguments& job, Batch left, Batch right) {
    Lanes<Partial> lanes = partials(job.reduction, job.left.form, left);
    if (job.right.data != nullptr) {
      const Lanes<Partial> others = partials(job.reduction, job.right.form, right);
      FERRY_UNROLL
      for (unsigned i = 0; i < count; ++i) {
        lanes.at[i] = Rule::Operator::combine(lanes.at[i], others.at[i]);
      }
    }
    return output(job.reduction, job.target.form, lanes);
  }
};

struct ReduceBatch {
  template <typename Rule>
  FERRY_DEVICE Batch operator()(Rule) const {
    return Arithmetic<Rule>::reduce(job, left, right);
  }
  const KernelArguments& job;
  Batch left, right;
};

FERRY_DEVICE void run_thread(const KernelArguments& job, uint32_t block, uint32_t thread) {
  const uint64_t slot = (uint64_t{block} * block_threads + thread) * job.share;
  const uint64_t at = slot == 0 ? 0 : slot - job.skew;
  if (at >= job.bytes) return;
  const uint64_t end = slot + job.share - job.skew;
  const auto bytes = static_cast<unsigned>((end < job.bytes ? end : job.bytes) - at);
  Batch batch{job.fill, {}};
  if (job.left.data != nullptr) {
    const ReduceBatch reduce{job, load(job.left, at, bytes), load(job.right, at, bytes)};
    batch = element::with_rule(job.reduction.dtype, job.reduction.op, reduce);
  }
  store(job.target, at, bytes, batch);
}

}  // namespace ferry::cuda
