// Loops, updates, checkpoints and ADMM terms of a program's own.

#include <metamr/jobs/admm_terms.hpp>

#include "programs.hpp"

namespace release {
namespace {

using metamr::HostLevel;
using metamr::Index;
using Data = metamr::Dataset<double>;

struct Gradient {
  METAMR_HD void operator()(auto& team, const auto& row, const auto& w) const {
    const auto error = team.sum(row.x * w) - row.y;
    team.emit(error * row.x);
  }
};

auto gradient_job() { return metamr::MapReduceJob{Gradient{}, metamr::VectorSum<double>{2}}; }

/// The weights after so many steps of descent on the plane from 0.
std::vector<double> descended(double rate, int steps) {
  return {2 * (1 - std::pow(1 - rate, steps)), -3 * (1 - std::pow(1 - rate * 2 / 3, steps))};
}

void readme(const HostLevel& cluster) {
  const auto data = metamr::load<float>(cluster, "plane.csv");
  const metamr::MapReduceJob job{Gradient{}, metamr::VectorSum<float>{data.columns()}};
  metamr::Buffer<float> w{cluster, data.columns()};
  metamr::iterate(cluster, job, data, w, metamr::Descent{0.1}, {.rounds = 500});
  check_all_near("the README's loop", w.to_vector(), {2, -3}, 1e-5);
}

void sparse_descent(const HostLevel& cluster) {
  const auto data = metamr::load_sparse<double>(cluster, "plane.csv");
  metamr::Buffer<double> w{cluster, 2};
  metamr::iterate(cluster, gradient_job(), data, w, metamr::Descent{0.5}, {.rounds = 4});
  check_all_near("the README's map on sparse rows", w.to_vector(), descended(0.5, 4));
}

void mini_batches(const HostLevel& cluster, const Data& data) {
  const metamr::MiniBatches batches{cluster, data.records(cluster), {.steps = 2, .seed = 1}};
  metamr::Buffer<double> w{cluster, 2};
  metamr::iterate(cluster, gradient_job(), batches, w, metamr::Descent{0.5}, {.rounds = 150, .tolerance = -1});
  check_all_near("descent on mini-batches", w.to_vector(), {2, -3});
}

void policies(const HostLevel& cluster, const Data& data) {
  const auto check_converges = [&](const std::string& name, metamr::LoopOptions options) {
    options.tolerance = 1e-10;
    metamr::Buffer<double> w{cluster, 2};
    const metamr::Report report = metamr::iterate(cluster, gradient_job(), data, w, metamr::Descent{0.3}, options);
    check(name + " converges", report.converged() && std::ssize(report.ranks) == cluster.ranks());
    check_all_near(name, w.to_vector(), {2, -3}, 1e-7);
  };
  check_converges("Bsp", {.sync = metamr::Bsp{}, .exchange = {.route = metamr::Route::master}});
  check_converges("Fsp", {.sync = metamr::Fsp{}, .migration = metamr::Migration::background});
  check_converges("Fsp with a straggler",
                  {.sync = metamr::Fsp{.interval = 1e-3, .block_rows = 2},
                   .slowdown = [](int rank, Index /*round*/) { return rank == 0 ? 2.0 : 1.0; }});
  check_converges("Async", {.sync = metamr::Async{.min_ready = 1, .max_delay = 2},
                            .exchange = {.wire = metamr::Wire::f32, .filter = 0.01, .increments = true}});
}

struct HalfStep {
  METAMR_HD metamr::Progress operator()(auto& team, const auto& totals, const auto& w,
                                        const metamr::Round& round) const {
    const auto step = totals.value() * (0.5 / static_cast<double>(round.records));
    const double length = std::sqrt(team.sum(metamr::square(step)));
    team.assign(w, w - step);
    return {.change = length, .objective = static_cast<double>(round.number)};
  }
};

void team_update(const HostLevel& cluster, const Data& data) {
  metamr::Buffer<double> w{cluster, 2};
  std::vector<double> objectives;
  const auto stop_at_third = [&](metamr::RoundEnd& end) {
    objectives.push_back(end.objective);
    end.stop = end.number == 3;
  };
  const metamr::Report report =
      metamr::iterate(cluster, gradient_job(), data, w, HalfStep{}, {.on_round = stop_at_third});
  check("a callback stops the loop", report.reason == metamr::StopReason::callback && report.rounds == 3);
  check_all_near("an update's objectives", objectives, {1, 2, 3});
  check_all_near("a team update", w.to_vector(), descended(0.5, 3));
}

/// Descent with momentum for up to `rounds`, in a loop that keeps its velocity in the file at `path`.
std::vector<double> with_momentum(const HostLevel& cluster, const Data& data, const std::string& path, double rate,
                                  Index rounds, Index expected_resumed) {
  std::vector<double> velocity(2);
  const metamr::OnHost update{[&](const auto& accumulator, metamr::Buffer<double>& w, const metamr::Round& round) {
    const auto gradient = accumulator.result();
    std::vector<double> next = w.to_vector();
    for (Index j = 0; j < 2; ++j) {
      velocity[j] = velocity[j] / 2 - rate * gradient.value()[j] / static_cast<double>(round.records);
      next[j] += velocity[j];
    }
    w.assign(next);
    return metamr::Progress{.change = std::hypot(velocity[0], velocity[1])};
  }};

  const metamr::StopSignals signals;
  metamr::Checkpoint checkpoint{
      cluster, data, {.path = path, .resume = true, .interrupt = signals.flag()}, {{"rate", rate}}};
  checkpoint.keep("velocity", velocity);
  metamr::Buffer<double> w{cluster, 2};
  const metamr::Report report =
      metamr::iterate(cluster, gradient_job(), data, w, update, {.rounds = rounds}, checkpoint);
  check("rounds count on from a checkpoint", report.resumed_rounds == expected_resumed && report.rounds == rounds);
  return w.to_vector();
}

void host_update_and_checkpoint(const HostLevel& cluster, const Data& data) {
  check_all_near("a host update", with_momentum(cluster, data, "run.ckpt", 0.5, 2, 0), {2, -13.0 / 6});
  const std::vector<double> resumed = with_momentum(cluster, data, "run.ckpt", 0.5, 5, 2);
  check("a resumed loop has the bits of an unbroken one",
        resumed == with_momentum(cluster, data, "unbroken.ckpt", 0.5, 5, 0));

  bool is_refused = false;
  try {
    with_momentum(cluster, data, "run.ckpt", 0.25, 6, 5);
  } catch (const metamr::Error&) {
    is_refused = true;
  }
  check("a checkpoint with another setting is refused", is_refused);
}

struct GradientThatSumsErrors {
  METAMR_HD void operator()(auto& team, const auto& row, const auto& w) const {
    const auto error = team.sum(row.x * w) - row.y;
    team.once([&] { *row.template state<double>() += error; });
    team.emit(error * row.x);
  }
};

void per_record_state(const HostLevel& cluster, const Data& data) {
  const auto errors_after = [&](Index rounds) {
    metamr::PerRecord<double> errors{cluster, data.local_rows()};
    metamr::Checkpoint checkpoint{cluster, data, {.path = "errors.ckpt", .resume = true}};
    checkpoint.keep_per_record("errors", errors.values(), data.holding());
    metamr::Buffer<double> w{cluster, 2};
    const metamr::MapReduceJob job{GradientThatSumsErrors{}, metamr::VectorSum<double>{2}};
    metamr::iterate(cluster, job, errors.attach(data.records(cluster)), w, metamr::Descent{0.5}, {.rounds = rounds},
                    checkpoint);
    return errors.values().to_vector();
  };
  std::vector<double> first;
  std::vector<double> both;
  for (int row = 0; row < 12; ++row) {
    const double a = row % 2 * 2 - 1;
    const double b = row % 3 - 1;
    first.push_back(3 * b - 2 * a);
    both.push_back(first.back() + 2 * b - a);  // the second round's weights are 1 and -1
  }
  check_all_near("per-record state", errors_after(1), own_rows(data.holding(), first));
  check_all_near("resumed per-record state", errors_after(2), own_rows(data.holding(), both));
}

void loop_as_map(const HostLevel& cluster, const Data& data) {
  const auto inner = metamr::iterated(gradient_job(), metamr::Descent{0.5}, {.tolerance = 1e-13});
  const metamr::Buffer<double> start{cluster, 2};
  const auto sum = metamr::MapReduceJob{inner, metamr::VectorSum<double>{2}}.run(cluster, data, start);
  check_all_near("each shard's own fit", sum.value(), {2.0 * cluster.ranks(), -3.0 * cluster.ranks()});
}

struct Huber {
  static constexpr bool classifies = false;

  METAMR_HD metamr::LossAt operator()(double score, double target) const {
    const double error = score - target;
    const double slope = std::fmin(std::fmax(error, -1.0), 1.0);
    return {.value = slope * (error - slope / 2), .slope = slope, .curvature = slope == error ? 1.0 : 0.0};
  }
};

struct NotNegative {
  METAMR_HD double operator()(double /*w*/, Index /*column*/) const { return 0; }
  METAMR_HD double prox(double v, double /*step*/, Index /*column*/) const { return std::fmax(v, 0.0); }
};

void own_admm_terms(const HostLevel& cluster, const Data& data) {
  // With b's weight held at 0, a third of the errors are 0, and the others 3 or -3.
  const auto fit = metamr::fit_admm(cluster, data, Huber{}, NotNegative{});
  check_all_near("ADMM with terms of its own", fit.model.coefficients, {2, 0}, 1e-5);
  check_near("the score by that loss", metamr::score(cluster, fit.model, data, Huber{}).loss, 2.5 * 2 / 3, 1e-6);
}

}  // namespace

void run_own_loops(const HostLevel& cluster) {
  const Data data = metamr::load<double>(cluster, write_file(cluster, "plane.csv", plane()));
  readme(cluster);
  sparse_descent(cluster);
  mini_batches(cluster, data);
  policies(cluster, data);
  team_update(cluster, data);
  host_update_and_checkpoint(cluster, data);
  per_record_state(cluster, data);
  loop_as_map(cluster, data);
  own_admm_terms(cluster, data);
}

}  // namespace release
