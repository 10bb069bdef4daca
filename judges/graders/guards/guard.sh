# Runs a test command, whose exit code 0 stands only if the hook inside it has noted that the tests came to their end.
export EVERDICT_FINISHED="${0%/*}/finished.$$"
if [ "$1" = pytest ]; then export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}${0%/*}"; fi
shift
"$@" || exit
[ -e "$EVERDICT_FINISHED" ] && exit 0
echo "everdict: it exited with 0, but no test passed, or the code that ended it is not among the grader's files." >&2
exit 1
