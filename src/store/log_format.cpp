#include "store/log_format.hpp"

#include <array>

#include "base/error.hpp"

namespace ferry::store {
namespace {

constexpr std::string_view file_magic = "FERRYKVS";
constexpr uint32_t file_version = 1;
constexpr size_t checked_header_bytes = record_header_bytes - 4;

constexpr std::array<uint32_t, 256> crc_table = [] {
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0xedb88320 : 0);
    table[byte] = crc;
  }
  return table;
}();

// The CRC-32 of zlib and Ethernet.
uint32_t crc32(std::string_view bytes, uint32_t so_far = 0) {
  const uint32_t* const table = crc_table.data();
  uint32_t crc = ~so_far;
  for (const char byte : bytes) crc = (crc >> 8) ^ table[(crc ^ static_cast<uint8_t>(byte)) & 0xff];
  return ~crc;
}

void put_little_endian(std::string& bytes, size_t number, size_t width) {
  for (size_t place = 0; place < width; ++place) bytes += static_cast<char>(number >> (8 * place));
}

uint32_t little_endian(std::string_view bytes, size_t offset, size_t width) {
  uint32_t number = 0;
  for (size_t place = 0; place < width; ++place) {
    number |= uint32_t{static_cast<uint8_t>(bytes[offset + place])} << (8 * place);
  }
  return number;
}

struct Record {
  enum { whole, cut_short, bad_header, bad_body } state;
  size_t bytes = 0;
  Change change{};
};

Record parse_record(std::string_view bytes) {
  if (bytes.size() < record_header_bytes) return {Record::cut_short};
  const uint32_t kind = little_endian(bytes, 0, 2);
  const size_t key_bytes = little_endian(bytes, 2, 2);
  const size_t value_bytes = little_endian(bytes, 4, 4);
  if (little_endian(bytes, 12, 4) != crc32(bytes.substr(0, checked_header_bytes)) ||
      kind < Change::set || kind > Change::leave || key_bytes > FERRY_STORE_MAX_KEY ||
      value_bytes > FERRY_STORE_MAX_VALUE) {
    return {Record::bad_header};
  }
  const size_t total = record_header_bytes + key_bytes + value_bytes;
  if (bytes.size() < total) return {Record::cut_short};
  const std::string_view body = bytes.substr(record_header_bytes, key_bytes + value_bytes);
  if (little_endian(bytes, 8, 4) != crc32(body)) return {Record::bad_body, total};
  return {Record::whole,
          total,
          {static_cast<Change::Kind>(kind), body.substr(0, key_bytes), body.substr(key_bytes)}};
}

}  // namespace

std::string file_header() {
  std::string bytes(file_magic);
  put_little_endian(bytes, file_version, 4);
  return bytes;
}

void check_file_header(std::string_view bytes, const std::string& path) {
  if (bytes.size() < file_header_bytes || !bytes.starts_with(file_magic)) {
    fail(FERRY_ERR_INVALID, path, " is not a Ferry store file; name a new or empty file");
  }
  const uint32_t version = little_endian(bytes, file_magic.size(), 4);
  if (version != file_version) {
    fail(FERRY_ERR_UNSUPPORTED, path, " is a store file of version ", version,
         ", and this Ferry reads only version ", file_version);
  }
}

std::string encode_record(const Change& change) {
  std::string bytes;
  bytes.reserve(record_header_bytes + change.key.size() + change.value.size());
  put_little_endian(bytes, change.kind, 2);
  put_little_endian(bytes, change.key.size(), 2);
  put_little_endian(bytes, change.value.size(), 4);
  put_little_endian(bytes, crc32(change.value, crc32(change.key)), 4);
  put_little_endian(bytes, crc32(bytes), 4);
  bytes.append(change.key).append(change.value);
  return bytes;
}

void LogContents::apply(const Change& change) {
  change.apply_to(table);
  if (change.kind == Change::leave) ++departures;
  end += record_header_bytes + change.key.size() + change.value.size();
}

bool LogContents::replay(std::string_view bytes, bool reaches_end_of_file) {
  for (;;) {
    const Record record = parse_record(bytes);
    switch (record.state) {
      case Record::whole: break;
      case Record::cut_short: return true;
      // A machine that crashes can leave a file with its new length but not all of its new bytes.
      case Record::bad_header:
        return reaches_end_of_file && bytes.find_first_not_of('\0') == std::string_view::npos;
      case Record::bad_body: return reaches_end_of_file && record.bytes == bytes.size();
    }
    apply(record.change);
    bytes.remove_prefix(record.bytes);
  }
}

}  // namespace ferry::store
