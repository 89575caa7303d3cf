// Host reductions, on each instruction set that this processor has.
#include <dlfcn.h>
#include <gtest/gtest.h>

#include "gpu/locate.hpp"
#include "gpu/mover.hpp"
#include "memory/loops.hpp"
#include "memory/reduce.hpp"
#include "model.hpp"
#include "modes.hpp"

namespace ferry::test {
namespace {

// Data at an offset from an aligned address, between bytes that must not change.
class Guarded {
 public:
  Guarded(const Bytes& content, size_t offset) : offset_(offset), bytes_(offset, guard) {
    bytes_.insert(bytes_.end(), content.begin(), content.end());
    bytes_.resize(bytes_.size() + 64, guard);
  }
  std::byte* data() { return bytes_.data() + offset_; }
  bool holds(const Bytes& content) const { return bytes_ == Guarded(content, offset_).bytes_; }

 private:
  static constexpr std::byte guard{0x5a};
  size_t offset_;
  Bytes bytes_;
};

class Host : public testing::TestWithParam<InstructionSet> {
 protected:
  void SetUp() override { use_instruction_set(GetParam()); }
  Guarded place(const Bytes& content) { return {content, random_() % 33}; }

  void check(const Reduction& reduction, Forms forms, size_t count) {
    SCOPED_TRACE(describe(reduction, forms, count));
    const Bytes a = sample(type_in(forms.left, reduction.dtype), count, random_);
    const Bytes b = sample(type_in(forms.right, reduction.dtype), count, random_);
    const Bytes both = Model(reduction, forms, a, b).expected(count);
    const Bytes alone = Model(reduction, forms, a, {}).expected(count);
    Guarded left = place(a), right = place(b), out = place(Bytes(both.size()));
    const Source first{left.data(), forms.left}, second{right.data(), forms.right};

    reduce(reduction, {out.data(), forms.target}, first, second, count);
    ASSERT_TRUE(out.holds(both));
    convert(reduction, {out.data(), forms.target}, first, count);
    ASSERT_TRUE(out.holds(alone));
    reduce(reduction, {out.data(), forms.target}, second, first, count);
    ASSERT_TRUE(out.holds(both)) << "not commutative";

    if (a.size() != both.size()) return;
    reduce(reduction, {left.data(), forms.target}, first, second, count);
    ASSERT_TRUE(left.holds(both)) << "in place";
    std::copy(a.begin(), a.end(), left.data());
    reduce(reduction, {left.data(), forms.target}, second, first, count);
    ASSERT_TRUE(left.holds(both)) << "in place on the right";
  }

  Random random_{1};
};

TEST_P(Host, EveryTypeOperatorAndFormFollowsTheRules) {
  for (const Reduction& reduction : all_reductions()) {
    for (const Forms forms : all_forms()) {
      for (const size_t count : {0U, 1U, 2U, 7U, 33U, 256U, 587U}) {
        ASSERT_NO_FATAL_FAILURE(check(reduction, forms, count));
      }
    }
  }
}

void expect_conversion(const Reduction& reduction, Form to, Form from, const Bytes& source) {
  const size_t count = source.size() / element_bytes(type_in(from, reduction.dtype));
  const Bytes expected = Model(reduction, {to, from, from}, source, {}).expected(count);
  Bytes out(expected.size());
  convert(reduction, {out.data(), to}, {source.data(), from}, count);
  EXPECT_TRUE(out == expected) << describe(reduction, {to, from, from}, count);
}

TEST_P(Host, EveryNarrowValueWidensExactlyAndEveryTieRoundsToEven) {
  for (const ferry_dtype dtype :
       {FERRY_FLOAT16, FERRY_BFLOAT16, FERRY_FLOAT8_E4M3, FERRY_FLOAT8_E5M2}) {
    const NarrowFormat format(dtype);
    Bytes halves, near_ties;
    for (int bits = 0; bits < 2 * format.sign(); ++bits) {
      append_narrow(dtype, halves, bits);
      const float value = format.decode(bits);
      const bool largest = (bits & ~format.sign()) == format.largest();
      const float gap = largest ? value - format.decode(bits - 1) : format.decode(bits + 1) - value;
      const float tie = value + gap / 2;
      for (const float towards : {-INFINITY, tie, INFINITY}) {
        append(near_ties, std::nextafter(tie, towards));
      }
    }
    expect_conversion({dtype, FERRY_SUM}, Form::partial, Form::input, halves);
    expect_conversion({dtype, FERRY_SUM}, Form::result, Form::input, halves);
    expect_conversion({dtype, FERRY_SUM}, Form::result, Form::partial, near_ties);
  }
}

TEST_P(Host, TheIdentityChangesNoValue) {
  constexpr size_t count = 300;
  for (Reduction reduction : all_reductions()) {
    reduction.scale = 1;
    const Forms forms{Form::result, Form::input, Form::input};
    Bytes values = sample(reduction.dtype, count, random_);
    if (reduction.dtype >= FERRY_FLOAT16 && reduction.op <= FERRY_PROD) {
      // Finite and not zero, since 0 + -0 is +0 and a complex infinity times one is no number.
      for (std::byte& byte : values) byte = (byte & std::byte{0xbf}) | std::byte{1};
    }
    if (reduction.op == scaled_sum) std::fill(values.begin(), values.end(), std::byte{0x3c});
    Bytes out(values.size());
    fill_identity(reduction, out.data(), count);
    reduce(reduction, {out.data()}, {out.data()}, {values.data()}, count);
    EXPECT_TRUE(out == Model(reduction, forms, values, {}).expected(count))
        << describe(reduction, forms, count);
  }
}

TEST_P(Host, TheProgramsFloatingPointModeChangesNothingAndIsKept) {
  constexpr size_t count = 269;
  for (const Reduction& reduction : all_reductions()) {
    for (const Forms forms : all_forms()) {
      const Bytes a = sample(type_in(forms.left, reduction.dtype), count, random_);
      const Bytes b = sample(type_in(forms.right, reduction.dtype), count, random_);
      const Bytes both = Model(reduction, forms, a, b).expected(count);
      const Bytes alone = Model(reduction, forms, a, {}).expected(count);
      const Source left{a.data(), forms.left}, right{b.data(), forms.right};
      for (const Mode& mode : modes) {
        SCOPED_TRACE(join(describe(reduction, forms, count), ", ", mode.name));
        Bytes reduced(both.size()), converted(both.size());
        ASSERT_TRUE(leaves_alone(mode, [&] {
          fill_identity(reduction, reduced.data(), count);
          reduce(reduction, {reduced.data(), forms.target}, left, right, count);
          convert(reduction, {converted.data(), forms.target}, left, count);
        }));
        ASSERT_TRUE(reduced == both && converted == alone);
      }
    }
  }
}

TEST_P(Host, NorDoesItChangeACast) {
  constexpr size_t count = 269;
  Gpus gpus;
  Mover mover(gpus);
  for (ferry_dtype from = FERRY_FLOAT16; from <= FERRY_FLOAT64; ++from) {
    for (ferry_dtype to = FERRY_FLOAT16; to <= FERRY_FLOAT64; ++to) {
      Bytes source = sample(from, count, random_);
      Bytes expected(count * element_bytes(to)), out(expected.size());
      const auto cast_into = [&](Bytes& target) {
        mover.copy({target.data(), count, to, {}}, {source.data(), count, from, {}});
      };
      cast_into(expected);
      for (const Mode& mode : modes) {
        SCOPED_TRACE(join(dtype_name(from), " to ", dtype_name(to), ", ", mode.name));
        ASSERT_TRUE(leaves_alone(mode, [&] { cast_into(out); }));
        ASSERT_TRUE(out == expected);
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Host,
                         testing::ValuesIn(instruction_sets().begin(), instruction_sets().end()),
                         [](const auto& test) { return test.param.name; });

template <typename T>
T identity(ferry_dtype dtype, ferry_op op) {
  Bytes bytes(sizeof(T), std::byte{0x5a});
  fill_identity({dtype, op}, bytes.data(), 1);
  return read<T>(bytes, 0);
}

TEST(Identity, HasTheDocumentedBits) {
  EXPECT_EQ(identity<uint32_t>(FERRY_FLOAT32, FERRY_SUM), 0U);
  EXPECT_EQ(identity<uint16_t>(FERRY_FLOAT16, FERRY_MIN), 0x7c00);
  EXPECT_EQ(identity<uint16_t>(FERRY_BFLOAT16, FERRY_MAX), 0xff80);
  EXPECT_EQ(identity<int16_t>(FERRY_INT16, FERRY_MAX), -32768);
  EXPECT_EQ(identity<uint8_t>(FERRY_UINT8, FERRY_MIN), 255);
  EXPECT_EQ(identity<uint8_t>(FERRY_BOOL, FERRY_BAND), 1);
  const auto item = identity<ferry_float64_int64>(FERRY_FLOAT64_INT64, FERRY_MAXLOC);
  EXPECT_EQ(item.value, -INFINITY);
  EXPECT_EQ(item.index, INT64_MAX);
}

TEST(DriverLibrary, OtherLibrariesAreNotTakenForTheDriver) {
  EXPECT_FALSE(cuda_driver_loaded());
  void* library = dlopen("libresolv.so.2", RTLD_NOW);
  ASSERT_NE(library, nullptr);
  EXPECT_FALSE(cuda_driver_loaded());
  dlclose(library);
  EXPECT_FALSE(cuda_driver_loaded());
  EXPECT_EQ(dlerror(), nullptr);
}

}  // namespace
}  // namespace ferry::test
