#!/bin/sh
# Runs aten's tests, commands and examples on a machine that has no Rust.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
programs="$here/unpacked-$(cksum < "$here/programs.tar.xz" | cut -d' ' -f1)"
if [ ! -d "$programs" ]; then
    # Unpacking under another name lets several of these start at once.
    fresh=$(mktemp -d "$here/unpacking-XXXXXX")
    tar -xf "$here/programs.tar.xz" --no-same-owner -C "$fresh"
    mv -T "$fresh" "$programs" 2>/dev/null || rm -r "$fresh"
fi

command=${1:-test-gpu}
[ $# -eq 0 ] || shift
case $command in
    help | -h | --help)
        echo "usage: run [test-gpu | conform | stress | bench | doctor | build-kernels] [ARGUMENT]..."
        echo "       run EXAMPLE [ARGUMENT]..."
        echo "       run path    (prints the folder of the programs)"
        echo "examples: $(ls "$programs/bin" | grep -vx xtask | xargs)"
        ;;
    path) echo "$programs" ;;
    test-gpu) exec "$programs/bin/xtask" test-gpu --programs "$programs/tests" "$@" ;;
    *)
        [ -x "$programs/bin/$command" ] || exec "$programs/bin/xtask" "$command" "$@"
        exec "$programs/bin/$command" "$@"
        ;;
esac
