#!/usr/bin/env bash
# A short run of the SIGKILL soak.
exec bash "$SOURCE/tests/soak.sh" 6
