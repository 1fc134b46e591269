// The pairs form: the most frequent words of a text. Keys are the words' hashes.
//
//   mpiexec -n 2 example_word_count book.txt

#include <algorithm>
#include <fstream>
#include <iostream>
#include <iterator>

#include "leaf.hpp"

using metamr::Index;

struct Word {
  Index count = 0;
  metamr::Extent place{};  // of its first use

  friend METAMR_HD Word operator+(const Word& a, const Word& b) {
    return {a.count + b.count, a.count > 0 ? a.place : b.place};
  }
};

struct WordAt {
  METAMR_HD void operator()(auto& out, Index first, metamr::View<const char> text) const {
    const auto letter = [&](Index i) {
      return i >= 0 && i < text.size() && (text[i] | 32) >= 'a' && (text[i] | 32) <= 'z' ? text[i] | 32 : 0;
    };
    if (letter(first - 1) != 0 || letter(first) == 0) return;
    metamr::Key hash = 0;
    Index end = first;
    for (; letter(end) != 0; ++end) hash = metamr::random_bits(hash, letter(end));
    out.emit(hash, {1, {first, end - first}});
  }
};

int main(int argc, char** argv) try {
  const metamr::MpiEnvironment mpi;
  const metamr::Ranks cluster{MPI_COMM_WORLD, Leaf{}};
  const std::string text = cluster.together([&] {  // if one rank cannot read it, all throw
    std::ifstream file{argc == 2 ? argv[1] : ""};
    if (!file) throw metamr::Error{"give one text file"};
    return std::string{std::istreambuf_iterator{file}, {}};
  });

  const metamr::MapReduceJob job{WordAt{}, metamr::ByKey<metamr::Sum<Word>>{}};
  const metamr::Buffer<char> letters{cluster, text};
  auto words = job.run(cluster, metamr::indices(cluster, letters.size()), letters).gather(cluster);

  std::ranges::stable_sort(words, std::greater{}, [](const metamr::Entry<Word>& word) { return word.value.count; });
  words.resize(cluster.rank() == 0 ? std::min<std::size_t>(words.size(), 10) : 0);
  for (const auto& [hash, word] : words)
    std::cout << text.substr(word.place.first, word.place.count) << ' ' << word.count << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
