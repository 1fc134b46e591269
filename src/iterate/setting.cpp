#include "metamr/iterate/setting.hpp"

#include <array>
#include <charconv>
#include <iomanip>

#include "metamr/core/collectives.hpp"
#include "metamr/core/random.hpp"

namespace metamr {
namespace {

std::uint64_t hash_of(std::string_view text) {
  std::uint64_t hash = 0;
  for (const char letter : text) hash = random_bits(hash, static_cast<unsigned char>(letter));
  return hash;
}

}  // namespace

std::string detail::exact_text(double number) {
  std::array<char, 32> letters{};
  return {letters.data(), std::to_chars(letters.data(), letters.data() + letters.size(), number).ptr};
}

std::string detail::digest_of(std::string_view text) {
  return detail::text('#', std::hex, std::setw(16), std::setfill('0'), hash_of(text));
}

void check_agreement(const Level& level, const std::vector<Setting>& settings) {
  std::vector<std::uint64_t> first;
  first.reserve(settings.size());
  for (const Setting& setting : settings) first.push_back(hash_of(setting.text));
  level.together([&] {
    broadcast(level, first);
    for (std::size_t i = 0; i < settings.size(); ++i) {
      if (i >= first.size() || hash_of(settings[i].text) != first[i]) {
        detail::fail("'", settings[i].name, "' differs from rank 0's");
      }
    }
  });
}

}  // namespace metamr
