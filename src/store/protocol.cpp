#include "store/protocol.hpp"

namespace ferry::store {
namespace {

// Reads fields until one is cut short or malformed, and does nothing after that.
class FieldReader {
 public:
  FieldReader(std::string_view bytes, WireRequest& request) : bytes_(bytes), request_(request) {}

  Parsed result() const { return result_; }
  void refuse() {
    if (good()) result_.state = Parsed::malformed;
  }

  template <typename Plain>
  Plain plain() {
    return read_as<Plain>(bytes_of_text(take(sizeof(Plain))));
  }

  void key() { request_.keys.push_back(sized(longest_wire_key)); }
  void value(size_t longest = FERRY_STORE_MAX_VALUE) { request_.values.push_back(sized(longest)); }

  void list(bool with_values) {
    const auto count = plain<uint64_t>();
    if (count > most_keys) refuse();
    for (uint64_t index = 0; index < count && good(); ++index) {
      key();
      if (with_values) value();
    }
  }

 private:
  bool good() const { return result_.state == Parsed::whole; }

  std::string_view take(size_t length) {
    if (!good()) return {};
    const size_t start = result_.bytes;
    result_.bytes += length;
    if (result_.bytes > largest_request) refuse();
    if (good() && result_.bytes > bytes_.size()) result_.state = Parsed::partial;
    return good() ? bytes_.substr(start, length) : std::string_view();
  }

  std::string_view sized(size_t longest) {
    const auto length = plain<uint64_t>();
    if (length > longest) refuse();
    return take(length);
  }

  std::string_view bytes_;
  WireRequest& request_;
  Parsed result_{Parsed::whole, 0};
};

}  // namespace

Parsed parse_request(std::string_view bytes, WireRequest& request) {
  request.keys.clear();
  request.values.clear();
  FieldReader read(bytes, request);
  request.command = read.plain<Command>();
  switch (request.command) {
    case Command::validate:
      if (read.plain<uint32_t>() != validation_number) read.refuse();
      break;
    case Command::ping: request.number = read.plain<uint32_t>(); break;
    case Command::token: read.value(longest_token); break;
    case Command::badge:
      read.value(badge_bytes);
      if (request.values[0].size() != badge_bytes) read.refuse();
      break;
    case Command::get:
    case Command::erase: read.key(); break;
    case Command::set:
    case Command::append:
      read.key();
      read.value();
      break;
    case Command::compare_set:
      read.key();
      read.value();
      read.value();
      break;
    case Command::add:
      read.key();
      request.number = read.plain<int64_t>();
      break;
    case Command::check:
    case Command::wait:
    case Command::multi_get: read.list(false); break;
    case Command::multi_set: read.list(true); break;
    case Command::num_keys:
    case Command::cancel_wait: break;
    default: read.refuse();
  }
  return read.result();
}

}  // namespace ferry::store
