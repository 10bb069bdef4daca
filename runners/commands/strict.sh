# These functions go before a user's script, joined into one line so that the script keeps its line numbers.
# They run in dash, bash and BusyBox's ash. USR1 reaches the script's own shell from any subshell.

everdict_stop() {
    everdict_code=$?;
    case $- in *e*) kill -USR1 $$ ;; esac;
    return "$everdict_code";
};

# A command of a pipe runs in a subshell with the script's own options, so that its report is made however it ends.
everdict_begin() {
    case $- in *e*) everdict_errexit=-e ;; *) everdict_errexit=+e ;; esac;
    set +e;
};

# A command of a pipe reports its number and its exit code, and then reads what is left of its input. So the writer
# can run to its end and give its true exit code. The last field is 1 if the writer seems to have no end.
everdict_report() {
    exec >/dev/null 7>&-;
    everdict_left=0;
    [ "$1" = 1 ] || everdict_left=$({ timeout 10 head -c 4194304 | wc -c; } 2>/dev/null 8>&-);
    echo "$1 $2 $((${everdict_left:-0} == 4194304))" >&8;
};

# This reads the reports of a pipe of $1 commands. It fails if the last command did, as the pipe itself would, so a
# condition keeps its meaning. If only an earlier one failed, it tells the script's shell. SIGPIPE is no failure.
everdict_pipe() {
    while read -r number code endless; do
        eval "code_$number=$code endless_$((number - 1))=$endless";
    done;
    number=1 failure=0;
    while [ "$number" -lt "$1" ] && [ "$failure" = 0 ]; do
        eval "code=\${code_$number:-1} endless=\${endless_$number:-0}";
        [ "$code" = 141 ] || [ "$endless" = 1 ] || failure=$code;
        number=$((number + 1));
    done;
    eval "code=\${code_$1:-1}";
    [ "$failure" != 0 ] || return "$code";
    [ "$code" = 0 ] || return "$failure";
    kill -USR1 $$;
    everdict_hidden "$failure";
};
