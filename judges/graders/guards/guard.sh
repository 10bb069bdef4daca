# Runs a test command, whose exit code 0 stands only if the hook inside it has noted that the tests came to their end.
export EVERDICT_FINISHED="$EVERDICT_GUARDS/finished.$$"
if [ "$1" = pytest ]; then export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$EVERDICT_GUARDS"; fi
shift
"$@" || exit
[ -e "$EVERDICT_FINISHED" ] && exit 0
echo "everdict: it exited with 0, but the tests did not end it, or none of them passed." >&2
exit 1
