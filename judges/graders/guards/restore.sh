# Starts a program with the guards, even if a script has replaced their variables or told Python to ignore them.
guards=${EVERDICT_GUARDS:-${0%/*}} program=$1
shift
case $PYTHONPATH: in "$guards":*) ;; *) export PYTHONPATH="$guards${PYTHONPATH:+:$PYTHONPATH}" ;; esac
case $NODE_OPTIONS in *"$guards"*) ;; *) export NODE_OPTIONS="--require \"$guards/preload.cjs\" $NODE_OPTIONS" ;; esac
# The real program is further along PATH, where a version manager may look for it again.
own="$guards/bin-$program:"
while [ "${PATH#*"$own"}" != "$PATH" ]; do PATH=${PATH%%"$own"*}${PATH#*"$own"}; done
case ${program##*/} in python*) ;; *) exec "$program" "$@" ;; esac

# With -E, -I or -S, Python does not load sitecustomize, so launch.py goes before the script or the module.
state=options ignored=
for word; do
    shift
    case $state:$word in
    done:*) ;;
    value:*) state=options ;;
    *:-[WX]) state=value ;;
    *:-[WX]* | *:--?*) ;;
    *:-m* | *:-c* | *:- | *:[!-]*)
        state=done
        if [ -n "$ignored" ]; then set -- "$@" "$guards/launch.py"; fi
        ;;
    *:-*[cm]) state=done ;;
    *:-*[EIS]*) ignored=yes ;;
    esac
    set -- "$@" "$word"
done
exec "$program" "$@"
