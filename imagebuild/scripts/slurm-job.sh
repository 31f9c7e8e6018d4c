# shellcheck shell=bash disable=SC2329 # Some functions are sent to the nodes as text.
# What the launchers for Slurm share. srun takes the partition, the account and the GPUs from
# SLURM_PARTITION, SLURM_ACCOUNT and so on.

# On a node: waits for the slowest pull, which the other ranks would take for a dead peer.
meet_the_other_nodes() {
    export NODE_RANK=$SLURM_PROCID NODE_COUNT=$SLURM_NTASKS NODE_HOSTS
    echo "imagebuild: rank $NODE_RANK is ready on $(</proc/sys/kernel/hostname)"
    read -r NODE_HOSTS
    # The defaults of PMIx would need the node's files, and its munge socket.
    export PMIX_MCA_gds=hash PMIX_MCA_psec=native PMIX_SECURITY_MODE=native
}

# On a node: runs the check, in a container that is the task itself.
run_check() {
    meet_the_other_nodes || exit
    local status=0
    "$@" </dev/null || status=$?
    ((status == 0)) || echo "imagebuild: the check exited with status $status"
    return "$status"
}

# Lists the variables that the check gets from outside, with any of the further prefixes in $1.
# shellcheck disable=SC2120
passed_variables() {
    local prefixes='NCCL|RCCL|HSA|OMPI|MPICH|MPIR|UCX|UCC|FI|OFI|SLINGSHOT'
    compgen -e | grep -E "^($prefixes${1:+|$1})_" | grep -vx SLURM_JWT || true
}

# The deadline runs only in the state `running`. To end in the state `waiting` gives no result.
state() {
    echo "$1" >>"${IMAGEBUILD_JOB_STATE:-/dev/null}"
}

start_when_all_are_ready() {
    local line hosts=()
    while ((${#hosts[@]} < $1)); do
        IFS= read -r line || { printf %s "$line" && return; }
        if [[ $line =~ imagebuild:\ rank\ ([0-9]+)\ is\ ready\ on\ (.+) ]]; then
            hosts[BASH_REMATCH[1]]=${BASH_REMATCH[2]}
        else
            printf '%s\n' "$line"
        fi
    done
    state running
    echo "${hosts[*]}" >&3
    cat
}

# run_on_nodes NODES MINUTES [SRUN_OPTION]... COMMAND...
run_on_nodes() {
    local nodes=$1 minutes=$2 status=0
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    mkfifo "$work/input"
    exec 3<>"$work/input"

    state waiting
    # The job asks for half an hour more than the check's timeout, to pull the image in.
    srun --job-name imagebuild --nodes "$nodes" --ntasks-per-node 1 --exclusive \
        --time "${SLURM_TIMELIMIT:-$((minutes + 30))}" \
        --mpi "${SLURM_MPI_TYPE:-pmix}" --label --input all --kill-on-bad-exit \
        "${@:3}" <&3 2>&1 | {
        trap '' TERM # srun has more to say while it cancels the job.
        tee "$work/output" | start_when_all_are_ready "$nodes"
    } || status=$?

    # If no node saw the check fail, then Slurm, the container runtime or a node did.
    if ((status == 0)) || grep -q "imagebuild: the check exited with status [0-9]" "$work/output"; then
        state running
    else
        state waiting
    fi
    return "$status"
}
