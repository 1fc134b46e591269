#!/usr/bin/env bash
# tests/release/make_fixtures.sh COMMAND FOLDER
# Records how the command's files of format version 1 were made: COMMAND was the metamr of commit fa271f6, and FOLDER
# tests/data/fixtures, which holds the made-up data. They stand for users' files, so a later command never remakes them.
set -euo pipefail
metamr=$(realpath "${1:?usage: make_fixtures.sh COMMAND FOLDER}")
cd "${2:?usage: make_fixtures.sh COMMAND FOLDER}"

run() { "$metamr" "$@" --device cpu --threads 1; }

# record NAME ROUNDS JOB DATA [OPTION...]
# Saves a checkpoint and a model after at most ROUNDS, and prints what that fit, its model and an unbroken fit gave.
record() {
  local name=$1 rounds=$2 job=$3 data=$4 saved final predictions shares=
  local model=${name}_model_v1.safetensors checkpoint=${name}_checkpoint_v1.safetensors
  shift 2
  rm -f "$model" "$checkpoint"
  saved=$(run "$@" --json --max-rounds "$rounds" --checkpoint "$checkpoint" --out "$model")
  final=$(run "$@" --json)
  predictions=$(run predict "$model" "$data")
  if [[ $job =~ logreg|gmm|fcm|cnn || $* == *logistic* ]]; then shares=$(run predict "$model" "$data" --shares); fi
  jq --null-input --compact-output --arg name "$name" --arg job "$job" --arg data "$data" --arg options "${*:3}" \
    --argjson saved "$saved" --argjson final "$final" --arg predictions "$predictions" --arg shares "$shares" '
    def outcome: with_entries(select(.key | IN("rounds", "converged", "objective", "inertia", "loss")));
    def every_eighth_line: split("\n") | [.[range(0; length; 8)]];
    {$name, $job, $data, $options, rows: $saved.rows, dtype: $saved.dtype, saved: ($saved | outcome),
     final: ($final | outcome), predictions: ($predictions | every_eighth_line), shares: ($shares | every_eighth_line)}'
}

{
  record dense_gd 2 linreg regression_v1.csv --solver gd
  record weighted_gd 2 linreg regression_v1.csv --solver gd --weights e --l2 0.01
  record sparse_gd 2 linreg regression_v1.libsvm --solver gd
  record one_hot_gd 2 linreg three_classes_v1.csv --solver gd --one-hot
  record dense_fsp_gd 3 linreg regression_v1.csv --solver gd --sync fsp
  record sparse_fsp_gd 3 linreg regression_v1.libsvm --solver gd --sync fsp
  record dense_sgd 2 linreg regression_v1.csv --solver sgd --batch 10 --seed 3
  record dense_logreg 3 logreg two_classes_v1.csv
  record no_intercept_logreg 3 logreg two_classes_v1.csv --no-intercept --l2 0.001
  record f32_logreg 3 logreg two_classes_v1.csv --dtype f32 --l2 0.001
  record sparse_logreg 4 logreg two_classes_v1.libsvm --l2 0.001
  record multinomial_logreg 3 logreg three_classes_v1.csv --l2 0.001
  record sparse_multinomial_logreg 4 logreg three_classes_v1.libsvm --l2 0.001
  record finished_logreg 1000 logreg three_classes_v1.csv --l2 0.01
  record lasso_admm 3 admm regression_v1.csv --l1 0.05
  record sparse_logistic_admm 2 admm two_classes_v1.libsvm --loss logistic --l1 0.005
  record hinge_admm 3 admm two_classes_v1.csv --loss hinge --l2 0.01
  record restarted_kmeans 1 kmeans points_v1.csv -k 5 --restarts 3 --seed 1
  record finished_kmeans 300 kmeans points_v1.csv -k 3 --restarts 2
  record diagonal_gmm 3 gmm points_v1.csv -k 3
  record correlated_gmm 3 gmm points_v1.csv -k 3 --covariance full
  record soft_fcm 2 fcm points_v1.csv -k 3 --fuzziness 1.7
  # A batch holds all rows, so that the fit does not depend on how they are shuffled.
  record strokes_cnn 3 cnn images_v1.csv --layers conv:3:3:pad=1,relu,maxpool:2,dense --batch 24 --rate 0.05 \
    --schedule constant
} >answers_v1.jsonl
