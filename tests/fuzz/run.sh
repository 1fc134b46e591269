#!/usr/bin/env bash
# Fuzzes each parser, a core for each. Findings, logs and the grown corpora go to FOLDER.
#
#   run.sh PROGRAM FOLDER [SECONDS [PARSER...]]      600 seconds and all parsers, by default
set -euo pipefail
here=$(dirname "$(realpath "$0")")
program=$(realpath "$1")
folder=$(realpath -m "$2")
seconds=${3:-600}
shift $(($# < 3 ? $# : 3))
(($# > 0)) || set -- delimited npy idx libsvm records model layers

# seed PARSER TEXT...: a file for each text, with its escapes undone. For a data file, the first byte chooses the options.
seed() {
  local parser=$1 count=0 text
  shift
  mkdir -p "$folder/$parser"
  for text; do
    printf '%b' "$text" >"$folder/$parser/seed-$count"
    count=$((count + 1))
  done
}

seed delimited '\xa3"a" "b" "y"\n"1" 1 TRUE 3\n"2" 5 FALSE 4\n' '\xa2,Unnamed: 0,0,1\n0,0,2,1.1\n1,1,3,1.10\n' \
  ' a,b,y\n1,2,3\n4,5.5e-1,-6\n' '"\xef\xbb\xbfsep=;\r\nTitle;;\r\n\r\nx;k;\r\n1,5;K\xe4se;\r\n;;\r\n' \
  '\x24id\tx\ty\n"p\n""q"\t1\t2\n# note\nTotal\t3\t4' '## a b y\n 1  2 3\r4 5 NA\n' '!\xff\xfe1\0,\x002\0\n\0' \
  ' \x1f\x8b\x08\0\0\0\0\0\0\x03\x33\xd4\x31\xe2\x02\0\x47\x93\x6c\xaf\x04\0\0\0'
seed npy "@\x01\0\x36\0{'descr':'<f4','fortran_order':False,'shape':(1,2),  }\0\0\x80?\0\0\0@" \
  "A\x02\0\x34\0\0\0{'descr':'>i2','fortran_order':True,'shape':(2,1,2)}abcdefgh"
seed idx 'A\x08\x03\0\0\0\x02\0\0\0\x01\0\0\0\x02abcd' '@\x0d\x02\0\0\0\x01\0\0\0\x02?\x80\0\0@\0\0\0'
seed libsvm ' +1 qid:3 2:0.5 # note\n-1\n1 0:2 9:1\n' 'Bspam 2:1 1:3e2\r\nham 2:0\r\n' 'C1 1:1 2:2\n'
seed records ' 7\t0.5:1.5E-4:2\n8\t1,2,3\n' 'Aid\ta:b\r\nK\xe4se\t1:2:\r\n'
seed model '["a","b"]' '[-1,-1,0]' '[2,1]'
cp "$here"/../data/fixtures/*.safetensors "$folder/model/"
seed layers 'conv:8:3,relu,maxpool:2,dropout:0.25,dense:32,sigmoid,dense' \
  'conv 4 3x5 pad=same dilation=2, meanpool 2 stride=2 pad=1, dense 10'

fuzz() {
  ln -sf "$program" "$folder/fuzz_$1"
  if "$folder/fuzz_$1" -max_total_time="$seconds" -max_len=4096 -len_control=20 -timeout=10 -entropic=0 -print_funcs=0 \
    -artifact_prefix="$folder/$1-" "$folder/$1" >"$folder/$1.log" 2>&1; then
    echo "$1: $(tail -n 1 "$folder/$1.log")"
  else
    echo "$1: FAILED; see $folder/$1.log"
    return 1
  fi
}
export -f fuzz
export program folder seconds
# shellcheck disable=SC2016
printf '%s\n' "$@" | xargs --max-procs="${METAMR_JOBS:-$(nproc)}" -I{} bash -c 'fuzz "$1"' - {}
