# What the first process of a container can be asked to do. Any POSIX shell runs it.
#
# Exit codes and times live in this shell's memory, never in a file, and it stops processes with a built-in.
# So neither depends on anything that the agent can write to or replace.

ed_open() { # WORKDIR FOLDER...; prints the real paths of the scratch folder and the working directory
    mkdir -p /tmp/.everdict "$@" || return
    cd -P "$1" && ed_work=$PWD && cd -P /tmp/.everdict && ed_dir=$PWD && cd / || return
    printf '%s\n%s' "$ed_dir" "$ed_work"
}

ed_folder() { { [ -d "$1" ] && [ ! -L "$1" ]; } || { rm -f "$1" && mkdir "$1"; }; }

ed_absent() { [ ! -e "$1" ] && [ ! -L "$1" ]; }

ed_file() { { ed_absent "$1" || { rm -rf "$1" && ed_absent "$1"; }; } && true >"$1"; }

ed_look() {
    read -r ed_now ed_rest </proc/uptime
    ed_ooms=0
    for ed_path in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
        [ -r "$ed_path" ] || continue
        while read -r ed_word ed_rest; do
            [ "$ed_word" != oom_kill ] || ed_ooms=$ed_rest
        done <"$ed_path"
    done
}

ed_running() {
    read -r ed_rest 2>/dev/null <"/proc/$ed_pid/stat" || return
    case $ed_rest in *") Z "*) return 1 ;; esac
}

ed_launch() { # CWD NAME=VALUE... -- ARGV...
    cd "$1" || exit 126
    shift
    while [ "$1" != -- ]; do
        export "$1"
        shift
    done
    shift
    case $1 in : | . | cd | command | eval | exec | exit | export | kill | type | ulimit | umask) "$@"; exit ;; esac
    # A shell starts background commands deaf to these signals, and not every shell can undo that.
    case $1 in *=*) ;; *) [ "$ed_deaf" != yes ] || exec env --default-signal=INT,QUIT "$@" ;; esac
    exec "$@"
}

ed_spawn() { # NAME SECONDS CWD NAME=VALUE... -- ARGV...; asking twice for one NAME starts it once
    [ "$1" != "$ed_name" ] || return 0
    ed_folder "$ed_dir" && ed_file "$ed_dir/$1.out" && ed_file "$ed_dir/$1.err" || return
    [ -n "$ed_deaf" ] || { env --default-signal=INT true 2>/dev/null && ed_deaf=yes; } || ed_deaf=no
    ed_look
    ed_name=$1 ed_limit=$2 ed_began=$ed_now ed_ooms_before=$ed_ooms ed_result=
    shift 2
    (
        trap : HUP INT QUIT TERM
        (ed_launch "$@") >>"$ed_dir/$ed_name.out" 2>>"$ed_dir/$ed_name.err" 3>&-
        ed_code=$?
        # Only a hint that it is worth asking for the status.
        echo >&3
        exit "$ed_code"
    ) </dev/null >/dev/null 2>&1 &
    ed_pid=$!
    [ "$ed_name" = agent ] || return 0
    # The time limit holds while no worker is attached, too. Only process 1 survives a kill of everything.
    [ $$ = 1 ] && ed_target=-1 || ed_target=$ed_pid
    (sleep "$ed_limit" && ed_running && kill -9 "$ed_target") </dev/null >/dev/null 2>&1 3>&- &
}

ed_collect() {
    [ -n "$ed_pid" ] || return 0
    wait "$ed_pid" 2>/dev/null
    ed_code=$? ed_pid=
    ed_look
    ed_result="$ed_code $ed_began $ed_now $((ed_ooms - ed_ooms_before))"
    [ "$ed_name" != agent ] || ed_agent_result=$ed_result
}

ed_kill() {
    kill -9 -1 2>/dev/null
    ed_collect
}

ed_has_agent() { [ "$ed_name" = agent ] || [ -n "$ed_agent_result" ]; }

ed_status() { # NAME; prints CODE BEGAN NOW OOM_KILLS PRINTED, with "-" as the code of a running command
    if [ "$1" != "$ed_name" ]; then
        [ "$1" = agent ] && printf %s "$ed_agent_result" || return
    elif [ -n "$ed_pid" ] && ed_running; then
        ed_look
        printf %s "- $ed_began $ed_now $((ed_ooms - ed_ooms_before))"
    else
        ed_collect
        printf %s "$ed_result"
    fi
    if [ -s "$ed_dir/$1.out" ] || [ -s "$ed_dir/$1.err" ]; then echo " 1"; else echo " 0"; fi
}

ed_trim() { # NAME KEEP MOST; prints the sizes of its output, of which a flood keeps only the end
    for ed_path in "$ed_dir/$1.out" "$ed_dir/$1.err"; do
        [ -f "$ed_path" ] && ed_size=$(wc -c <"$ed_path") || continue
        echo "$ed_size"
        [ "$ed_size" -gt "$3" ] || continue
        kill -STOP -1
        (ed_file "$ed_path.end" && tail -c "$2" "$ed_path" >"$ed_path.end" && cat "$ed_path.end" >"$ed_path")
        kill -CONT -1
    done
}

ed_keep() { # KEEP MOST; replies at once, and from then on only trims the output. Waiting for `sleep` reaps orphans too
    printf '%s>0\n' "$ed_id"
    while :; do
        sleep 5
        ed_trim agent "$1" "$2"
    done >/dev/null 2>&1
}
