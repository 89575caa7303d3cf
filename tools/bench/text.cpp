#include "text.hpp"

#include <unistd.h>

#include <cctype>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <new>
#include <system_error>

namespace bench {

std::string format(const char* pattern, ...) {
  char* text = nullptr;
  va_list arguments;
  va_start(arguments, pattern);
  const int length = vasprintf(&text, pattern, arguments);
  va_end(arguments);
  if (length < 0) throw std::bad_alloc();
  const std::unique_ptr<char, void (*)(void*)> owner(text, std::free);
  return text;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != &parts.front()) text += separator;
    text += part;
  }
  return text;
}

std::string simplified(std::string_view name) {
  std::string simple;
  for (const char c : name) {
    if (c == ' ' || c == '_' || c == '-') continue;
    simple += static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  return simple;
}

void write_text(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(descriptor, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<size_t>(written));
    } else if (errno != EINTR) {
      if (descriptor == STDERR_FILENO) return;  // nowhere is left to complain
      throw std::system_error(errno, std::generic_category(), "cannot write the results");
    }
  }
}

void print_line(const std::string& line) { write_text(STDOUT_FILENO, line + '\n'); }

void print_note(const std::string& line) {
  write_text(STDERR_FILENO, "ferry-bench: " + line + '\n');
}

}  // namespace bench
