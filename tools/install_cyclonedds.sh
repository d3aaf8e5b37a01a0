#!/usr/bin/env bash
# Builds Cyclone DDS's Python binding where it has no wheel, as on aarch64, against Debian's or Ubuntu's C library:
#
#   sudo apt install cyclonedds-dev cyclonedds-tools gcc python3-dev
#   bash tools/install_cyclonedds.sh && pip install ".[ros]"        (in the virtual environment)
set -euo pipefail

library=/usr/lib/$(gcc -dumpmachine)
if [ ! -e "$library/libddsc.so" ]; then
    echo "Cyclone DDS is missing: sudo apt install cyclonedds-dev cyclonedds-tools" >&2
    exit 1
fi
version=$(sed -n 's/^#define DDS_VERSION "\(.*\)"/\1/p' /usr/include/dds/version.h)

# The binding looks for lib, include and bin in one folder, and keeps that path.
home=$(python -c 'import sys; print(sys.prefix)')/cyclonedds
mkdir -p "$home"
ln -sfn "$library" "$home/lib"
ln -sfn /usr/include "$home/include"
ln -sfn /usr/bin "$home/bin"
CYCLONEDDS_HOME=$home python -m pip install --no-cache-dir --no-binary cyclonedds "cyclonedds==$version"
