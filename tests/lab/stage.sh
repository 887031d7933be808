# shellcheck shell=bash
# What `make test`, `make demo` and `make dev` share: labs of their own, and jobs that end with the script.

lab=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=tests/lab/common.sh
source "$lab/common.sh"
cd "$lab/../.." || exit

declare -A job_pid=()

say() { printf '\n==> [%dm%02ds] %s\n' $((SECONDS / 60)) $((SECONDS % 60)) "$*"; }

need_rust() {
    need cargo "install Rust from https://rustup.rs"
    need "${CC:-cc}" "install a C compiler, such as Debian's build-essential or Fedora's gcc"
}

# open_stage NAME NUMBER: each command has its own folders and ports, so they can run side by side.
open_stage() {
    [[ $(uname) == Linux ]] || die "the labs need Linux"
    need_rust
    need setsid "install util-linux"
    need flock "install util-linux"
    state=$cache/$1
    mkdir -p "$state"
    chmod 700 "$state"
    exec 8>"$state/lock"
    flock --nonblock 8 || die "another 'make $1' is running; stop it first"

    # The programs are installed once; only what runs is kept apart.
    kube_home=${KUBE_LAB_DIR:-$cache/kube}
    export KUBE_LAB_BIN=${KUBE_LAB_BIN:-$kube_home/tools/bin} KUBE_LAB_DIR=$state/kube OPENSTACK_LAB_NAME=$1
    export KUBE_LAB_PORT=${KUBE_LAB_PORT:-$((16000 + $2 * 100))}
    export OPENSTACK_LAB_PORT=${OPENSTACK_LAB_PORT:-$((15000 + $2 * 100))}
    export no_proxy=127.0.0.1${no_proxy:+,$no_proxy} NO_PROXY=127.0.0.1${NO_PROXY:+,$NO_PROXY}
    # Or the AWS SDK may look for credentials at the machine's metadata address.
    export AWS_EC2_METADATA_DISABLED=true

    trap close_stage EXIT
    trap 'exit 130' INT
    trap 'exit 143' TERM HUP
    # A run that was killed outright leaves its labs up.
    stop_labs
}

close_stage() {
    local name
    trap '' INT TERM HUP PIPE
    set +e
    say "Stopping what was started"
    for name in "${!job_pid[@]}"; do stop "$name" TERM; done
    stop_labs
}

stop_labs() {
    "$lab/kube-lab" down
    # One test starts a cluster of its own.
    KUBE_LAB_DIR=$KUBE_LAB_DIR/second "$lab/kube-lab" down
    "$lab/openstack-lab" down
}

# spawn NAME COMMAND...: a job leads a process group, so that its children can be stopped with it.
spawn() {
    local name=$1
    shift
    setsid "$@" </dev/null 8>&- &
    job_pid[$name]=$!
}

running() { kill -0 "${job_pid[$1]}" 2>/dev/null; }

# finish NAME: waits for the job and returns its status.
finish() {
    local status=0
    wait "${job_pid[$1]}" 2>/dev/null || status=$?
    kill -KILL -- "-${job_pid[$1]}" 2>/dev/null || true
    unset "job_pid[$1]"
    return $status
}

# stop NAME SIGNAL: kills the job if it has not gone after ten seconds.
stop() {
    local _
    kill "-$2" -- "-${job_pid[$1]}" || true
    for _ in {1..100}; do
        running "$1" || break
        sleep 0.1
    done
    kill -KILL -- "-${job_pid[$1]}" || true
    finish "$1" || true
} 2>/dev/null # the shell reports a killed job

# Bash holds a signal back while a command is in the foreground, but not during `wait`.
run() {
    spawn foreground "$@"
    finish foreground
}

# shellcheck disable=SC2120 # most callers need no flag
install_kube() { spawn install-kube env "KUBE_LAB_DIR=$kube_home" "$lab/kube-lab" install "$@"; }

start_openstack() {
    # shellcheck disable=SC2016 # the inner shell expands it
    spawn openstack env OPENSTACK_LAB_CONFIRM_WINDOW=0 sh -c '"$0" install && exec "$0" up' "$lab/openstack-lab"
}

await_openstack() {
    finish openstack
    SETTLE_TEST_CLOUDS_YAML=$("$lab/openstack-lab" env)
    export SETTLE_TEST_CLOUDS_YAML
}

# Sets $cluster_tests to the program. Run without cargo, it does not wait for another build to end.
# Arguments name more for cargo to build.
# shellcheck disable=SC2120 # most callers need nothing more
build_cluster_tests() {
    run cargo test --locked --no-run --workspace --test cluster "$@" --message-format json-render-diagnostics \
        >"$state/build.json"
    cluster_tests=$(sed -nE 's|.*"executable":"([^"]*/cluster-[^"]*)".*|\1|p' "$state/build.json")
    [[ -x $cluster_tests ]] || die "cargo did not name the cluster tests in $state/build.json"
}
