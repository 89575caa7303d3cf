#include "progress.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "text.hpp"

namespace bench {
namespace {

constexpr const char* erase_line = "\033[K";

bool is_launcher(const std::string& name) {
  return name.starts_with("mpiexec") || name.starts_with("mpirun") || name == "prterun";
}

// A launcher gives its ranks pipes and copies them to its own stderr, so that is the one to ask.
bool launcher_writes_to_terminal() {
  for (pid_t process = getppid(); process > 1;) {
    const std::string folder = "/proc/" + std::to_string(process);
    std::ifstream status(folder + "/status");
    std::string name;
    process = 0;
    for (std::string key; process == 0 && status >> key;) {
      if (key == "Name:") status >> name;
      if (key == "PPid:") status >> process;
    }
    if (!is_launcher(name)) continue;
    std::error_code unreadable;
    const std::string target = std::filesystem::read_symlink(folder + "/fd/2", unreadable);
    return target.starts_with("/dev/pts/") || target.starts_with("/dev/tty");
  }
  return false;
}

}  // namespace

Progress::Progress(bool leads, size_t cells)
    : visible_(leads && (isatty(STDERR_FILENO) || launcher_writes_to_terminal())), cells_(cells) {}

// The cursor goes back to the margin, so that a row which overtakes clear() overwrites the line.
void Progress::show_next(const std::string& title) {
  ++started_;
  if (!visible_) return;
  write_text(STDERR_FILENO,
             format("%s[%zu/%zu] %s\r", erase_line, started_, cells_, title.c_str()));
}

void Progress::clear() const {
  if (visible_) write_text(STDERR_FILENO, erase_line);
}

}  // namespace bench
