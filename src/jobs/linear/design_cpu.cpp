#include <algorithm>

#include "jobs/linear/design.hpp"
#include "metamr/core/buffer.hpp"
#include "metamr/cpu/cpu.hpp"

namespace metamr::linear {
namespace {

/// Calls `use(chunk, rows)` with the design's rows, a few at a time. `place(row, column, rows)` says where a value
/// goes.
template <class T, class Place, class Use>
void for_each_chunk(const HostLevel& level, const Design<T>& design, const Place& place, const Use& use) {
  const Index most = chunk_rows * std::min(level.threads(), 8);
  const Index d = design.rows.x.columns();
  Buffer<double> chunk{level, most * design.columns(), Allocation::scratch};
  for (Index first = 0; first < design.rows.size(); first += most) {
    const Index count = std::min(most, design.rows.size() - first);
    on_threads(level.threads(), [&](int task) {
      const Extent mine = even_share(count, task, level.threads());
      double* const out = chunk.data();
      for (Index i = mine.first; i < mine.end(); ++i) {
        const double root = design.root_weight(first + i);
        const T* const x = design.rows.x[first + i].data();
        for (Index j = 0; j < d; ++j) out[place(i, j, count)] = root * (x[j] - design.shift[j]);
        for (Index j = d; j < design.columns(); ++j) out[place(i, j, count)] = root * design.unweighted(first + i, j);
      }
    });
    use(chunk.data(), count);
  }
}

}  // namespace

template <class T>
void add_gram(const HostLevel& level, const Design<T>& design, double* gram) {
  const Index size = design.columns();
  for_each_chunk(
      level, design, [size](Index row, Index column, Index /*rows*/) { return row * size + column; },
      [&](const double* chunk, Index rows) { algebra::add_outer_products(chunk, size, rows, gram); });
}

template <class T>
void stack_qr(const HostLevel& level, const Design<T>& design, bool ones_first, double* r) {
  const Index size = design.columns();
  const auto place = [=](Index row, Index column, Index rows) {
    if (ones_first) column = column + 1 == size ? 0 : column + 1;
    return column * rows + row;
  };
  for_each_chunk(level, design, place, [&](double* chunk, Index rows) { algebra::stack_qr(r, size, chunk, rows, 0); });
}

template void add_gram(const HostLevel&, const Design<float>&, double*);
template void add_gram(const HostLevel&, const Design<double>&, double*);
template void stack_qr(const HostLevel&, const Design<float>&, bool, double*);
template void stack_qr(const HostLevel&, const Design<double>&, bool, double*);

}  // namespace metamr::linear
