# shellcheck shell=bash
# What ./dev and the scripts beside this file share. Source it.

note() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

has_command() { command -v "$1" >/dev/null; }

has_package() { [[ $(dpkg-query -W -f='${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]; }

# Prints one variable of /etc/os-release, or nothing.
os_release() { sed -n "s/^$1=//p" /etc/os-release 2>/dev/null | tr -d '"' || true; }

# need PACKAGE[=COMMAND]...
# Installs the Debian packages that are missing. One whose COMMAND is on the PATH is not missing.
need() {
  [[ ${METAMR_INSTALL:-1} != 0 ]] || return 0
  local item missing=()
  for item; do
    if [[ $item == *=* ]] && has_command "${item#*=}"; then continue; fi
    has_package "${item%=*}" || missing+=("${item%=*}")
  done
  ((${#missing[@]} > 0)) || return 0

  if ! has_command apt-get; then
    note "There is no apt here. Going on as if these packages' equivalents were installed: ${missing[*]}"
    return 0
  fi
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  if has_command "${apt[0]}"; then
    note "Installing ${missing[*]}"
    # One unreachable source fails the update, though the others may have all that is needed.
    "${apt[@]}" update || true
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" && return 0
  fi
  die "packages are missing and could not be installed. As root, run
  apt-get update && apt-get install ${missing[*]}
or set METAMR_INSTALL=0 if you have them from elsewhere."
}

# Prints how many compilers to run at once: one for each core, but no more than one for each 2 GiB of free memory.
parallel_jobs() {
  if [[ -n ${METAMR_JOBS:-} ]]; then
    [[ $METAMR_JOBS =~ ^[1-9][0-9]*$ ]] || die "METAMR_JOBS must be a positive number, not '$METAMR_JOBS'"
    echo "$METAMR_JOBS"
    return
  fi
  local cores bytes limit period
  cores=$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc)
  bytes=$(($(awk '/^MemAvailable:/ { print $2 }' /proc/meminfo) * 1024))
  # A container's limits show in neither figure.
  if read -r limit period 2>/dev/null </sys/fs/cgroup/cpu.max && [[ $limit != max ]]; then
    limit=$(((limit + period - 1) / period))
    cores=$((limit < cores ? limit : cores))
  fi
  if read -r limit 2>/dev/null </sys/fs/cgroup/memory.max && [[ $limit != max ]]; then
    bytes=$((limit < bytes ? limit : bytes))
  fi
  limit=$((bytes >> 31))
  echo $((limit < 1 ? 1 : limit < cores ? limit : cores))
}
