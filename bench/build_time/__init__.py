"""The benchmark of build times, which `../build-time.sh` runs."""
