// Every header and name that the first release's docs/api.md lists. Compiling this file is the test.

#include <metamr/core/accumulator.hpp>
#include <metamr/core/allreduce.hpp>
#include <metamr/core/backend.hpp>
#include <metamr/core/blocks.hpp>
#include <metamr/core/buffer.hpp>
#include <metamr/core/collectives.hpp>
#include <metamr/core/config.hpp>
#include <metamr/core/courier.hpp>
#include <metamr/core/error.hpp>
#include <metamr/core/exchange_options.hpp>
#include <metamr/core/executor.hpp>
#include <metamr/core/expression.hpp>
#include <metamr/core/job.hpp>
#include <metamr/core/key_table.hpp>
#include <metamr/core/level.hpp>
#include <metamr/core/map.hpp>
#include <metamr/core/operations.hpp>
#include <metamr/core/pairs_job.hpp>
#include <metamr/core/random.hpp>
#include <metamr/core/rank_grid.hpp>
#include <metamr/core/record.hpp>
#include <metamr/core/reduce.hpp>
#include <metamr/core/softmax.hpp>
#include <metamr/core/sparse.hpp>
#include <metamr/core/stopwatch.hpp>
#include <metamr/core/team.hpp>
#include <metamr/core/threads.hpp>
#include <metamr/core/tile.hpp>
#include <metamr/core/totals.hpp>
#include <metamr/core/trace.hpp>
#include <metamr/core/traffic.hpp>
#include <metamr/core/triggered_allreduce.hpp>
#include <metamr/core/tuple.hpp>
#include <metamr/core/vector_width.hpp>
#include <metamr/core/version.hpp>
#include <metamr/core/view.hpp>
#include <metamr/cpu/cpu.hpp>
#include <metamr/data/dataset.hpp>
#include <metamr/data/files.hpp>
#include <metamr/data/load.hpp>
#include <metamr/data/mini_batches.hpp>
#include <metamr/data/output_file.hpp>
#include <metamr/data/partition.hpp>
#include <metamr/data/ranges.hpp>
#include <metamr/data/schema.hpp>
#include <metamr/data/schema_file.hpp>
#include <metamr/data/spare_memory.hpp>
#include <metamr/data/tensor_file.hpp>
#include <metamr/iterate/brake.hpp>
#include <metamr/iterate/checkpoint.hpp>
#include <metamr/iterate/checkpoint_options.hpp>
#include <metamr/iterate/descent.hpp>
#include <metamr/iterate/fingerprint.hpp>
#include <metamr/iterate/iterate.hpp>
#include <metamr/iterate/iterated.hpp>
#include <metamr/iterate/loop.hpp>
#include <metamr/iterate/meter.hpp>
#include <metamr/iterate/per_record.hpp>
#include <metamr/iterate/policy.hpp>
#include <metamr/iterate/setting.hpp>
#include <metamr/iterate/stop_signals.hpp>
#include <metamr/jobs/admm.hpp>
#include <metamr/jobs/admm_terms.hpp>
#include <metamr/jobs/cnn.hpp>
#include <metamr/jobs/cnn_model.hpp>
#include <metamr/jobs/convolution.hpp>
#include <metamr/jobs/device_choice.hpp>
#include <metamr/jobs/fuzzy_c_means.hpp>
#include <metamr/jobs/gaussian_mixture.hpp>
#include <metamr/jobs/kmeans.hpp>
#include <metamr/jobs/kmeans_model.hpp>
#include <metamr/jobs/linear_gradient.hpp>
#include <metamr/jobs/linear_model.hpp>
#include <metamr/jobs/linear_regression.hpp>
#include <metamr/jobs/logistic_regression.hpp>
#include <metamr/jobs/matrix_product.hpp>
#include <metamr/jobs/network.hpp>
#include <metamr/jobs/network_gradient.hpp>
#include <metamr/jobs/split_softmax.hpp>
#include <metamr/metamr.hpp>
#include <metamr/mpi/environment.hpp>
#include <metamr/mpi/ranks.hpp>

#ifdef RELEASE_WITH_CUDA
#include <metamr/cuda/cuda.hpp>
#include <metamr/cuda/launch.hpp>
#if !__has_include(<metamr/cuda/cuda.cuh>)
#error "the header for nvcc is missing"
#endif
#endif

#if !defined(METAMR_VERSION_MAJOR) || !defined(METAMR_VERSION_MINOR) || !defined(METAMR_VERSION_PATCH) || \
    !defined(METAMR_HD) || !defined(METAMR_INLINE)
#error "a listed macro is missing"
#endif

namespace release::listed {

using metamr::Accumulator, metamr::Totals, metamr::Result;
using metamr::Allreduce, metamr::IndexedValues, metamr::TriggeredAllreduce, metamr::Turnout;
using metamr::broadcast, metamr::broadcast_bytes, metamr::all_gather, metamr::gather_in_order, metamr::place_in_order,
    metamr::Placement, metamr::move_records, metamr::move_values, metamr::post;
using metamr::Buffer, metamr::Allocation, metamr::View, metamr::MatrixView, metamr::Shape, metamr::Tuple, metamr::Part,
    metamr::part;
using metamr::Checkpoint, metamr::CheckpointHooks, metamr::CheckpointOptions, metamr::StopSignals;
using metamr::choose_leaf, metamr::Device, metamr::LeafOptions, metamr::survey_gpus, metamr::GpuSurvey;
using metamr::convolution_gradient_job, metamr::ConvolutionGradient, metamr::InputGradient, metamr::Convolution,
    metamr::ImageShape, metamr::Pixels, metamr::Window, metamr::Precision;
using metamr::Cpu, metamr::CpuOptions;
using metamr::Dataset, metamr::SparseDataset, metamr::Arrays, metamr::SparseArrays, metamr::borrow,
    metamr::borrow_sparse, metamr::copy_of, metamr::copy_of_sparse;
using metamr::Descent, metamr::iterated, metamr::Meter;
using metamr::Error, metamr::RankError, metamr::OutOfMemory;
using metamr::ExchangeOptions, metamr::Route, metamr::Wire, metamr::Async, metamr::Courier;
using metamr::Files, metamr::TextFormat, metamr::TextOptions, metamr::lack_of_memory;
using metamr::fit_admm, metamr::AdmmOptions, metamr::AdmmFit, metamr::AdmmModel, metamr::AdmmScore,
    metamr::load_admm_model, metamr::admm_model_kind, metamr::AdmmLoss, metamr::classifies, metamr::LossAt,
    metamr::SquaredLoss, metamr::LogisticLoss, metamr::HingeLoss, metamr::ElasticNet;
using metamr::fit_cnn, metamr::CnnOptions, metamr::CnnFit, metamr::CnnModel, metamr::CnnScore, metamr::load_cnn_model,
    metamr::cnn_model_kind, metamr::Optimizer, metamr::Schedule, metamr::Epoch;
using metamr::fit_fuzzy, metamr::FuzzyOptions, metamr::FuzzyFit, metamr::FuzzyModel, metamr::FuzzyScore,
    metamr::load_fuzzy_model, metamr::fuzzy_model_kind;
using metamr::fit_kmeans, metamr::KMeansOptions, metamr::KMeansFit, metamr::KMeansModel, metamr::KMeansScore,
    metamr::load_kmeans_model, metamr::kmeans_model_kind, metamr::KMeansInit;
using metamr::fit_linear, metamr::LinearOptions, metamr::LinearFit, metamr::LinearModel, metamr::LinearScore,
    metamr::load_linear_model, metamr::linear_model_kind, metamr::LinearSolver, metamr::SquaredErrorGradient,
    metamr::SquaredErrorGradients, metamr::SparseErrorGradients, metamr::predict, metamr::score, metamr::save;
using metamr::fit_logistic, metamr::LogisticOptions, metamr::LogisticFit, metamr::LogisticModel, metamr::LogisticScore,
    metamr::load_logistic_model, metamr::logistic_model_kind, metamr::probabilities;
using metamr::fit_mixture, metamr::MixtureOptions, metamr::MixtureFit, metamr::MixtureModel, metamr::MixtureScore,
    metamr::load_mixture_model, metamr::mixture_model_kind, metamr::memberships, metamr::Covariance;
using metamr::fit_split_softmax, metamr::SplitSoftmaxOptions, metamr::SplitSoftmaxFit, metamr::multiply;
using metamr::Header, metamr::Traffic, metamr::Freight, metamr::Shipment;
using metamr::Index, metamr::Space, metamr::Extent, metamr::Holding, metamr::even_share;
using metamr::indices, metamr::elements, metamr::MiniBatches, metamr::BatchOptions;
using metamr::iterate, metamr::OnHost, metamr::run_update, metamr::LoopState, metamr::LoopData, metamr::RoundSource;
using metamr::Level, metamr::LevelIn, metamr::HostLevel, metamr::DeviceLevel, metamr::Backend;
using metamr::load, metamr::load_sparse, metamr::LoadOptions, metamr::Column, metamr::HeaderLine, metamr::FileMapping,
    metamr::RowIds, metamr::feature_role, metamr::unused_role, metamr::is_sparse, metamr::Dtype, metamr::natural_dtype;
using metamr::LoopOptions, metamr::LoopLimits, metamr::Round, metamr::Progress, metamr::no_objective, metamr::unsettled,
    metamr::RoundEnd, metamr::Report, metamr::RankReport, metamr::StopReason, metamr::to_string;
using metamr::MapReduceJob, metamr::Identity, metamr::ByKey, metamr::NoState;
using metamr::Network, metamr::Layer, metamr::LayerKind, metamr::parse_layers, metamr::default_layers;
using metamr::network_gradient_job, metamr::NetworkGradient, metamr::NetworkState, metamr::NetworkLoss,
    metamr::NetworkOutputs;
using metamr::on_threads, metamr::with_widest_vectors, metamr::vector_bytes, metamr::VectorBytes;
using metamr::Operation, metamr::Traits, metamr::Sum, metamr::Min, metamr::Max, metamr::ArgMin, metamr::ArgMax,
    metamr::Indexed;
using metamr::PairsOut, metamr::Key, metamr::KeyTable, metamr::Entry, metamr::Entries, metamr::owner_of;
using metamr::Partition, metamr::own_block, metamr::measure_speed, metamr::repartition, metamr::scatter,
    metamr::ScatterOptions, metamr::gather, metamr::GatheredRows;
using metamr::random_bits, metamr::random_uniform, metamr::Permutation;
using metamr::RankGrid;
using metamr::Ranks, metamr::RanksOptions, metamr::DevicePath, metamr::mpi_library, metamr::mpi_takes_device_buffers,
    metamr::MpiEnvironment;
using metamr::Reduction, metamr::Vector, metamr::VectorSum, metamr::Keyed, metamr::KeyedSum, metamr::KeyValue,
    metamr::Several, metamr::WholeTableReduce;
using metamr::Row, metamr::Rows, metamr::SparseRows, metamr::Indices, metamr::Elements, metamr::RecordSource,
    metamr::for_each_block, metamr::gather_features;
using metamr::RowExpression, metamr::each, metamr::cast, metamr::min, metamr::max, metamr::square, metamr::abs,
    metamr::sqrt, metamr::exp, metamr::log;
using metamr::Schema, metamr::LibsvmLayout, metamr::store_schema, metamr::stored_schema, metamr::check_schema;
using metamr::Setting, metamr::check_agreement, metamr::Fingerprint, metamr::fingerprint;
using metamr::SparseRow, metamr::SparseMatrixView, metamr::ColumnIndex, metamr::Sparse, metamr::SparseExpression,
    metamr::each_stored;
using metamr::Stopwatch, metamr::TraceRange;
using metamr::Sync, metamr::Bsp, metamr::Fsp, metamr::Migration, metamr::Slowdown, metamr::PerRecord, metamr::Brake;
using metamr::Team, metamr::MapTeam, metamr::softmax, metamr::Softmax;
using metamr::Tensor, metamr::TensorFile, metamr::tensor_file_version, metamr::save_tensors, metamr::load_tensors,
    metamr::OutputFile;
using metamr::Tiled, metamr::TileOptions, metamr::Tile, metamr::for_each, metamr::as_team;

#ifdef RELEASE_WITH_CUDA
using metamr::Cuda, metamr::CudaOptions, metamr::CudaContext, metamr::CudaScope, metamr::check_cuda;
using metamr::launch, metamr::LaunchShape, metamr::resident_blocks;
#endif

}  // namespace release::listed
