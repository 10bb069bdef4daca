# Runs a grader's command so that every Python and Node process below it loads a guard.
export EVERDICT_GUARDS EVERDICT_GUARD_PID=$$
export PYTHONPATH="$EVERDICT_GUARDS${PYTHONPATH:+:$PYTHONPATH}"
export NODE_OPTIONS="--require \"$EVERDICT_GUARDS/preload.cjs\" $NODE_OPTIONS"
# A script may replace those variables, so these programs start through restore.sh, where they exist at all.
for name in python python3 pytest node; do
    if command -v "$name" >/dev/null; then PATH="$EVERDICT_GUARDS/bin-$name:$PATH"; fi
done
# The shell's own echo would change backslashes.
if [ "$1" = echo ]; then exec "$@"; fi
"$@" || exit
if [ -e "$EVERDICT_GUARDS/all-must-pass" ]; then
    for failed in "$EVERDICT_GUARDS"/failed.*; do
        [ -e "$failed" ] || break
        echo "everdict: tests failed, and what started them went on. If that is meant, begin cmd with 'set +e;'." >&2
        exit 1
    done
fi
for unfinished in "$EVERDICT_GUARDS"/unfinished.*; do
    [ -e "$unfinished" ] || exit 0
done
echo "everdict: the tests' process ended before the tests did." >&2
exit 1
