#!/usr/bin/env bash
# Runs the benchmarks and their peers, and prints each target beside what was measured.
# A part that fails is named at the end, and the others still run.
#
#   run.sh [PART...]      all that can run, by default
#
# On a GPU:    gpu-regression gpu-exchange gpu-keyed gpu-kmeans gpu-cnn gpu-memory gpu-data gpu-library gpu-mixed
#              gpu-matrix gpu-demo gpu-sweep gpu-time-limits
# On the CPU:  cpu-regression cpu-exchange cpu-keyed cpu-kmeans cpu-cnn cpu-memory cpu-load cpu-sparse cpu-library
#              cpu-matrix cpu-sweep plain-loops scaling kmeans-scaling stragglers stealing sparse-sums admm svm
#              rank-counts slow-links node-runs lost-ranks trace time-limits
# With the Python module, in a build by METAMR_PYTHON=1:  python
#
# METAMR_BUILD_DIR  the build, by default build
# BENCH_RESULTS     where results.csv and the plots go, by default the build's bench folder
# BENCH_SHRINK      divides the sizes of cpu-load, sparse-sums, admm and the sweeps, for a quick look
# BENCH_REPEATS     the runs that a median of slow-links, of trace, or of a seed of stragglers is taken of
# BENCH_SEED        draws the sweeps' shapes, by default 1
# BENCH_MIXED_ROWS  of gpu-mixed: enough for a round of 20 ms on the GPU alone
# BENCH_MATRIX      a regular expression for the start of the names that the matrix parts run: main, 'f64|seeded',
#                   'main/.*/softmax'. The groups are listed in matrix.cpp and matrix_jobs.cpp
# BENCH_EAGER       1 leaves torch.compile out of gpu-matrix, whose peer is then labelled as eager only
# MPIEXEC           the launcher, by default the build's
set -euo pipefail
here=$(dirname "$(realpath "$0")")
build=${METAMR_BUILD_DIR:-build}
results=${BENCH_RESULTS:-$build/bench}
mpiexec=${MPIEXEC:-$(sed -n 's/^MPIEXEC_EXECUTABLE:[A-Z]*=//p' "$build/CMakeCache.txt")}
cores=$(nproc)

# These could hold a peer's BLAS to slow kernels or few threads.
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE OPENBLAS_NUM_THREADS OMP_NUM_THREADS
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
export OMPI_MCA_hwloc_base_binding_policy=none

has_gpu() { [[ -x $build/bin/bench_regression_gpu ]] && nvidia-smi -L >/dev/null 2>&1; }

# measure GROUP RANKS PROGRAM [FILTER]: appends "GROUP/name,figure" for each median and each single figure.
measure() {
  "$mpiexec" -n "$2" "$build/bin/bench_$3" --benchmark_format=csv "--benchmark_filter=${4:-.}" 2>>"$results/log" |
    sed -unE "s#^\"([^\"]*)/iterations:1/(manual_time|.*_median)\",[^,]*,([^,]*),.*#$1/\1,\3#p" >>"$results/results.csv"
}

# peer GROUP SCRIPT MODULE
peer() {
  if python3 -c "import importlib.util, sys; sys.exit(not importlib.util.find_spec('$3'))"; then
    python3 -B "$here/peers/$2.py" "$3" "$results/results.csv" >"$results/peer.csv"
    sed "s#^#$1/#" "$results/peer.csv" >>"$results/results.csv"
  else
    echo "Python has no $3, so that peer is left out" >&2
  fi
}

# measure_matrix_maps LEVEL
measure_matrix_maps() {
  local chosen="(${BENCH_MATRIX:-.})"
  measure "$1" 1 "matrix_$1" "^matrix/$chosen"
  measure "$1" 1 "matrix_jobs_$1" "^matrix/$chosen"
  if [[ memory =~ ^$chosen ]]; then measure "$1" 1 "matrix_$1" ^memory; fi
}

# The library's MPI code is compiled again, for SimGrid. Only messages take simulated time.
# The choice of all-gather only shortens the set-up, which is not measured.
simulate_ranks() {
  if ! command -v smpicxx >/dev/null; then
    echo "There is no SimGrid, so the simulated ranks are left out" >&2
    return
  fi
  printf '#include "%s"\n' "$here"/../src/mpi/*.cpp "$here/rank_counts.cpp" >"$results/simulated.cpp"
  smpicxx -std=c++20 -O1 -w -DSMPI_NO_OVERRIDE_MALLOC -I"$here/../include" -I"$here/../src" "$results/simulated.cpp" \
    -o "$results/simulated" -L"$build/src/data" -L"$build/src" -lmetamr_data -lmetamr_core -licui18n -licuuc -lz \
    -fopenmp -Wl,-Bsymbolic-functions
  for ranks in 16 128 1024; do
    smpirun -np "$ranks" -platform "$here/cluster.xml" --cfg=smpi/privatization:no --cfg=smpi/simulate-computation:no \
      --cfg=smpi/allgather:bruck "$results/simulated" "$results/rows.csv" 2>>"$results/log" |
      sed 's#^#simulated/#' | tee -a "$results/results.csv"
  done
}

# share_cores THREADS: with fewer cores than that, a rank that waits sleeps, as in the tests, instead of spinning.
share_cores() {
  export MPIR_CVAR_ENABLE_GPU=0
  if ((cores < $1)); then
    LD_PRELOAD=$(realpath -e "$build/tests/libmetamr_test_sleep.so")
    export LD_PRELOAD
  fi
}

# on_nodes TASK [RATE]: runs a task of nodes.py on three nodes, unless they cannot be made.
on_nodes() {
  local status=0
  MPIEXEC=$mpiexec "$here/../scripts/nodes" 3 "${@:2}" -- python3 -B "$here/nodes.py" "$1" "$build/bin/metamr" \
    "$results" >"$results/nodes.csv" || status=$?
  if ((status == 77)); then cat "$results/nodes.csv" >&2 && return; fi
  ((status == 0))
  tee -a "$results/results.csv" <"$results/nodes.csv"
}

kill_ranks() {
  if ! MPIEXEC=$mpiexec "$here/../scripts/ulfm" -- true >&2; then return; fi
  MPIEXEC=$mpiexec PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe "$here/../scripts/ulfm" -- \
    python3 -B "$here/lost_ranks.py" "$build/bin/metamr" 2>>"$results/log" | tee -a "$results/results.csv"
}

time_limits() { python3 -B "$here/time_limits.py" "$build/bin/metamr" "$results" "$1" | tee -a "$results/results.csv"; }

run_part() {
  case $1 in
    gpu-regression)
      measure gpu 1 value_sum_gpu
      measure gpu 1 regression_gpu 'user_round|gd_round|scaling_round|direct'
      peer gpu regression torch ;;
    gpu-data) measure gpu 1 regression_gpu 'sparse_round|streamed_round|borrowed_round|pinned_copy' ;;
    cpu-sparse) measure cpu 1 regression_cpu sparse_round ;;
    gpu-exchange)
      # MPICH's own sum kernel would take 40 ms for each MiB.
      for ranks in 2 4; do MPIR_CVAR_ENABLE_YAKSA_REDUCTION=0 measure "device$ranks" "$ranks" exchange_gpu; done ;;
    cpu-regression)
      measure cpu 1 regression_cpu 'gd_round|gemv|direct'
      peer cpu regression sklearn ;;
    cpu-exchange)
      for ranks in 2 4 16; do
        if ((ranks <= cores)); then MPIR_CVAR_ENABLE_GPU=0 measure "host$ranks" "$ranks" exchange_cpu; fi
      done ;;
    scaling)
      for layout in 1x1 1x2 1x4 1x8 1x16 2x1 4x1 8x1 16x1 4x4; do
        if ((${layout%x*} * ${layout#*x} <= cores)); then
          MPIR_CVAR_ENABLE_GPU=0 BENCH_THREADS=${layout#*x} measure "scaling/$layout" "${layout%x*}" regression_cpu scaling
        fi
      done ;;
    plain-loops) METAMR_VECTOR_BYTES=32 measure cpu 1 plain_loops ;;
    gpu-keyed)
      measure gpu 1 keyed_gpu
      peer gpu histogram torch ;;
    cpu-keyed) measure cpu 1 keyed_cpu ;;
    gpu-kmeans)
      measure gpu 1 kmeans_gpu
      peer gpu kmeans flash_kmeans ;;
    cpu-kmeans)
      measure cpu 1 kmeans_cpu 'kmeans_run|kmeans_rounds|kmeans_start'
      peer cpu kmeans sklearn
      peer cpu kmeans faiss ;;
    gpu-matrix)
      measure gpu 1 value_sum_gpu cub_sum
      measure_matrix_maps gpu
      peer gpu matrix torch
      peer gpu matrix_fits flashlib ;;
    gpu-demo) python3 -B "$here/peers/fashion.py" "$build/bin/metamr" ;;
    cpu-matrix)
      MPIR_CVAR_ENABLE_GPU=0 measure_matrix_maps cpu
      peer cpu matrix numpy
      peer cpu matrix_fits sklearn ;;
    gpu-sweep)
      BENCH_DEVICE=cuda measure gpu 1 sweep
      peer gpu sweep torch ;;
    cpu-sweep)
      MPIR_CVAR_ENABLE_GPU=0 measure cpu 1 sweep
      peer cpu sweep sklearn ;;
    gpu-cnn)
      if [[ ! -x $build/bin/bench_convolution_gpu ]]; then
        echo "This build has no cuDNN, so networks on the GPU are left out" >&2
        return
      fi
      measure gpu 1 convolution_gpu
      measure gpu 1 cnn_gpu
      peer gpu cnn torch ;;
    cpu-cnn)
      measure cpu 1 cnn_cpu
      peer cpu cnn torch ;;
    cpu-load)
      local -x BENCH_FILES=$results MPIR_CVAR_ENABLE_GPU=0
      rm -f "$results"/load_*.csv
      measure cpu 1 load_cpu load_csv
      for file in full short tenth; do measure cpu 1 load_cpu "load_peak/$file"; done
      peer cpu load pyarrow
      rm "$results"/load_*.csv ;;
    kmeans-scaling)
      local -x HYDRA_BINDING=core OMPI_MCA_hwloc_base_binding_policy=core:overload-allowed
      for ranks in 1 2 4 8 16; do
        if ((ranks <= cores)); then
          MPIR_CVAR_ENABLE_GPU=0 BENCH_THREADS=1 measure "weak/$ranks" "$ranks" kmeans_cpu weak
        fi
      done ;;
    stragglers)
      rm -f "$results/traces.csv"
      BENCH_FILES=$results MPIR_CVAR_ENABLE_GPU=0 BENCH_THREADS=1 measure cpu "$cores" stragglers ^stragglers ;;
    stealing) MPIR_CVAR_ENABLE_GPU=0 BENCH_THREADS=1 measure cpu "$cores" stragglers ^steal ;;
    sparse-sums) MPIR_CVAR_ENABLE_GPU=0 BENCH_THREADS=1 measure cpu "$cores" admm ^sum ;;
    admm)
      local -x BENCH_FILES=$results MPIR_CVAR_ENABLE_GPU=0 BENCH_THREADS=1
      measure cpu "$cores" admm ^admm
      peer cpu admm sklearn
      rm "$results"/admm_*.bin ;;
    svm)
      local -x BENCH_FILES=$results MPIR_CVAR_ENABLE_GPU=0 BENCH_THREADS=1
      measure cpu 1 admm ^svm
      peer cpu svm sklearn
      rm "$results"/admm_*.bin ;;
    rank-counts)
      simulate_ranks
      # MPICH then takes each rank for a node of its own.
      MPIR_CVAR_NOLOCAL=1 MPIR_CVAR_ENABLE_GPU=0 "$mpiexec" -n 16 "$build/bin/bench_rank_counts" "$results/rows.csv" |
        sed -n '/async.*_messages/s#^#real/#p' | tee -a "$results/results.csv" ;;
    slow-links)
      share_cores 6 # a rank of Async has two threads
      on_nodes slow-links 100mbit ;;
    lost-ranks) kill_ranks ;;
    node-runs) MPIR_CVAR_ENABLE_GPU=0 on_nodes repeat ;;
    trace)
      share_cores 2
      python3 -B "$here/timeline.py" cost "$build/bin/metamr" "$results" "$mpiexec" | tee -a "$results/results.csv" ;;
    time-limits) time_limits cpu ;;
    gpu-time-limits) time_limits cuda ;;
    python)
      local python
      python=$(sed -n 's/^Python_EXECUTABLE:[A-Z]*=//p' "$build/CMakeCache.txt")
      PYTHONPATH=$build/python "$python" -B "$here/python_overhead.py" | tee -a "$results/results.csv" ;;
    gpu-library) BENCH_DEVICE=cuda measure gpu 1 library ;;
    cpu-library) measure cpu 1 library ;;
    gpu-mixed)
      measure alone 1 stragglers mixed_round
      BENCH_THREADS=1 measure mixed "$cores" stragglers mixed ;;
    gpu-memory) for job in regression kmeans nmf; do measure gpu 1 memory_gpu "$job"; done ;;
    cpu-memory) for job in regression kmeans nmf; do MPIR_CVAR_ENABLE_GPU=0 measure cpu 1 memory_cpu "$job"; done ;;
    *)
      echo "run.sh: there is no part called $1" >&2
      exit 2 ;;
  esac
}

if (($# == 0)); then
  set -- cpu-{regression,exchange,keyed,kmeans,cnn,memory,load,sparse,library,matrix,sweep} scaling kmeans-scaling \
    plain-loops stragglers stealing sparse-sums admm svm rank-counts slow-links node-runs lost-ranks trace time-limits
  if [[ -d $build/python/metamr ]]; then set -- "$@" python; fi
  if has_gpu; then
    set -- gpu-{regression,exchange,keyed,kmeans,cnn,memory,data,library,mixed,matrix,demo,sweep,time-limits} "$@"
  fi
fi
mkdir -p "$results"
: >"$results/results.csv"
: >"$results/log"
failed=()
for part in "$@"; do
  kept=$(wc -c <"$results/results.csv")
  # As the condition of an "if", a part would run on past its first error.
  set +e
  (
    set -e
    run_part "$part"
  )
  status=$?
  set -e
  if ((status != 0)); then
    failed+=("$part")
    tail "$results/log" >&2
    truncate --size "$kept" "$results/results.csv"
  fi
done
python3 "$here/report.py" "$results/results.csv" "$results/scaling.svg"
python3 -B "$here/matrix_report.py" "$results/results.csv"
python3 "$here/sweep_report.py" "$results/results.csv"
python3 "$here/stragglers.py" "$results"
if ((${#failed[@]} > 0)); then
  echo "run.sh: these parts failed, so their figures are left out: ${failed[*]}" >&2
  exit 1
fi
