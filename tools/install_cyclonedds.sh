#!/usr/bin/env bash
# Builds Cyclone DDS's Python binding where it has no wheel, as on aarch64, against a C library that is installed:
#
#   bash tools/install_cyclonedds.sh [PREFIX]        in the virtual environment; PREFIX is /usr, or /opt/ros/humble
set -euo pipefail

prefix=${1:-/usr}
first() { for path in "$@"; do if [ -e "$path" ]; then echo "$path" && return; fi; done; }
library=$(first "$prefix"/lib/{"$(gcc -dumpmachine)",.}/libddsc.so)
header=$(first "$prefix"/include/{.,CycloneDDS}/dds/version.h)
if [ -z "$library" ] || [ -z "$header" ]; then
    echo "There is no Cyclone DDS in $prefix: sudo apt install cyclonedds-dev cyclonedds-tools" >&2
    exit 1
fi
version=$(sed -n 's/^#define DDS_VERSION "\(.*\)"/\1/p' "$header")
if [[ $version == 0.[0-9].* ]]; then
    echo "Cyclone DDS $version in $prefix is too old; name a prefix that has 0.10 or later, as /opt/ros/humble" >&2
    exit 1
fi

# The binding looks for lib, include and bin in one folder, and keeps that path.
home=$(python -c 'import sys; print(sys.prefix)')/cyclonedds
mkdir -p "$home"
ln -sfn "$(dirname "$library")" "$home/lib"
ln -sfn "$(dirname "$(dirname "$header")")" "$home/include"
ln -sfn "$prefix/bin" "$home/bin"
export CFLAGS="${CFLAGS:-} -D_Py_IsFinalizing=Py_IsFinalizing" # 0.10 calls it by its old name
CYCLONEDDS_HOME=$home python -m pip install --no-cache-dir --no-binary cyclonedds "cyclonedds==$version"

# 0.10 looks for a class's annotations while its body runs, but Python 3.14 evaluates them only when asked.
if [[ $version == 0.10.* ]]; then
    idl=$(python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')/cyclonedds/idl
    sed -i '/if pfield not in IDLNamespaceScope.current\["__annotations__"\]:/,+1d' "$idl/annotations.py"
    ask='"__annotate_func__" in namespace and namespace.update(__annotations__=namespace["__annotate_func__"](1))'
    sed -i "s/IDLNamespaceScope.exit()\$/&; $ask/" "$idl/_main.py"
fi
python -c 'import cyclonedds.domain'
